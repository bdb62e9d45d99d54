"""Files of named data sets: found in `DATAWORTH_DATA`, or downloaded to it, and verified."""

import gzip
import hashlib
import io
import os
import sys
import urllib.request
import zipfile
import zlib
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath

from dataworth.errors import InputError, first_line
from dataworth.files import atomic_write


@dataclass(frozen=True)
class Remote:
    """A public file. `sha256` is of its unpacked bytes, so any copy of it can be verified."""

    name: str
    folder: str
    sha256: str | None  # None where no checksum is known, and the reader checks the content
    packing: str = ""  # the suffix that the server's copy has
    archive: str | None = None  # the zip file that holds it on the server

    @property
    def served(self) -> str:
        return self.archive or self.name + self.packing


def data_folder() -> Path:
    return Path(os.environ.get("DATAWORTH_DATA") or "~/.cache/dataworth").expanduser()


def fetch(remote: Remote, url: str) -> bytes:
    """The unpacked bytes of a file, from disk if it is there, else from the folder `url`."""
    root = data_folder()
    folders = [root / remote.folder, root / remote.folder.partition("/")[0].lower(), root]
    names = (remote.name, remote.name + ".gz", remote.served)
    for path in (folder / name for folder in folders for name in names):
        if path.is_file():
            if (content := _verified(path.read_bytes(), path.suffix, remote)) is None:
                raise InputError(f"{path} is damaged (wrong SHA-256): delete it and run again.")
            return content
    return _download(remote, f"{url.rstrip('/')}/{remote.served}", folders[0])


def find_sample(name: str, unless: str) -> bytes | None:
    """A sample that the user put in the data folder, unless the whole set is there."""
    path = data_folder() / name
    if not path.is_file() or any(data_folder().glob(unless + "*")):
        return None
    if (content := _verified(path.read_bytes(), path.suffix, Remote(name, "", None))) is None:
        raise InputError(f"{path} is damaged: delete it and run again.")
    return content


def _download(remote: Remote, url: str, folder: Path) -> bytes:
    by_hand = f"put {remote.served} in {folder}, or set DATAWORTH_DATA or data.url"
    print(f"Downloading {url}", file=sys.stderr)
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = _verified(response.read(), Path(remote.served).suffix, remote)
        if content is not None:
            folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(folder / remote.name) as unfinished:
                unfinished.write_bytes(content)
            return content
    except (OSError, ValueError, HTTPException) as error:
        raise InputError(f"Could not download {url} ({first_line(error)}): {by_hand}.") from error
    raise InputError(f"{url} is not the expected file (wrong SHA-256): {by_hand}.")


def _verified(content: bytes, suffix: str, remote: Remote) -> bytes | None:
    try:
        content = gzip.decompress(content) if suffix == ".gz" else content
        if suffix == ".zip":
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                members = {PurePosixPath(name).name: name for name in archive.namelist()}
                content = archive.read(members[remote.name])
    except (OSError, EOFError, KeyError, zlib.error, zipfile.BadZipFile):
        return None
    return content if remote.sha256 in (None, hashlib.sha256(content).hexdigest()) else None
