"""Checks of values and selections on rows that no method saw."""
