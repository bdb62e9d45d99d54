"""Scorers that read the rows, or the models fitted to them. One file each."""
