"""The rule for folders: one result in each, and nothing replaced that dataworth did not write.

A manifest in the folder lists the result's files with their SHA-256 digests. A file that it does
not list, or that has changed since, is the user's.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from dataworth.errors import InputError
from dataworth.files import write_text

MANIFEST, FORMAT = ".dataworth.json", 1
_CLUTTER = (".DS_Store", "Thumbs.db", "desktop.ini")
Writer = Callable[[Path], object]  # writes one file to the path that it is given


class ResultFolder:
    """Files go by their POSIX paths within the folder.

    `unlisted` gives the files of a result that was saved without a manifest. `inputs` are files
    that the new result was computed from, which are the user's whoever wrote them.
    """

    def __init__(
        self,
        path: Path,
        unlisted: Callable[[Path], Iterable[str]] = lambda _: (),
        inputs: Iterable[Path] = (),
    ) -> None:
        self.path = path
        listed = read_manifest(path)
        names = unlisted(path) if listed is None else listed
        files = {name: path / name for name in names if _is_plain_file(path, name)}
        protected = {file.resolve() for file in inputs} if files else set()
        self.digests = {
            name: _digest(file) for name, file in files.items() if file.resolve() not in protected
        }
        if listed is not None:
            self.digests = {n: digest for n, digest in self.digests.items() if digest in listed[n]}

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if a file of the user's is at one of `names`, or in a subfolder among them."""
        for top in dict.fromkeys(name.partition("/")[0] for name in names):
            for file in _files_at(self.path / top):
                if file.relative_to(self.path).as_posix() not in self.digests:
                    raise InputError(
                        f"{file} is in the way, and is your own file, an edited one or this run's "
                        "input: move it, or name another folder."
                    )

    def replace(self, files: Mapping[str, Writer], keep: Collection[str] = ()) -> None:
        """Write `files`, and remove the earlier result's files except those in `keep`.

        Nothing changes until all are written. They then appear in their order.
        """
        self.require_free(files)
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".staging-", dir=self.path) as staging:
            staged = {name: Path(staging, name) for name in files}
            for name, file in staged.items():
                file.parent.mkdir(parents=True, exist_ok=True)
                files[name](file)
            new = {name: _digest(file) for name, file in staged.items()}
            self._list(self.digests, new)  # a kill during the swap leaves each file accounted for
            kept = {name: digest for name, digest in self.digests.items() if name in keep}
            for name in self.digests.keys() - kept.keys() - new.keys():
                self._remove(name)
            for name, file in staged.items():
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                file.replace(self.path / name)
        self.digests = kept | new
        self._list(self.digests)

    def _remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)
        with suppress(OSError):  # a subfolder goes with its last file
            for parent in PurePosixPath(name).parents[:-1]:
                (self.path / parent).rmdir()

    def _list(self, *versions: Mapping[str, str]) -> None:
        files: dict[str, list[str]] = {}
        for digests in versions:
            for name, digest in digests.items():
                files.setdefault(name, []).append(digest)
        write_text(self.path / MANIFEST, json.dumps({"format": FORMAT, "files": files}) + "\n")


def read_manifest(folder: Path) -> dict[str, list[str]] | None:
    """The digests that each listed file may have, or None if the folder has no manifest."""
    if not (folder / MANIFEST).exists():
        return None
    with suppress(ValueError, LookupError, TypeError):
        stored = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if stored["format"] == FORMAT:
            return dict(stored["files"])
    raise InputError(f"{folder / MANIFEST} cannot be read: delete it, or name another folder.")


def _is_plain_file(folder: Path, name: str) -> bool:
    """Neither a link nor a name in a manifest may lead out of the folder."""
    file = folder.resolve() / name
    return file.is_file() and file.resolve() == file and file.is_relative_to(folder.resolve())


def _files_at(path: Path) -> Iterator[Path]:
    """Whatever stands at a file's name, or the files in a subfolder but a file manager's."""
    if path.is_dir() and not path.is_symlink() and not path.suffix:
        for file in path.rglob("*"):
            if (file.is_symlink() or not file.is_dir()) and file.name not in _CLUTTER:
                yield file
    elif os.path.lexists(path):
        yield path


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
