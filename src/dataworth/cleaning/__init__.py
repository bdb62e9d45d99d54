"""Changes to a data set, and whether they make a better model."""
