"""A table saved in another ordinary form gives the clean file's data set."""

import bz2
import csv
import gzip
import io
import lzma

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_tables import (
    BODY,
    CLEAN,
    HEADER,
    N,
    european,
    notes_of,
    read,
    respelt,
    text,
    workbook,
    zipped,
)
from sklearn.datasets import dump_svmlight_file

from dataworth import InputError
from dataworth.data.load import load


def arrow(new_writer):
    table = pa.Table.from_pandas(CLEAN)
    with new_writer(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, max_chunksize=7)
    return file.getvalue()


FORMS = {
    "tabs": lambda: text(sep="\t"),
    "pipes": lambda: text(sep="|"),
    "decimal commas": lambda: text(sep=";", decimal=","),
    "quoted decimal commas": lambda: text(decimal=","),
    "thousands points": lambda: text(respelt(amount=european, visits=european), sep=";"),
    "thousands commas": lambda: text(respelt(amount="{:,}".format, visits="{:,}".format)),
    "money": lambda: text(respelt(amount=lambda x: f"${x:,}" if x > 0 else f"(${-x:,})")),
    "units": lambda: text(respelt(visits="{} km".format)),
    "typographic minus": lambda: text(respelt(amount=lambda x: str(x).replace("-", "\u2212"))),
    "byte-order mark": lambda: text().encode("utf-8-sig"),
    "windows": lambda: text(lineterminator="\r\n").encode("cp1252"),
    "old mac": lambda: text(lineterminator="\r"),
    "utf-16": lambda: text(sep="\t").encode("utf-16"),
    "all quoted": lambda: text(quoting=csv.QUOTE_ALL),
    "backslashes": lambda: text(doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL),
    "title": lambda: "Customers, 2021\n\n" + text(),
    "details": lambda: "Exported by,Sales,,,,,\nTarget,Résilié,,,,,\n,,,,,,\n" + text(),
    "sep line": lambda: "sep=;\n" + text(sep=";"),
    "two headers": lambda: "who,who,when,money,money,said,outcome\n" + text(),
    "row of units": lambda: f"{HEADER}\n,,,EUR,count,,\n{BODY}",
    "totals": lambda: text() + "Total,,,1234.5,99,,\n\nSource: our own books\n",
    "empty rows": lambda: text().replace("\n000", "\n\n,,,,,,\n  \n000"),
    "joined files": lambda: text(CLEAN[:9]) + text(CLEAN[9:]),
    "trailing separator": lambda: text().replace("\n", ",\n"),
    "stray spaces": lambda: text(respelt(city=" {}  ".format).add_suffix(" ")),
    "question marks": lambda: text(na_rep="?"),
    "NA": lambda: text(na_rep="NA"),
    "day first": lambda: text(date_format="%d/%m/%Y"),
    "month first": lambda: text(date_format="%m/%d/%y"),
    "dotted dates": lambda: text(date_format="%d.%m.%Y"),
    "month names": lambda: text(date_format="%b %d, %Y"),
    "compact dates": lambda: text(date_format="%Y%m%d"),
    "offsets": lambda: text(date_format="%Y-%m-%dT05:30:00+05:30"),
    "serial dates": lambda: text(respelt(joined=lambda d: (d - pd.Timestamp("1899-12-30")).days)),
    "label case": lambda: text().replace(",yes\n", ", YES\n", 2).replace(",no\n", ",No.\n", 3),
    "split accents": lambda: text().replace("Genève", "Gene\u0300ve", 3),
    "gzip": lambda: gzip.compress(text().encode()),
    "bzip2": lambda: bz2.compress(text().encode(), 5),
    "xz": lambda: lzma.compress(text().encode()),
    "zip": lambda: zipped(text()),
    "parquet": lambda: CLEAN.to_parquet(),
    "packed parquet": lambda: gzip.compress(CLEAN.to_parquet()),
    "feather": lambda: arrow(pa.ipc.new_file),
    "arrow stream": lambda: arrow(pa.ipc.new_stream),
    "zstd": lambda: pa.compress(text().encode(), "zstd", asbytes=True),
    "fenced json": lambda: f"```\n{FORMS['json lines']()}```\n",
    "json records": lambda: CLEAN.to_json(orient="records", date_format="iso", indent=1),
    "json lines": lambda: CLEAN.to_json(orient="records", lines=True, date_format="iso"),
    "workbook": lambda: workbook(key=pd.DataFrame({"name": list(CLEAN), "is": "?"}), data=CLEAN),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_form_gives_the_clean_result(form):
    clean, other = read(text(), id="customer"), read(FORMS[form](), id="customer")
    np.testing.assert_allclose(other.pool.X, clean.pool.X, atol=1e-5)
    assert other.labels.tolist() == CLEAN["Résilié"].tolist()
    assert other.listed_ids.tolist() == CLEAN["customer"].tolist()


@pytest.mark.parametrize("change", [lambda line: line[6:], lambda line: "extra," + line])
def test_an_uneven_line_is_listed_but_not_used(change):
    lines = text().splitlines()
    lines[4] = change(lines[4])
    data = read("\n".join(lines))
    assert data.unlabelled.ids.tolist() == [3] and data.notes[0].startswith("Line 5 ")


def test_a_stray_quote_swallows_no_rows():
    said = ['"so it begins', "plain words here", 'and so it ends"', 'a 5" nail', *"abcdef"]
    rows = "".join(f"{i % 2}\t{words}\n" for i, words in enumerate(said))
    assert read("y\tsaid\n" + rows, "y").cells["said"].tolist() == said


def test_a_cell_may_span_lines():
    frame = respelt(comment=lambda words: words.replace(" ", "\n"))
    assert read(text(frame)).cells["comment"].tolist() == frame["comment"].tolist()


@pytest.mark.parametrize("header", [None, False])
@pytest.mark.parametrize("separator", [", ", "  ", "\t", ";"])
def test_a_file_with_no_header(header, separator):
    rows = "".join(f"{i * 1.5}{separator}{i % 7}{separator}{'ab'[i % 2]}\n" for i in range(20))
    data = read("|a title\n" + rows, -1, header=header)
    assert data.labels.tolist() == ["a", "b"] * 10 and data.pool.X.shape == (20, 2)


def test_row_names_as_r_writes_them():
    rows = "".join(f'"{i + 1}" {i * i} "{"ab"[i % 2]}"\n' for i in range(20))
    data = read('"x" "y"\n' + rows, "y")
    assert data.labels.tolist() == ["a", "b"] * 10 and data.pool.X.shape == (20, 1)


def test_libsvm_files_share_their_columns():
    X, y = np.random.default_rng(0).normal(size=(12, 4)).round(3), np.arange(12) % 2 * 2 - 1
    X[8:, [0, 3]] = 0
    files = [io.BytesIO(), io.BytesIO()]
    for file, rows in zip(files, (slice(8), slice(8, 12)), strict=True):
        dump_svmlight_file(X[rows], y[rows], file, zero_based=False)
    data = read(files[0].getvalue(), None, valid=files[1].getvalue())
    np.testing.assert_allclose(np.vstack([data.pool.X, data.valid.X]), X)
    assert data.labels.tolist() == y[:8].tolist() and len(data.cells) == 8


MONTHLY = CLEAN.assign(joined=[f"01/{i % 12 + 1:02d}/2024" for i in range(N)])
ROUND = text(CLEAN.drop(columns="amount").assign(visits=CLEAN.visits.map(european)), sep=";")
REFUSALS = {
    "Did you mean 'Résilié'": lambda: read(text(), "Resilie"),
    "Unknown column for data.target": lambda: read(text(), "yes"),
    "data.target=COLUMN": lambda: read(text(), None),
    "seems to have no header": lambda: read("1,2,a\n3,4,b\n5,6,a\n", "y"),
    "2 columns called": lambda: read(text().replace("city", "Résilié")),
    "only the class 'no'": lambda: read(text().replace(",yes", ",NO")),
    "too many to be classes": lambda: read(text(), "comment"),
    "regression needs numbers": lambda: read(text(), task="regression"),
    "'inf' in row 4, an infinite": lambda: read(text(na_rep="inf")),
    "repeats 'Genève', in rows 1 and 2": lambda: read(text(), id="city"),
    "has no column 'city'": lambda: read(text(), valid=text(CLEAN.drop(columns="city"))),
    "the label 'Y'": lambda: read(text(), valid=text().replace(",yes", ",Y")),
    "should hold numbers": lambda: read(text(), test=text(CLEAN.assign(visits=CLEAN.city))),
    "data.day_first": lambda: read(text(MONTHLY)),
    "data.decimal": lambda: read(ROUND),
    "are uneven": lambda: read(text().replace("München", "München,DE")),
    "never closed": lambda: read(text().replace("00014,", '"00014,')),
    "data.sheet=NAME": lambda: read(workbook(old=CLEAN, new=CLEAN)),
    "Did you mean 'new'": lambda: read(workbook(old=CLEAN, new=CLEAN), sheet="neww"),
    "is empty": lambda: read(""),
    "no rows": lambda: read(HEADER),
    "cannot be read": lambda: read(gzip.compress(text().encode())[:-20]),
    "no column to learn from": lambda: read(text(CLEAN[["customer", "Résilié"]])),
    "data.kinds.city": lambda: read(text(), kinds={"city": "town"}),
    "no column of text for data.embed": lambda: read(text(), drop="comment", embed="a/model"),
    "is not a file": lambda: load("table", path="missing.csv", target="y"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_input_gets_one_line(cause):
    with pytest.raises(InputError, match=cause) as refusal:
        REFUSALS[cause]()
    assert "\n" not in str(refusal.value)


def test_an_option_settles_what_is_ambiguous():
    plain = CLEAN.assign(joined=[f"2024-{i % 12 + 1:02d}-01" for i in range(N)])
    np.testing.assert_allclose(read(text(MONTHLY), day_first=True).pool.X, read(text(plain)).pool.X)
    assert read(ROUND, "visits", decimal="comma").pool.y.tolist() == CLEAN.visits.tolist()
    polish = text().replace("Résilié", "Odejść").replace("ã", "a").replace("è", "e")
    assert len(read(polish.encode("cp1250"), "Odejść", encoding="cp1250").pool) == N


def test_a_last_row_with_a_usual_label_is_no_total():
    assert len(read(text() + "Total,Paris,2021-01-01,5,5,a b c,no\n").pool) == N + 1


@given(st.text(st.sampled_from([*'y1.,;"\n\t -', "\r", "é", "\0"]), max_size=60))
def test_no_text_crashes_the_reader(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(("x,y\n" + content).encode())
    try:
        data = load("table", path=str(path), target="y")
    except InputError as refusal:
        assert "\n" not in str(refusal)
    else:
        assert np.isfinite(data.pool.X).all()


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "Wrocław Poznań Třebíč Győr"),
        ("cp1251", "Самара Тверь Уфа"),
        ("cp1252", "Málaga Logroño Tromsø"),
        ("cp1252", "très café élevé"),
        ("cp1252", "£a 5°x"),
        ("cp1253", "Αθήνα Πάτρα Βόλος"),
        ("cp1254", "evet hay\u0131r Muğla"),
        ("cp932", "東京 大阪 さいたま"),
        ("cp949", "서울 부산 대구"),
    ],
)
def test_windows_code_pages_keep_their_letters(encoding, words):
    labels = np.resize(words.split(), N).tolist()
    data = read(text(pd.DataFrame({"x": np.arange(N) / 7, "y": labels})).encode(encoding), "y")
    assert data.cells["y"].tolist() == labels and "data.encoding" in data.notes[0]


def test_totals_are_skipped_and_counted_wherever_they_stand():
    names = ["Total Recall", *(f"film {i}" for i in range(1, N))]
    lines = text(pd.DataFrame({"film": names, "x": range(5, 5 + N), "y": np.arange(N) / 3}))
    lines = lines.splitlines()
    lines[20:20] = ["Subtotal,200,65.5", "Drama Total,,65.25"]
    data = read("\n".join([*lines, "Total (all films),800,260.5"]), "y")
    assert data.cells["film"].tolist() == names and "footnotes: 3, from line 21" in notes_of(data)


def test_a_short_row_that_starts_with_a_hash_keeps_its_place():
    rows = [f"#0000{i % 5}f,{i % 7},{'ab'[i % 2]}" for i in range(N)]
    rows[9:10] = ["#00ff00,3", "# a comment, of sorts"]
    data = read("\n".join(["colour,x,y", *rows]), "y")
    assert data.unlabelled.ids.tolist() == [9] and data.ids[-1] == N - 1
    assert "skipped as comments: 1, from line 12" in notes_of(data)


def test_a_folder_of_parquet_files(tmp_path):
    (folder := tmp_path / "export").mkdir()
    CLEAN[:15].to_parquet(folder / "part-0.parquet", index=False)
    CLEAN[15:].to_parquet(folder / "part-1.parquet", index=False)
    (folder / "_SUCCESS").touch()
    data = load("table", path=str(folder), target="Résilié")
    np.testing.assert_allclose(data.pool.X, read(text()).pool.X, atol=1e-5)
    CLEAN.to_parquet(tmp_path / "parted", partition_cols=["Résilié"], index=False)
    data = load("table", path=str(tmp_path / "parted"), target="Résilié", id="customer")
    assert data.labels[np.argsort(data.ids)].tolist() == CLEAN["Résilié"].tolist()


def test_text_that_looks_like_a_setting_stays_text():
    frame = CLEAN.assign(**{"cost ${seed}": ["${a}", "${oc.env:HOME}"] * (N // 2)})
    assert read(frame, "cost ${seed}").classes.tolist() == ["${a}", "${oc.env:HOME}"]
