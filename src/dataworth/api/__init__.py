"""The Python API. Every option means what it does on the command line."""
