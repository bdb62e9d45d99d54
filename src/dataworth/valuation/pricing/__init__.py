"""Prices of new rows, learnt from the values of known ones."""
