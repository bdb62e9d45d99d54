"""Drop or relabel rows, if that provably helps: python clean.py data=mnist35 data.flip=0.2"""

from dataworth.cli.clean import main

if __name__ == "__main__":
    main()
