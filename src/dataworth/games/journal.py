"""Checkpoints. A seed fixes every subset that a run asks for, so its utilities are its whole state.

A resumed run starts from the beginning and reads, in place of fitting, until the journal ends.

The file is a header line and then records, each appended whole or seen to be cut off:

    key (16 bytes) | count (uint32) | CRC-32 of key and utilities (uint32) | count float64

All little-endian. The key is the start of a SHA-256 of the game, the batch and the piece. The
piece's utilities may be followed by as many deviations for each block of validation rows.
"""

import hashlib
import logging
import os
import struct
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from dataworth.arrays import Floats, Ints
from dataworth.errors import DataworthError, InputError
from dataworth.games.piecewise import Piecewise, PiecewiseWrapper
from dataworth.games.subsets import Subsets

HEADER = b"dataworth checkpoint 1\n"
RECORD = struct.Struct("<16sII")
SYNC_SECONDS = 3.0  # a killed process loses no record, and a power cut at most this much


class Journal:
    """Holds only the earlier records' places in memory, so a long run's memory does not grow."""

    def __init__(self, path: Path) -> None:
        self.path, self.synced = path, time.monotonic()
        self.places: dict[bytes, tuple[int, int]] = {}
        self.reused = 0  # fits read back: another device or version may ask for other batches
        if path.exists():
            self._scan()

    def _scan(self) -> None:
        size = self.path.stat().st_size
        with self.path.open("rb") as file:
            if not HEADER.startswith(start := file.read(len(HEADER))):
                raise InputError(f"{self.path} is not a checkpoint that this version can read.")
            end = len(HEADER) if start == HEADER else 0
            while len(head := file.read(RECORD.size)) == RECORD.size:
                key, count, crc = RECORD.unpack(head)
                if 8 * count > size - file.tell() or zlib.crc32(key + file.read(8 * count)) != crc:
                    break
                if count >= self.places.get(key, (0, 0))[1]:
                    self.places[key] = end + RECORD.size, count
                end = file.tell()
        if end < size:
            logging.getLogger("dataworth").warning(
                f"{self.path.name} was cut off: going on from {len(self.places):,} whole records."
            )
            os.truncate(self.path, end)

    def read(self, key: bytes) -> Floats:
        offset, count = self.places[key]
        return np.fromfile(self.path, "<f8", count, offset=offset)

    def append(self, key: bytes, utilities: Floats) -> None:
        data = utilities.astype("<f8").tobytes()
        record = RECORD.pack(key, len(utilities), zlib.crc32(key + data)) + data
        try:
            with self.path.open("ab") as file:
                file.write(record if file.tell() else HEADER + record)
                if time.monotonic() - self.synced > SYNC_SECONDS:
                    file.flush()
                    os.fsync(file.fileno())
                    self.synced = time.monotonic()
        except OSError as error:
            raise DataworthError(
                f"The checkpoint could not be written ({error.strerror}). What it holds is safe: "
                f"make room, then add resume={self.path.parent}."
            ) from error


class Journaled(PiecewiseWrapper):
    """Saves each piece as it finishes, and reads those that an earlier run saved.

    `identity` must differ between any two games whose utilities can differ.
    """

    def __init__(self, inner: Piecewise, journal: Journal, identity: bytes) -> None:
        super().__init__(inner)
        self.journal, self.identity = journal, identity

    def stream(self, subsets: Subsets, pieces: Sequence[Ints]) -> Iterator[Floats]:
        narrow = "<u2" if self.n < 2**16 else "<u4"  # less to hash
        batch = hashlib.sha256(self.identity + subsets.rows.astype(narrow).tobytes())
        batch.update(subsets.sizes.astype("<u4").data)
        keys = [
            hashlib.sha256(batch.digest() + p.astype("<u4").tobytes()).digest()[:16] for p in pieces
        ]
        saved = self.journal.places
        new = [piece for piece, key in zip(pieces, keys, strict=True) if key not in saved]
        fresh = self.inner.stream(subsets, new)
        for piece, key in zip(pieces, keys, strict=True):
            if key in saved:
                self.journal.reused += len(piece)
                yield self.journal.read(key)
            else:
                self.journal.append(key, utilities := next(fresh))
                yield utilities
