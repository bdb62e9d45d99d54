"""Data sets: named ones, the user's arrays, their splits and deliberate corruption."""
