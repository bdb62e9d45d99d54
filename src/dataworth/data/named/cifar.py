"""CIFAR-10, as frozen features of a pretrained network or as pixels."""

import io
import tarfile
from functools import partial

import numpy as np

from dataworth.arrays import Array
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.named.download import data_folder, find_sample
from dataworth.data.named.encoded import draw_encoded
from dataworth.data.splits import Source
from dataworth.errors import InputError, first_line
from dataworth.settings import Count


def cifar10(
    embed: str | None, size: Count | None, n: Count, n_valid: Count, n_test: Count, seed: int
) -> Dataset:
    sample = find_sample("cifar10/cifar10_sample.tar.gz", unless="cifar-10-batches-py")
    train, test = _from_folders(sample) if sample else _from_torchvision()
    note = f"A sample was used: {len(train):,} of CIFAR-10's 50,000 training images, as JPEGs."
    encode, notes = partial(_features, embed, size), [note] if sample else []
    return draw_encoded(Source(train, test), encode, notes, "cifar10", n, n_valid, n_test, seed)


def _features(model: str | None, size: int | None, images: Array, pool: int) -> Array:
    if model is None:
        return images.transpose(0, 3, 1, 2) / 255
    from dataworth.data.readers.embed import embed_images

    return embed_images(images, model, size)


def _from_folders(archive: bytes) -> list[Rows]:
    """A tar of ROLE/CLASS/IMAGE files. It is read in memory, never unpacked."""
    from PIL import Image

    found: dict[str, list[tuple[Array, str]]] = {"train": [], "test": []}
    try:
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            for member in tar:
                if (file := tar.extractfile(member)) is not None:
                    role, label, _ = member.name.split("/")
                    image = Image.open(io.BytesIO(file.read()))  # a tar's member has no `fileno`
                    found[role].append((np.asarray(image.convert("RGB")), label))
        return [Rows(*map(np.array, zip(*pairs, strict=True))) for pairs in found.values()]
    except (OSError, ValueError, KeyError, TypeError, tarfile.TarError) as error:
        raise InputError(
            f"CIFAR-10's sample in {data_folder()} is damaged ({first_line(error)}): delete it."
        ) from error


def _from_torchvision() -> list[Rows]:
    from torchvision.datasets import CIFAR10

    try:
        parts = [CIFAR10(data_folder(), train, download=True) for train in (True, False)]
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Could not download CIFAR-10 ({first_line(error)}): put cifar-10-python.tar.gz in "
            f"{data_folder()}, or set DATAWORTH_DATA."
        ) from error
    return [Rows(part.data, np.array(part.classes)[part.targets]) for part in parts]
