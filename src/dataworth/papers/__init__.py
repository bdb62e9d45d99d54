"""What serves only the two papers: their bounds, their studies and their huge games."""
