"""Results as typed data, and their files. `report` puts them into words and pictures."""
