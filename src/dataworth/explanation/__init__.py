"""Which training rows caused a prediction, and whether removing them changes it."""
