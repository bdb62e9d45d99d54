"""The image files in a folder of class folders."""

import os
from pathlib import Path

from dataworth.errors import InputError

SUFFIXES = {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff"}
SUFFIXES |= {".avif", ".webp"}


def list_images(root: Path, notes: list[str], in_classes: bool = True) -> list[Path]:
    """The image files under `root`, relative to it, in the same order on every system."""
    files = []
    for folder, inner, names in os.walk(root, followlinks=True):
        # A link back to a folder above would list every image again and again.
        above = {p.resolve() for p in (Path(folder), *Path(folder).parents)}
        inner[:] = [n for n in inner if is_visible(n) and Path(folder, n).resolve() not in above]
        files += [Path(folder, name).relative_to(root) for name in names if is_visible(name)]
    pictures = sorted((f for f in files if f.suffix.lower() in SUFFIXES), key=lambda f: f.parts)
    if in_classes and not any(len(file.parts) > 1 for file in pictures):
        raise InputError(f"{root} has no class folders with images: use one folder for each class.")
    if others := sorted(set(files) - set(pictures)):
        notes.append(f"Skipped files that are no images, such as {others[0]}: {len(others):,}.")
    return pictures


def is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))
