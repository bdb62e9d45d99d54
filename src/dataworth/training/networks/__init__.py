"""Subset trainers for torch learners: many at once with vmap, or one at a time with Lightning."""
