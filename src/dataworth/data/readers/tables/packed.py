"""The bytes of a user's file, unpacked. Its content says how it is packed, whatever its name."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from dataworth.data.readers.tables.limits import check_bytes, check_size
from dataworth.errors import InputError, first_line

UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
ZIP = b"PK\x03\x04"
BLOCK = 2**21
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)


@contextmanager
def readable(name: str) -> Iterator[None]:
    """Turns a library's complaint about a damaged file into one line."""
    try:
        yield
    except InputError:
        raise
    except (*DAMAGE, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{name} cannot be read ({first_line(error)}): save it again.") from error


def read_head(path: Path) -> bytes:
    check_bytes(path.name, path.stat().st_size)
    with _opened(path) as stream:
        return stream.read(BLOCK)


def read_all(path: Path, columns: int = 0, header: bool = False) -> bytes:
    """Measures first, so that a refusal takes no memory. With `columns`, a line is a row."""
    size, rows, quoted, stored = 0, -int(header), False, path.stat().st_size
    with _opened(path) as stream:
        while block := stream.read(BLOCK):
            size, codes = size + len(block), np.frombuffer(block, np.uint8)
            ends = codes == ord("\n" if b"\n" in block else "\r")
            if columns and (quoted or b'"' in block):  # a line end between quotes ends no row
                inside = np.logical_xor.accumulate(codes == ord('"')) ^ quoted
                ends, quoted = ends & ~inside, inside[-1]
            rows += int(np.count_nonzero(ends)) if columns else 0
            check_size(path.name, rows + int(columns and not ends[-1]), columns)
            check_bytes(path.name, size, stored)
    with _opened(path) as stream:
        return stream.read()


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with readable(path.name), path.open("rb") as raw:
        start = raw.peek(10)
        unpack = next((u for magic, u in UNPACKERS.items() if start.startswith(magic)), None)
        yield unpack(raw) if unpack else _only_member(raw, path) if start.startswith(ZIP) else raw


def _only_member(raw: IO[bytes], path: Path) -> IO[bytes]:
    """The file inside a zip archive, unless the archive is a workbook."""
    archive = zipfile.ZipFile(raw)
    check_bytes(path.name, sum(m.file_size for m in archive.infolist()), path.stat().st_size)
    members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
    if {"[Content_Types].xml", "content.xml"} & set(members):
        raw.seek(0)
        return raw
    if len(members) != 1:
        fix = "use data=arrays" if path.suffix == ".npz" else "unpack it and name the table"
        raise InputError(f"{path.name} holds {len(members)} files: {fix}.")
    return archive.open(members[0])
