"""Whole jobs, shared by the Python API and the command line."""
