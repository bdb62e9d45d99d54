"""Results as people read them: tables, files and terminal text."""
