"""Train one learner: python train.py data=mnist35 learner=cnn subset=outputs/RUN/selection.csv"""

from dataworth.cli.train import main

if __name__ == "__main__":
    main()
