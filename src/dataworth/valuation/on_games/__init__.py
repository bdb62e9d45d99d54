"""Scorers that ask a game for utilities, and know nothing else. One file each."""
