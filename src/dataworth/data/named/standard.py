"""MNIST, digits and a9a."""

import io
from pathlib import Path

import numpy as np

from dataworth.data.dataset import Rows
from dataworth.data.named.download import Remote, fetch
from dataworth.data.splits import Source

MNIST = {
    "train-images-idx3-ubyte": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels-idx1-ubyte": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    "t10k-images-idx3-ubyte": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "t10k-labels-idx1-ubyte": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}
A9A = {
    "a9a": "f5d5ffd8d865ff41328e7ee043e4b020816914ff6843ff15b98905ddbedce906",
    "a9a.t": "1f448a153f0320399a7e40836eb207655b0bde0f21fc941cc472193daa9f5de9",
}


def mnist35() -> Source:
    with np.load(Path(__file__).with_name("mnist35") / "mnist35.npz") as file:
        train, test = (Rows(file[f"X_{p}"][:, None], file[f"y_{p}"]) for p in ("train", "test"))
    return Source(train, test, scale=255)


def digits() -> Source:
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    return Source(Rows(X.reshape(-1, 1, 8, 8), y), None, scale=16)


def mnist(url: str) -> Source:
    files = [fetch(Remote(name, "MNIST/raw", sha, ".gz"), url) for name, sha in MNIST.items()]
    train, test = (
        Rows(
            np.frombuffer(images, np.uint8, offset=16).reshape(-1, 1, 28, 28),
            np.frombuffer(labels, np.uint8, offset=8),
        )
        for images, labels in (files[:2], files[2:])
    )
    return Source(train, test, scale=255)


def a9a(url: str) -> Source:
    from sklearn.datasets import load_svmlight_file

    files = [io.BytesIO(fetch(Remote(name, "a9a", sha), url)) for name, sha in A9A.items()]
    parts = [load_svmlight_file(file, n_features=123, dtype=np.float32) for file in files]
    train, test = (Rows(X.toarray(), y.astype(np.int64)) for X, y in parts)
    return Source(train, test)
