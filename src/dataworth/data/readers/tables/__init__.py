"""Tables as people keep them: from a file to cells, and from cells to features and labels."""
