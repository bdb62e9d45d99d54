"""Whether scores can be trusted on a game."""
