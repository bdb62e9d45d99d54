"""Each learner's model, loss and optimiser."""
