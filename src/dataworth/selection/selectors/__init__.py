"""The built-in selectors. One file each."""
