"""Gives new images the features that a folder's images got."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dataworth.arrays import Array
from dataworth.data.readers.embed import embed_files
from dataworth.data.readers.image_folders import list_images
from dataworth.data.readers.rendering import Rendering
from dataworth.errors import InputError


@dataclass(frozen=True)
class ImageEncoder:
    embed: str | None
    size: int | None
    shape: tuple[int, ...]  # of one image's features: (channels, H, W) for raw pixels
    rendering: Rendering

    def read(self, path: str | Path, notes: list[str]) -> tuple[Array, Array, Array]:
        """The features, folder names and ids of the images in a folder of class folders."""
        root = Path(path).expanduser().absolute()
        if not root.is_dir():
            raise InputError(f"{path} is not a folder: give one with a folder for each class.")
        listed = list_images(root, notes)
        files = [file for file in listed if len(file.parts) > 1]
        if loose := len(listed) - len(files):
            notes.append(f"Images outside any class folder, which are left out: {loose:,}.")
        ids = np.array([file.as_posix() for file in files], object)
        labels = np.array([file.parts[0] for file in files])
        return self.transform([str(root / file) for file in files]), labels, ids

    def transform(self, paths: list[str]) -> Array:
        if self.embed:
            return embed_files(paths, self.rendering, self.embed, self.size)
        return self.planes(self.pixels(paths))

    def pixels(self, paths: Iterable[str]) -> Array:
        """(n, H, W, 3) from 0 to 255."""
        _, height, width = self.shape
        detail = 2 * max(height, width)
        return np.stack([self.rendering.read(path, (height, width), detail) for path in paths])

    def planes(self, pixels: Array) -> Array:
        """(n, channels, H, W) from 0 to 1."""
        planes = pixels.mean(3, np.float32)[..., None] if self.shape[0] == 1 else pixels
        return np.ascontiguousarray(planes.transpose(0, 3, 1, 2), np.float32) / 255


@dataclass(frozen=True)
class ImageFiles:
    """A dataset of (pixels, label), whose labels are written in when a batch is taken."""

    paths: list[str]
    encoder: ImageEncoder

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Array, int]:
        return self.encoder.transform([self.paths[index]])[0], 0
