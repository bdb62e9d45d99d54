"""What adding or removing each row would do, read for all rows at once from one fit."""
