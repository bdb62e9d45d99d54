"""How large a user's data may be. The trainers hold every feature of every row in memory."""

from dataworth.errors import InputError

BYTES = 2_000_000_000  # of a file, unpacked
ROWS = 5_000_000
COLUMNS = 25_000
CELLS = 500_000_000  # rows times columns, before and after encoding: 2 GB of float32
CLASSES = 1_000


def check_size(name: str, rows: int, columns: int) -> None:
    if columns > COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns and the limit is {COLUMNS:,}: keep fewer, or give "
            "a sparse matrix or a LIBSVM file."
        )
    if rows > ROWS or rows * columns > CELLS:
        raise InputError(
            f"{name} has at least {rows:,} rows of {columns:,} columns, past the limit of "
            f"{ROWS:,} rows or {CELLS:,} cells: split it, and give each part to method=mislabel, "
            "which scales best."
        )
