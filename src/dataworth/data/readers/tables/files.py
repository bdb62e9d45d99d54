"""From a user's file to a table. Its content says what format it has, whatever its name."""

import json
import re
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from dataworth.data.readers.tables import delimited
from dataworth.data.readers.tables.layout import Table, find_table
from dataworth.data.readers.tables.limits import ROWS, check_bytes, check_filled, check_size
from dataworth.data.readers.tables.options import Options
from dataworth.data.readers.tables.packed import ZIP, read_all, read_head, readable
from dataworth.data.readers.tables.sheets import read_workbook
from dataworth.errors import InputError

PARQUET, FEATHER, ARROW_STREAM, OLD_WORKBOOK = b"PAR1", b"ARROW1", b"\xff" * 4, b"\xd0\xcf\x11\xe0"
NO_JSON = re.compile(r"^(```|//).*", re.M)  # a code fence or a comment


def read_table(path: Path, options: Options) -> Table:
    """`path` is a file, or a folder of Parquet files."""
    head = PARQUET if path.is_dir() else read_head(path)
    if head.startswith((PARQUET, FEATHER, ARROW_STREAM)):
        with readable(path.name):
            frame = _read_arrow(path, head).to_pandas()
        return Table(path.name, frame.reset_index(drop=not any(frame.index.names)), typed=True)
    if head.startswith((ZIP, OLD_WORKBOOK)):
        return read_workbook(read_all(path), path.name, options)
    sample, _ = delimited.decode(head, path.name, options.encoding, whole=False)
    if start := re.match(r"\s*(\[\s*)?\{", NO_JSON.sub("", sample)):
        content = read_all(path, columns=int(not start[1]))
        if start[1]:  # one long list, which must be counted before it is parsed
            joints = islice(re.finditer(rb"\},\s*\{", content), ROWS)
            check_size(path.name, 1 + sum(1 for _ in joints), 1)
        return _read_json(delimited.decode(content, path.name, options.encoding)[0], path.name)
    separator, width = delimited.find_separator(sample, options)
    text, encoding = delimited.decode(
        read_all(path, width, header=options.header is not False), path.name, options.encoding
    )
    table = find_table(delimited.split(text, separator, path.name), path.name, options, separator)
    if not options.encoding and not encoding.startswith(delimited.UNICODE):
        table.doubt = f"Read {path.name} as {encoding}: if letters look wrong, set data.encoding."
        table.notes.insert(0, table.doubt)
    return table


def _read_arrow(path: Path, head: bytes) -> pa.Table:
    import pyarrow.dataset as ds

    if path.is_dir():
        parts = sorted(str(part) for part in path.rglob("[!._]*.parquet") if part.is_file())
        source = ds.dataset(parts, partitioning="hive", partition_base_dir=str(path))
    elif head.startswith(ARROW_STREAM):
        source = pa.BufferReader(read_all(path))
    else:
        form = ds.ParquetFileFormat() if head.startswith(PARQUET) else ds.IpcFileFormat()
        source = form.make_fragment(pa.py_buffer(read_all(path)))
    # These formats pack their own columns, so they are measured a batch at a time.
    rows = size = 0
    if stream := head.startswith(ARROW_STREAM):
        batches = pa.ipc.open_stream(source)
    else:
        check_size(path.name, source.count_rows(), source.head(1).num_columns)
        batches = source.to_batches(batch_size=2048, batch_readahead=1, use_threads=False)
    for batch in batches:
        rows, size = rows + batch.num_rows, size + batch.nbytes
        check_size(path.name, rows, batch.num_columns)
        check_bytes(path.name, size)
    return pa.ipc.open_stream(read_all(path)).read_all() if stream else source.to_table()


def _read_json(text: str, name: str) -> Table:
    """A list of records, or one record on each line."""
    text = NO_JSON.sub("", text)
    with readable(name):
        if text.lstrip().startswith("["):
            records = json.loads(text)
        else:
            lines = text.replace("\r", "\n").split("\n")
            records = [json.loads(line) for line in lines if line.strip()]
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} is not a list of records: give one JSON object for each row.")
    keys = len({key for record in records for key in record})
    check_size(name, len(records), keys)
    check_filled(
        name, len(records) * keys, sum(map(len, records)), "give all records the same keys"
    )
    return Table(name, pd.DataFrame(records, dtype=object))
