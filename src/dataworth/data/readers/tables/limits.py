"""How large a user's data may be. The trainers hold every feature of every row in memory."""

from dataworth.errors import InputError

BYTES = 2_000_000_000  # of a file, unpacked
EXPANSION = 200  # times its own size that a file may unpack to
FREE_BYTES = 200_000_000  # up to which it may unpack to any multiple
ROWS = 5_000_000
COLUMNS = 25_000
CELLS = 500_000_000  # rows times columns, before and after encoding: 2 GB of float32
EMPTY_CELLS = 20_000_000  # of a sheet or of JSON records that are nine tenths empty
CLASSES = 1_000
SPLIT = "split it, and give each part to method=mislabel, which scales best"


def check_size(name: str, rows: int, columns: int) -> None:
    if columns > COLUMNS:
        raise InputError(
            f"{name} has at least {columns:,} columns and the limit is {COLUMNS:,}: keep fewer, "
            "or give a sparse matrix or a LIBSVM file."
        )
    if rows > ROWS or rows * columns > CELLS:
        limit = f"{ROWS:,} rows" if rows > ROWS else f"{CELLS:,} cells, at {columns:,} columns"
        raise InputError(f"{name} has at least {rows:,} rows, past the limit of {limit}: {SPLIT}.")


def check_filled(name: str, cells: int, filled: int, fix: str) -> None:
    if cells - filled > max(EMPTY_CELLS, 9 * filled):
        raise InputError(
            f"{name} has {filled:,} filled cells among {cells:,}, past the limit of "
            f"{EMPTY_CELLS:,} empty ones: {fix}."
        )


def check_bytes(name: str, unpacked: int, stored: int | None = None) -> None:
    if unpacked > BYTES:
        raise InputError(f"{name} holds more than {BYTES / 1e9:g} GB, the limit: {SPLIT}.")
    if stored and unpacked > max(FREE_BYTES, EXPANSION * stored):
        raise InputError(
            f"{name} unpacks to more than {EXPANSION} times its size, the limit for a packed "
            "file: check what it holds, and give it unpacked."
        )
