"""Files of named data sets: found in `DATAWORTH_DATA`, or downloaded to it, and always verified."""

import gzip
import hashlib
import os
import sys
import tempfile
import urllib.request
import zlib
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from dataworth.errors import InputError, first_line


@dataclass(frozen=True)
class Remote:
    """A public file. `sha256` is of its unpacked bytes, so any copy of it can be verified."""

    name: str
    folder: str
    sha256: str
    packing: str = ""  # the suffix that the server's copy has


def data_folder() -> Path:
    return Path(os.environ.get("DATAWORTH_DATA") or "~/.cache/dataworth").expanduser()


def fetch(remote: Remote, url: str) -> bytes:
    """The unpacked bytes of a file, from disk if it is there, else from the folder `url`."""
    root = data_folder()
    folders = [root / remote.folder, root / remote.folder.partition("/")[0].lower(), root]
    for path in (folder / (remote.name + end) for folder in folders for end in ("", ".gz")):
        if path.is_file():
            if (content := _verified(path.read_bytes(), path.suffix, remote)) is None:
                raise InputError(f"{path} is damaged (wrong SHA-256): delete it and run again.")
            return content
    return _download(remote, f"{url.rstrip('/')}/{remote.name}{remote.packing}", folders[0])


def _download(remote: Remote, url: str, folder: Path) -> bytes:
    by_hand = f"put {remote.name}{remote.packing} in {folder}, or set DATAWORTH_DATA or data.url"
    print(f"Downloading {url}", file=sys.stderr)
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = _verified(response.read(), remote.packing, remote)
        if content is not None:
            folder.mkdir(parents=True, exist_ok=True)
            # A file appears whole or not at all, even when several jobs download it at once.
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                Path(scratch, remote.name).write_bytes(content)
                Path(scratch, remote.name).replace(folder / remote.name)
            return content
    except (OSError, ValueError, HTTPException) as error:
        raise InputError(f"Could not download {url} ({first_line(error)}): {by_hand}.") from error
    raise InputError(f"{url} is not the expected file (wrong SHA-256): {by_hand}.")


def _verified(content: bytes, suffix: str, remote: Remote) -> bytes | None:
    try:
        content = gzip.decompress(content) if suffix == ".gz" else content
    except (OSError, EOFError, zlib.error):
        return None
    return content if hashlib.sha256(content).hexdigest() == remote.sha256 else None
