"""Named sets, their verified downloads, and deliberate corruption."""

import gzip
import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import _covtype

import dataworth
from dataworth import InputError
from dataworth.data.named import standard
from dataworth.data.named.download import data_folder


@pytest.fixture
def server(tmp_path):
    """A folder, and the loopback address that serves it."""
    (folder := tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def publish(folder, monkeypatch, table, files, packed=False):
    for name, content in files.items():
        (folder / (name + ".gz" * packed)).write_bytes(
            gzip.compress(content) if packed else content
        )
        monkeypatch.setitem(table, name, hashlib.sha256(content).hexdigest())


SMALL = {"n": 10, "n_valid": 5}
LIBSVM = "".join(f"{2 * (i % 2) - 1:+d} {i + 1}:1\n" for i in range(30)).encode()


def test_a9a_is_downloaded_once(server, monkeypatch):
    folder, url = server
    publish(folder, monkeypatch, standard.A9A, {"a9a": LIBSVM, "a9a.t": LIBSVM})
    data = dataworth.dataset("a9a", url=url, **SMALL)
    assert data.pool.X.shape == (10, 123) and data.classes.tolist() == [-1, 1]
    assert data.pool.X.argmax(1).tolist() == data.ids.tolist()
    (folder / "a9a").unlink()
    assert dataworth.dataset("a9a", url=url, **SMALL).ids.tolist() == data.ids.tolist()


def test_mnist_is_downloaded_and_unpacked(server, monkeypatch):
    folder, url = server
    images, labels = (
        bytes(16) + bytes(np.arange(30, dtype="B").repeat(784)),
        bytes(8) + b"\1\7" * 15,
    )
    files = dict(zip(standard.MNIST, [images, labels] * 2, strict=True))
    publish(folder, monkeypatch, standard.MNIST, files, packed=True)
    data = dataworth.dataset("mnist", url=url, **SMALL)
    np.testing.assert_allclose(data.pool.X[:, 0, 5, 5], data.ids / 255)
    assert data.labels.tolist() == [[1, 7][i % 2] for i in data.ids]


def test_covertype_is_downloaded_by_scikit_learn(server, monkeypatch):
    folder, url = server
    lines = [",".join(map(str, [i, *[i % 3] * 53, 1 + i % 2])) for i in range(40)]
    packed = gzip.compress("\n".join(lines).encode())
    checksum = hashlib.sha256(packed).hexdigest()
    archive = _covtype.ARCHIVE._replace(url=f"{url}/covtype.gz", checksum=checksum)
    monkeypatch.setattr(_covtype, "ARCHIVE", archive)
    monkeypatch.setattr("sklearn.datasets._base.time", SimpleNamespace(sleep=lambda _: None))
    with pytest.raises(InputError, match="Could not download Covertype"):
        dataworth.dataset("covertype", n_test=5, **SMALL)
    (folder / "covtype.gz").write_bytes(packed)
    data = dataworth.dataset("covertype", n_test=5, **SMALL)
    assert data.pool.X.shape == (10, 54) and data.labels.tolist() == (1 + data.ids % 2).tolist()


def test_a_wrong_or_absent_file_says_what_to_put_where(server):
    folder, url = server
    with pytest.raises(InputError, match=r"Could not download.*put a9a in .*named"):
        dataworth.dataset("a9a", url=url)
    (folder / "a9a").write_bytes(LIBSVM)
    with pytest.raises(InputError, match="SHA-256"):
        dataworth.dataset("a9a", url=url)
    assert not list(data_folder().rglob("a9a*"))


@pytest.mark.parametrize("name", ["mnist35", "digits"])
def test_pool_validation_and_test_rows_are_disjoint(name):
    data = dataworth.dataset(name)
    pool, valid, test = (
        {x.tobytes() for x in rows.X} for rows in (data.pool, data.valid, data.test)
    )
    assert len(pool) == 1000 and not (pool & valid or pool & test or valid & test)
    assert set(dataworth.dataset(name, n=50).ids) <= set(data.ids)
    assert set(dataworth.dataset(name, seed=1).ids) != set(data.ids)


def test_corruption_is_remembered():
    clean, dirty = dataworth.dataset("digits"), dataworth.dataset("digits", flip=0.1, duplicate=0.6)
    real = dirty.copy_of < 0
    assert (real.sum(), dirty.flipped[real].sum(), len(set(dirty.copy_of[~real]))) == (400, 40, 40)
    source = np.where(real, np.arange(1000), dirty.copy_of)
    np.testing.assert_array_equal(dirty.pool.X, clean.pool.X[source])
    np.testing.assert_array_equal(dirty.pool.y != clean.pool.y[source], dirty.flipped)
    np.testing.assert_array_equal(dirty.valid.y, clean.valid.y)
