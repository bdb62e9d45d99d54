"""Files that must exist, and files that appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dataworth.errors import InputError


def existing_file(setting: str, path: str) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        fix = "use data=images for a folder of images" if file.is_dir() else "check the spelling"
        raise InputError(f"{setting}={path} is not a file: {fix}.")
    return file


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if no error ends the block."""
    unfinished = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as unfinished:
        unfinished.write_text(text, encoding="utf-8", errors="replace", newline="")


def missing_folders(path: Path) -> list[Path]:
    """The folders that making `path` would add, the innermost first."""
    path = Path(os.path.abspath(path))
    return [folder for folder in (path, *path.parents) if not os.path.lexists(folder)]


def remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
