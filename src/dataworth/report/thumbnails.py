"""Small pictures of rows that are images, as addresses that hold their own bytes."""

import base64
import io

import numpy as np

from dataworth.arrays import Array, Ints
from dataworth.data.dataset import Dataset
from dataworth.data.readers.rendering import Rendering
from dataworth.data.streamed import main_input
from dataworth.errors import InputError

SIDES = (448, 256, 144)  # pixels, at most
BYTES = 6_000_000  # of pictures on a page, about
MAX_PICTURES = 3000
SAMPLED = 8


def has_pictures(data: Dataset) -> bool:
    return data.pictures is not None or _as_images(_pixels(data, np.arange(1))) is not None


def affordable(data: Dataset, count: int) -> tuple[int, int]:
    """How many of `count` pictures a page holds, and their side: the largest at which all fit."""
    count = min(count, MAX_PICTURES)
    sample = np.unique(np.linspace(0, len(data.pool) - 1, SAMPLED).astype(np.int64))
    for side in SIDES:
        room = BYTES * len(sample) // max(1, sum(map(len, thumbnails(data, sample, side))))
        if room >= count:
            break
    return min(count, room), side


def thumbnails(data: Dataset, rows: Ints, side: int = SIDES[-1]) -> list[str]:
    if data.pictures is not None:
        rendering = Rendering.of(data.pictures[rows])
        return [_of_file(path, rendering, side) for path in data.pictures[rows]]
    images = _as_images(_pixels(data, rows, side))
    if images is None or not len(rows):
        return []
    low, high = min(images.min(), 0), images.max()
    scale = 255 / (high - low or 1)
    return [_address(((image - low) * scale).astype(np.uint8), side) for image in images]


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _pixels(data: Dataset, rows: Ints, side: int = SIDES[-1]) -> Array:
    """Of streamed rows, every few pixels, as each is read."""
    X = data.pool.X
    if not data.is_streamed:
        return X[rows]
    if X.ndim < 3 or not len(rows):
        return np.empty((len(rows), 0))
    steps = (slice(None), *(slice(None, None, max(length // side, 1)) for length in X.shape[1:]))
    images = [
        main_input(X.batch(row), X.label)[steps].float().numpy().copy() for row in rows[:, None]
    ]
    return np.concatenate(images) if len({i.shape for i in images}) == 1 else np.empty((0, 0))


def _as_images(X: Array) -> Array | None:
    """(n, H, W) or (n, H, W, 3), if the rows are shaped like images."""
    if X.ndim == 4 and X.shape[1] in (1, 3):
        X = X.transpose(0, 2, 3, 1)
    if X.ndim == 4 and X.shape[3] == 1:
        X = X[..., 0]
    shaped = X.ndim == 3 or (X.ndim == 4 and X.shape[3] == 3)
    return X if shaped and min(X.shape[1:3]) >= 8 else None


def _of_file(path: str, rendering: Rendering, side: int) -> str:
    try:
        return _address(rendering.read(path, most=side).astype(np.uint8), side)
    except InputError:  # removed since it was read, which must not cost the page
        return ""


def _address(pixels: Array, side: int) -> str:
    from PIL import Image

    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((side, side))
    kind = "png" if image.width * image.height * len(image.getbands()) <= 3200 else "jpeg"
    image.save(file, kind, **({"quality": 80} if kind == "jpeg" else {}))
    return data_address(file.getvalue(), kind)
