"""The batched trainer of linear models."""
