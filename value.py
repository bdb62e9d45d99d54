"""Value each training row: python value.py method=shapley data=mnist35"""

from dataworth.cli.value import main

if __name__ == "__main__":
    main()
