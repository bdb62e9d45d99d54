"""Find the rows behind a prediction: python explain.py data=mnist35 learner=mlp"""

from dataworth.cli.explain import main

if __name__ == "__main__":
    main()
