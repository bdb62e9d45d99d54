"""Subset trainers, batched metrics, and the game that joins them."""
