"""Opens a user's file. Its content says what it is, whatever it is called."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any

import chardet
import pandas as pd
import pyarrow as pa

from dataworth.data.tables import delimited, limits
from dataworth.data.tables.layout import Table, laid_out
from dataworth.data.tables.sheets import from_workbook
from dataworth.errors import InputError, first_line
from dataworth.files import existing_file

UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
ZIP, OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# Left to choose among all code pages, a detector takes French for Czech.
ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("ascii", "cp1252", "cp932", "cp949", "gb18030"),
]
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class Form:
    """What the user says about their files. None leaves a matter to be found out."""

    target: str | int | None
    header: bool | None = None
    sheet: str | int | None = None
    separator: str | None = None
    encoding: str | None = None


def unpacked(setting: str, path: str) -> bytes:
    file = existing_file(setting, path)
    with readable(file.name), file.open("rb") as raw:
        start = raw.peek(10)
        start = b"BZh9" + start[4:] if start.startswith(b"BZh") else start  # any level
        stream = next((u(raw) for magic, u in UNPACKERS.items() if start.startswith(magic)), raw)
        if start.startswith(ZIP):
            stream = _only_member(raw, file.name)
        content = b"".join(_blocks(stream, file.name))
    return content


def table_in(content: bytes, name: str, form: Form) -> Table:
    if content.startswith((b"PAR1", b"ARROW1")):
        read = pd.read_parquet if content.startswith(b"PAR1") else pd.read_feather
        with readable(name):
            frame = read(io.BytesIO(content))
        return Table(name, frame.reset_index(drop=not any(frame.index.names)))
    if content.startswith((ZIP, OLD_WORKBOOK)):
        return from_workbook(content, name, form.target, form.header, form.sheet)
    text, encoding = _decoded(content, name, form.encoding)
    if text.lstrip(" \r\n[").startswith("{"):
        return _from_json(text, name)
    separator = form.separator or delimited.separator_of(text, form.target)
    lines = delimited.lines_of(text, separator, name)
    table = laid_out(lines, name, form.target, form.header, separator)
    if form.encoding or encoding.lower().startswith(("utf", "ascii")):
        return table
    doubt = f"Read {name} as {encoding}: if its letters look wrong, set data.encoding."
    return replace(table, notes=[doubt, *table.notes], doubt=doubt)


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*DAMAGE, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{name} cannot be read ({first_line(error)}): save it again.") from error


def _blocks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    size = 0
    while block := stream.read(2**24):
        size += len(block)
        if size > limits.BYTES:
            raise InputError(
                f"{name} holds more than {limits.BYTES / 1e9:g} GB, the limit: split it, and give "
                "each part to method=mislabel, which scales best."
            )
        yield block


def _only_member(raw: IO[bytes], name: str) -> IO[bytes]:
    """The file inside a zip archive, unless the archive is a workbook."""
    archive = zipfile.ZipFile(raw)
    members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
    if {"[Content_Types].xml", "content.xml"} & set(members):
        raw.seek(0)
        return raw
    if len(members) != 1:
        fix = "use data=arrays" if name.endswith(".npz") else "unpack it and name the table"
        raise InputError(f"{name} holds {len(members)} files: {fix}.")
    return archive.open(members[0])


def _decoded(content: bytes, name: str, given: str | None) -> tuple[str, str]:
    encoding = given or chardet.detect(
        content, max_bytes=len(content) or 1, include_encodings=ENCODINGS, no_match_encoding=None
    ).get("encoding")
    if encoding is None:
        raise InputError(
            f"{name} is not a table in a known format or encoding: save it as CSV in UTF-8, "
            "or give its encoding, as in data.encoding=cp1250."
        )
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{name} cannot be read as {encoding} ({first_line(error)}): set data.encoding to "
            "the one that it was saved in."
        ) from error


def _from_json(text: str, name: str) -> Table:
    """A list of records, or one record on each line."""
    with readable(name):
        if text.lstrip().startswith("["):
            records = json.loads(text)
        else:
            records = [json.loads(line) for line in text.split("\n") if line.strip()]
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} is not a list of records: give one JSON object for each row.")
    return Table(name, pd.DataFrame(records, dtype=object))
