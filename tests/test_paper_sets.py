import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from PIL import Image

import dataworth
from dataworth import InputError
from dataworth.data.named import uci
from dataworth.data.readers import embed

SMALL = {"n": 20, "n_valid": 10, "n_test": 10}


def lines(make, count=40):
    return "".join(make(i) + "\n" for i in range(count)).encode()


def sha(content):
    return hashlib.sha256(content).hexdigest()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


@pytest.fixture
def server(tmp_path):
    """The address of a folder, served on loopback."""
    (tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def test_adult_is_standardised_by_the_pool_and_loses_the_dot(tmp_path, monkeypatch, server):
    def row(i):
        return f"{20 + i}, {'?' if i % 3 else 'Private'}, {'>50K' if i % 2 else '<=50K'}"

    files = {
        "adult.data": lines(row),
        "adult.test": b"|1x3 Cross\n" + lines(lambda i: row(i) + "."),
    }
    for name, content in files.items():
        put(tmp_path / "served" / name, content)
    monkeypatch.setattr(uci, "ADULT", {name: sha(content) for name, content in files.items()})
    data = dataworth.dataset("adult", url=server, **SMALL)
    assert data.classes.tolist() == ["<=50K", ">50K"]
    assert data.pool.X[:, 0] == pytest.approx(
        (data.ids - data.ids.mean()) / data.ids.std(), abs=1e-5
    )
    assert (data.pool.X[:, 1] == (data.ids % 3 > 0)).all()
    assert (data.pool.y == data.ids % 2).all()


def test_a_zip_is_downloaded_verified_and_kept(tmp_path, monkeypatch, server):
    content = b"user;tall;z4;class\n" + lines(
        lambda i: f"u{i % 3};1,{i};{i or '-14-11-2011'};c{i % 2}", 41
    )
    archive = tmp_path / "served" / uci.PUCRIO.archive
    with pytest.raises(InputError, match=f"put {archive.name} in"):
        dataworth.dataset("pucrio", url=server, **SMALL)
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(f"folder/{uci.PUCRIO.name}", content)
    with pytest.raises(InputError, match="wrong SHA-256"):
        dataworth.dataset("pucrio", url=server, **SMALL)
    monkeypatch.setattr(uci, "PUCRIO", replace(uci.PUCRIO, sha256=sha(content)))
    assert dataworth.dataset("pucrio", url=server, **SMALL).pool.X.shape == (20, 5)
    archive.unlink()
    with pytest.raises(InputError, match="has 40 rows"):  # without the one whose cell is a date
        dataworth.dataset("pucrio", url=server)


def test_diabetes_drops_identifiers_and_merges_readmissions(tmp_path, monkeypatch, server):
    head = "encounter_id,patient_nbr,admission_type_id,discharge_disposition_id,admission_source_id"
    content = f"{head},diag_1,diag_2,diag_3,readmitted\n".encode()
    content += lines(lambda i: f"{i},{i},1,1,1,250.{i},?,{8 + i % 2},{['NO', '<30', '>30'][i % 3]}")
    put(tmp_path / "named/uci/diabetic_data.csv.gz", content)
    monkeypatch.setattr(uci, "DIABETES", replace(uci.DIABETES, sha256=sha(content)))
    data = dataworth.dataset("diabetes130", url=server, **SMALL)
    assert data.pool.X.shape == (20, 6)
    assert (data.pool.y == (data.ids % 3 > 0)).all()


def test_a_sample_is_used_and_the_result_says_so(tmp_path, server):
    def row(i):
        return " ".join([str(i)] * 48 + [str(i % 2)])

    put(tmp_path / "named/uci/sensorless_sample.txt.gz", lines(row))
    put(
        tmp_path / "named/uci/covertype_sample.csv.gz",
        b"Id,a,k\n" + lines(lambda i: f"{i},{i},{i % 2}"),
    )
    for name, options in (("sensorless", {"url": server}), ("covertype", {})):
        result = dataworth.value(dataworth.dataset(name, **SMALL, **options), method="random")
        assert result.notes[0].startswith("A sample was used: 40 of")
    put(tmp_path / "named/uci" / uci.SENSORLESS.name, lines(row))  # the whole set comes first
    with pytest.raises(InputError, match="damaged"):
        dataworth.dataset("sensorless", url=server, **SMALL)


def test_cifar_embeds_only_the_rows_drawn(tmp_path, monkeypatch):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for i in range(60):
            Image.new("RGB", (32, 32), (i, 0, 0)).save(image := io.BytesIO(), "png")
            member = tarfile.TarInfo(f"{'train' if i < 45 else 'test'}/{'ab'[i % 2]}/{i}.png")
            member.size = image.tell()
            tar.addfile(member, io.BytesIO(image.getvalue()))
    put(tmp_path / "named/cifar10/cifar10_sample.tar.gz", packed.getvalue())
    seen = []
    monkeypatch.setattr(embed, "embed_images", lambda x, *_: seen.append(len(x)) or x[:, 0, 0])
    data = dataworth.dataset("cifar10", **SMALL)
    assert seen == [40]
    assert (data.pool.X[:, 0] == data.ids).all()
    assert data.test.X[:, 0].min() >= 45
    assert (data.test.y == data.test.X[:, 0] % 2).all()
    assert dataworth.dataset("cifar10", embed=None, **SMALL).pool.X.shape == (20, 3, 32, 32)
