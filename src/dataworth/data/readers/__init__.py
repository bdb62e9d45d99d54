"""Readers of the user's own tables, images and arrays, and the encoders that they fit."""
