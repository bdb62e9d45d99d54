"""Images of more than 8 bits, and with transparency, are read by one rule for their set."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from dataworth import InputError
from dataworth.data.load import load
from dataworth.report.thumbnails import thumbnails


def saved(root, images, suffix="png"):
    for place, pixels in enumerate(images):
        (folder := root / f"class{place}").mkdir(parents=True)
        Image.fromarray(pixels).save(folder / f"image.{suffix}")
    return str(root)


def shown(data):
    addresses = thumbnails(data, np.arange(len(data.pool)))
    files = (io.BytesIO(base64.b64decode(address.partition(",")[2])) for address in addresses)
    return np.array([np.asarray(Image.open(file).convert("L")) for file in files])


@pytest.mark.parametrize(
    ("dtype", "levels"),
    [
        (np.uint16, [1000, 1001, 3000]),
        (np.uint16, [3, 40, 65535]),
        (np.int32, [-1000, 0, 2000]),
        (np.float32, [0.001, 0.002, 0.01]),
    ],
)
def test_deep_images_keep_their_brightness(tmp_path, dtype, levels):
    images = [np.full((8, 8), level, dtype) for level in levels]
    pool, valid = saved(tmp_path / "a", images, "tif"), saved(tmp_path / "b", images[:2], "tif")
    data = load("images", path=pool, valid_path=valid)
    read, steps = data.pool.X[:, 0, 0, 0], np.diff(levels)
    np.testing.assert_allclose(np.diff(read) / np.ptp(read), steps / steps.sum(), rtol=1e-3)
    assert read.min() >= 0 and 0.5 <= read.max() <= 1
    np.testing.assert_array_equal(data.valid.X, data.pool.X[:2])
    np.testing.assert_allclose(shown(data)[:, 0, 0], 255 * read, atol=1.01)


def test_16_bit_images_match_their_8_bit_copies(tmp_path):
    images = [np.full((8, 8), 20, np.uint8), np.full((8, 8), 20 * 257, np.uint16)]
    np.testing.assert_allclose(load("images", path=saved(tmp_path, images)).pool.X, 20 / 255, 1e-6)


@pytest.mark.parametrize("inks", [(255, 255), (0, 0), (255, 0), (250, 128), (255, 0, 128)])
@pytest.mark.parametrize("channels", [2, 4])
def test_drawings_on_a_transparent_ground_survive(tmp_path, inks, channels):
    images = [np.full((8, 8, channels), ink, np.uint8) for ink in inks]
    for row, image in enumerate(images):
        image[..., -1] = 255 * (np.arange(8) == row)[:, None]
    data = load("images", path=saved(tmp_path, images))
    for pictures in (data.pool.X[:, 0] * 255, shown(data).astype(float)):
        for row, picture in enumerate(pictures):
            assert abs(picture[row, 0] - picture[7, 0]) > 30
            assert picture[7, 0] == pictures[0, 7, 0]  # one ground for the whole set


def test_class_folders_that_differ_in_case_stay_apart(tmp_path):
    for name in ("pool/K", "pool/k", "pool/Pawn a", "valid/k", "valid/pawn_A"):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8)).save(tmp_path / name / "image.png")
    if len(list((tmp_path / "pool").iterdir())) < 3:
        pytest.skip("this file system ignores case")
    paths = {"path": str(tmp_path / "pool"), "valid_path": str(tmp_path / "valid")}
    data = load("images", **paths)
    assert data.classes[data.valid.y].tolist() == ["k", "Pawn a"] and data.n_classes == 3
    assert any("'K' and 'k'" in note for note in data.notes)
    (tmp_path / "valid/k").rename(tmp_path / "valid/k_")
    with pytest.raises(InputError, match="the class 'k_'"):
        load("images", **paths)
