"""From image files to pixels, by one rule for a whole set, so that its images stay comparable."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dataworth.arrays import Array
from dataworth.errors import InputError, first_line

if TYPE_CHECKING:
    from PIL.Image import Image

DECODED = 448  # pixels a side that a large image is cut down to for a pretrained model
# By grey level, the most usual first.
BACKGROUNDS = {255: "white", 0: "black", 128: "grey", 192: "light grey", 64: "dark grey"}
MIN_CONTRAST = 32  # grey levels by which a pixel must differ from the background to show
MAX_HIDDEN_SHARE = 0.2  # of any one drawing, that a background may hide


@dataclass(frozen=True)
class Rendering:
    """How a set's images of more than 8 bits, and those with transparency, become pixels."""

    levels: tuple[float, float] | None = None  # the deep values that are black and white
    background: int = 255

    def __post_init__(self) -> None:
        object.__setattr__(self, "levels", self.levels and tuple(self.levels))  # JSON gives a list

    @classmethod
    def of(cls, paths: Iterable[str]) -> "Rendering":
        """Other images are not decoded. Unreadable files are left for `read` to name."""
        from PIL import Image

        modes, extremes, hidden = set(), [], np.zeros(len(BACKGROUNDS))
        for path in paths:
            with suppress(*_read_errors()), Image.open(path) as image:
                modes.add(image.mode)
                if _is_deep(image.mode):
                    values = _deep_values(image)
                    extremes += [float(values.min()), float(values.max())]
                elif image.has_transparency_data:
                    hidden = np.maximum(hidden, _hidden_shares(image))
        choice = np.maximum(hidden, MAX_HIDDEN_SHARE).argmin()  # the first that hides little
        return cls(_levels(extremes, modes) if extremes else None, list(BACKGROUNDS)[choice])

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.levels:
            black, white = self.levels
            notes.append(f"In images of more than 8 bits, {black:g} is black and {white:g} white.")
        if self.background != Rendering.background:
            notes.append(f"Transparent pixels are read as {BACKGROUNDS[self.background]}.")
        return notes

    def read(self, path: str, shape: tuple[int, int] | None = None, most: int = DECODED) -> Array:
        """(H, W, 3) from 0 to 255, stretched to `shape` or shrunk to `most` pixels a side.

        It is uint8, or float32 for an image of more than 8 bits.
        """
        from PIL import Image, ImageOps

        try:
            with Image.open(path) as file:
                file.draft(None, (most, most))  # a large JPEG decodes far faster at a lower scale
                image = self._flattened(ImageOps.exif_transpose(file) or file)
        except _read_errors() as error:
            raise InputError(
                f"{path} is no readable image ({first_line(error)}): remove it."
            ) from error
        if shape:
            image = image.resize(shape[::-1], Image.Resampling.BILINEAR)
        else:
            image.thumbnail((most, most))
        pixels = np.asarray(image)
        return pixels if pixels.ndim == 3 else pixels.clip(0, 255)[..., None].repeat(3, 2)

    def _flattened(self, image: "Image") -> "Image":
        """In RGB, or as one plane of floats where RGB would lose its depth."""
        from PIL import Image

        if _is_deep(image.mode):
            black, white = self.levels or (0, 2**16 - 1)
            return Image.fromarray((_deep_values(image) - black) * (255 / (white - black)))
        if image.has_transparency_data:
            ground = Image.new("RGBA", image.size, (*[self.background] * 3, 255))
            image = Image.alpha_composite(ground, image.convert("RGBA"))
        return image.convert("RGB")


def _read_errors() -> tuple[type[Exception], ...]:
    from PIL import Image

    return OSError, ValueError, SyntaxError, Image.DecompressionBombError


def _is_deep(mode: str) -> bool:
    return mode.startswith(("I", "F"))


def _deep_values(image: "Image") -> Array:
    return np.nan_to_num(np.asarray(image).astype(np.float32), posinf=0, neginf=0)


def _levels(extremes: list[float], modes: set[str]) -> tuple[float, float]:
    """The bits that the set uses: a 12-bit camera fills a sixteenth of a 16-bit file's range.

    Powers of two seldom change when images are added, so cached features stay valid.
    """
    low, high = min(extremes), max(extremes)
    black = -_power_of_two(-low) if low < 0 else 0.0
    if "F" in modes:
        return black, _power_of_two(high) if high > 0 else 1.0
    # Beside 8-bit images, 16-bit ones must keep the brightness that a viewer shows.
    least_bits = 8 if all(map(_is_deep, modes)) else 16
    return black, max(_power_of_two(max(high, 0) + 1), 2.0**least_bits) - 1


def _power_of_two(at_least: float) -> float:
    return 2.0 ** math.ceil(math.log2(at_least))


def _hidden_shares(image: "Image") -> Array:
    """For each background, the share of the drawing that would not show against it."""
    image = image.convert("RGBA")
    image.thumbnail((DECODED, DECODED))
    pixels = np.asarray(image, np.int16).reshape(-1, 4)
    colours, opacity = pixels[:, :3], pixels[:, 3] / 255
    if opacity.min() == 1 or opacity.max() == 0:  # it has no ground, or no drawing
        return np.zeros(len(BACKGROUNDS))
    alike = [np.abs(colours - level).max(1) < MIN_CONTRAST for level in BACKGROUNDS]
    return np.array(alike) @ opacity / opacity.sum()
