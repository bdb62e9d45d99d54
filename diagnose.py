"""Say whether scores can be trusted on this data: python diagnose.py data=a9a defect=paper"""

from dataworth.cli.diagnose import main

if __name__ == "__main__":
    main()
