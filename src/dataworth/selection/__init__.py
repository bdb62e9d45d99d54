"""Selectors: one file each, on the game contract."""
