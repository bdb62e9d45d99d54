"""A table saved in another ordinary form gives the clean file's data set."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression

from dataworth import InputError
from dataworth.data.load import load
from dataworth.data.tables import limits
from dataworth.data.tables.column import Column
from dataworth.data.tables.dates import days
from dataworth.data.tables.kinds import kind_of
from dataworth.data.tables.numbers import Habits, numbers

N = 40


def customers(n=N, seed=0):
    rng = np.random.default_rng(seed)
    words = ["slow", "très", "good,", '"fine"', "box", "late;", "café", "price"]
    return pd.DataFrame(
        {
            "customer": [f"{7 * i:05d}" for i in range(n)],
            "city": rng.choice(["München", "Genève", "São Paulo"], n),
            "joined": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "amount": np.where(np.arange(n) % 9 == 4, np.nan, rng.normal(0, 3000, n).round(2)),
            "visits": rng.integers(1, 4000, n),
            "comment": [" ".join(rng.choice(words, 5)) for _ in range(n)],
            "Résilié": np.array(["no", "yes"])[np.arange(n) % 3 // 2],
        }
    )


CLEAN = customers()


def text(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def respelt(**spellings):
    frame = CLEAN.copy()
    for name, spell in spellings.items():
        frame[name] = frame[name].map(spell, na_action="ignore")
    return frame


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("folder/data.csv", content)
    return file.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
    return file.getvalue()


HEADER, _, BODY = text().partition("\n")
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
    "json lines": lambda: CLEAN.to_json(orient="records", lines=True, date_format="iso"),
    "workbook": lambda: workbook(key=pd.DataFrame({"name": list(CLEAN), "is": "?"}), data=CLEAN),
}


@pytest.fixture
def read(tmp_path):
    def saved(name, content):
        path = tmp_path / f"my données {name}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    def run(content, target="Résilié", valid=None, test=None, **options):
        others = {"valid_path": valid, "test_path": test}
        paths = {key: saved(key, given) for key, given in others.items() if given is not None}
        return load("table", path=saved("a.csv", content), target=target, **paths, **options)

    return run


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_form_gives_the_clean_result(read, form):
    clean, other = read(text(), id="customer"), read(FORMS[form](), id="customer")
    np.testing.assert_allclose(other.pool.X, clean.pool.X, atol=1e-5)
    assert other.labels.tolist() == CLEAN["Résilié"].tolist()
    assert other.listed_ids.tolist() == CLEAN["customer"].tolist()


def test_says_how_each_column_is_used(read):
    assert read(text(CLEAN.assign(same=1))).notes == [
        "Classification of 'Résilié' into 2 classes: 'no', 'yes'.",
        "Numbers: amount, visits.",
        "Categories: city.",
        "Dates: joined.",
        "Text: comment.",
        "Not used, as identifiers: customer.",
        "Not used, as empty or constant: same.",
    ]


def test_features_are_scaled_and_one_hot(read):
    frame = CLEAN[["city", "amount", "Résilié"]]
    amount = ((frame.amount - frame.amount.mean()) / frame.amount.std(ddof=0)).fillna(0)
    truth = np.column_stack([pd.get_dummies(frame.city), amount, frame.amount.isna()])
    np.testing.assert_allclose(read(text(frame)).pool.X, truth.astype(float), atol=1e-6)


def test_encoders_see_neither_labels_nor_held_out_rows(read):
    alone = read(text())
    shuffled = CLEAN.assign(Résilié=CLEAN["Résilié"].to_numpy()[::-1])
    held = read(text(shuffled), valid=text(customers(seed=1)), test=text(CLEAN[5:9].iloc[:, ::-1]))
    np.testing.assert_array_equal(held.pool.X, alone.pool.X)
    np.testing.assert_allclose(held.test.X, alone.pool.X[5:9], atol=1e-6)


def test_text_features_carry_the_words(read):
    rng = np.random.default_rng(0)
    said = [[*rng.choice(list("abcdefghij"), 4), ("awful", "lovely")[i % 2]] for i in range(120)]
    frame = pd.DataFrame({"review": map(" ".join, said), "y": np.arange(120) % 2})
    data = read(text(frame[:80]), "y", test=text(frame[80:]))
    assert LogisticRegression().fit(data.pool.X, data.pool.y).score(data.test.X, data.test.y) == 1


def test_a_few_bad_cells_are_gaps(read):
    dirty = respelt(visits=str)
    dirty.loc[[3, 8], "visits"] = ["about 12", "#DIV/0!"]
    gaps, data = CLEAN.assign(visits=CLEAN.visits.drop([3, 8])), read(text(dirty))
    np.testing.assert_allclose(data.pool.X, read(text(gaps)).pool.X)
    assert "'about 12' in row 3" in data.notes[-1]


@pytest.mark.parametrize("change", [lambda line: line[6:], lambda line: "extra," + line])
def test_an_uneven_line_is_listed_but_not_used(read, change):
    lines = text().splitlines()
    lines[4] = change(lines[4])
    data = read("\n".join(lines))
    assert data.unlabelled.ids.tolist() == [3] and data.notes[0].startswith("Line 5 ")


def test_a_stray_quote_swallows_no_rows(read):
    said = ['"so it begins', "plain words here", 'and so it ends"', 'a 5" nail', *"abcdef"]
    rows = "".join(f"{i % 2}\t{words}\n" for i, words in enumerate(said))
    assert read("y\tsaid\n" + rows, "y").cells["said"].tolist() == said


def test_a_cell_may_span_lines(read):
    frame = respelt(comment=lambda words: words.replace(" ", "\n"))
    assert read(text(frame)).cells["comment"].tolist() == frame["comment"].tolist()


@pytest.mark.parametrize("header", [None, False])
@pytest.mark.parametrize("separator", [", ", "  ", "\t", ";"])
def test_a_file_with_no_header(read, header, separator):
    rows = "".join(f"{i * 1.5}{separator}{i % 7}{separator}{'ab'[i % 2]}\n" for i in range(20))
    data = read("|a title\n" + rows, -1, header=header)
    assert data.labels.tolist() == ["a", "b"] * 10 and data.pool.X.shape == (20, 2)


def test_row_names_as_r_writes_them(read):
    rows = "".join(f'"{i + 1}" {i * i} "{"ab"[i % 2]}"\n' for i in range(20))
    data = read('"x" "y"\n' + rows, "y")
    assert data.labels.tolist() == ["a", "b"] * 10 and data.pool.X.shape == (20, 1)


@pytest.mark.parametrize("labels", [["+", "-"], ["None", "mild"], ["2", "10"], ["01", "02"]])
def test_labels_keep_their_spelling(read, labels):
    data = read(text(CLEAN.assign(y=labels * (N // 2))), "y")
    assert data.labels.tolist() == labels * (N // 2) and data.unlabelled is None


def test_the_task_is_inferred_and_can_be_overridden(read):
    stars = text(CLEAN.assign(stars=np.arange(N) % 5 + 1))
    assert read(stars, "stars").n_classes == 5
    assert read(stars, "stars", task="regression").pool.y.tolist() == [1, 2, 3, 4, 5] * (N // 5)
    data = read(text(sep=";", decimal=","), "amount")
    assert data.pool.y.tolist() == CLEAN.amount.dropna().tolist()
    assert data.unlabelled.positions.tolist() == [4, 13, 22, 31]


def test_groups_and_dropped_columns_are_no_features(read):
    cased = CLEAN.assign(city=[CLEAN.city[0].upper(), "", *CLEAN.city[2:]])
    data = read(text(cased), group="city", drop=["joined", "comment"], kinds={"amount": "number"})
    assert data.groups.tolist() == [CLEAN.city[0], "(none)", *CLEAN.city[2:]]
    assert data.pool.X.shape == (N, 3)


def test_libsvm_files_share_their_columns(read):
    X, y = np.random.default_rng(0).normal(size=(12, 4)).round(3), np.arange(12) % 2 * 2 - 1
    X[8:, [0, 3]] = 0
    files = [io.BytesIO(), io.BytesIO()]
    for file, rows in zip(files, (slice(8), slice(8, 12)), strict=True):
        dump_svmlight_file(X[rows], y[rows], file, zero_based=False)
    data = read(files[0].getvalue(), None, valid=files[1].getvalue())
    np.testing.assert_allclose(np.vstack([data.pool.X, data.valid.X]), X)
    assert data.labels.tolist() == y[:8].tolist() and len(data.cells) == 8


def test_stored_embeddings_are_used_as_given(read):
    vectors = np.random.default_rng(0).normal(size=(N, 3))
    frame = pd.DataFrame({"embedding": list(vectors), "y": np.arange(N) % 2})
    np.testing.assert_allclose(read(frame.to_parquet(), "y").pool.X, vectors, rtol=1e-6)


MONTHLY = CLEAN.assign(joined=[f"01/{i % 12 + 1:02d}/2024" for i in range(N)])
ROUND = text(CLEAN.drop(columns="amount").assign(visits=CLEAN.visits.map(european)), sep=";")
REFUSALS = {
    "Did you mean 'Résilié'": lambda read: read(text(), "Resilie"),
    "Unknown column for data.target": lambda read: read(text(), "yes"),
    "data.target=COLUMN": lambda read: read(text(), None),
    "seems to have no header": lambda read: read("1,2,a\n3,4,b\n5,6,a\n", "y"),
    "2 columns called": lambda read: read(text().replace("city", "Résilié")),
    "only the class 'no'": lambda read: read(text().replace(",yes", ",NO")),
    "too many to be classes": lambda read: read(text(), "comment"),
    "regression needs numbers": lambda read: read(text(), task="regression"),
    "'inf' in row 4, an infinite": lambda read: read(text(na_rep="inf")),
    "repeats 'Genève', in rows 1 and 2": lambda read: read(text(), id="city"),
    "has no column 'city'": lambda read: read(text(), valid=text(CLEAN.drop(columns="city"))),
    "the label 'Y'": lambda read: read(text(), valid=text().replace(",yes", ",Y")),
    "should hold numbers": lambda read: read(text(), test=text(CLEAN.assign(visits=CLEAN.city))),
    "data.day_first": lambda read: read(text(MONTHLY)),
    "data.decimal": lambda read: read(ROUND),
    "are uneven": lambda read: read(text().replace("München", "München,DE")),
    "never closed": lambda read: read(text().replace("00014,", '"00014,')),
    "data.sheet=NAME": lambda read: read(workbook(old=CLEAN, new=CLEAN)),
    "Did you mean 'new'": lambda read: read(workbook(old=CLEAN, new=CLEAN), sheet="neww"),
    "is empty": lambda read: read(""),
    "no rows": lambda read: read(HEADER),
    "cannot be read": lambda read: read(gzip.compress(text().encode())[:-20]),
    "no column to learn from": lambda read: read(text(CLEAN[["customer", "Résilié"]])),
    "data.kinds.city": lambda read: read(text(), kinds={"city": "town"}),
    "needs a column of text": lambda read: read(text(), drop="comment", embed="a/model"),
    "is not a file": lambda _: load("table", path="missing.csv", target="y"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_input_gets_one_line(read, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        REFUSALS[cause](read)
    assert "\n" not in str(refusal.value)


def test_an_option_settles_what_is_ambiguous(read):
    plain = CLEAN.assign(joined=[f"2024-{i % 12 + 1:02d}-01" for i in range(N)])
    np.testing.assert_allclose(read(text(MONTHLY), day_first=True).pool.X, read(text(plain)).pool.X)
    assert read(ROUND, "visits", decimal="comma").pool.y.tolist() == CLEAN.visits.tolist()
    polish = text().replace("Résilié", "Odejść").replace("ã", "a").replace("è", "e")
    assert len(read(polish.encode("cp1250"), "Odejść", encoding="cp1250").pool) == N


def test_held_out_rows_follow_the_pools_habits(read):
    spelt, first = respelt(visits=european), CLEAN[CLEAN.joined.dt.day <= 12].index[:3]
    few = spelt.loc[first].assign(amount=np.nan)
    options = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y"}
    data = read(text(spelt, **options), test=text(few, **options), drop="amount")
    np.testing.assert_allclose(data.test.X, data.pool.X[first], atol=1e-6)


def test_unique_words_are_text_if_there_is_nothing_else(read):
    frame = pd.DataFrame({"url": [f"site{i}.example/{i % 2}" for i in range(N)], "y": [0, 1] * 20})
    assert "Text: url." in read(text(frame), "y").notes


def test_a_last_row_with_a_usual_label_is_no_total(read):
    assert len(read(text() + "Total,Paris,2021-01-01,5,5,a b c,no\n").pool) == N + 1


@pytest.mark.parametrize("limit", ["ROWS", "COLUMNS", "CELLS", "BYTES"])
def test_past_a_limit_it_refuses(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="limit"):
        read(text())


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("PassengerId", [900 + 3 * i for i in range(N)], "identifier"),
        ("", range(N), "identifier"),
        ("email", [f"p{i}@example.org" for i in range(N)], "identifier"),
        ("store_id", [10, 20, 30, 40] * 10, "category"),
        ("zip", ["01234", "90210", "10001", "02134"] * 10, "category"),
        ("children", ["0", "1", "2", "3+"] * 10, "category"),
        ("seat", ["A1", "A2", "A3", "A4"] * 10, "category"),
        ("account", [4_100_000_000 + i**4 for i in range(N)], "identifier"),
        ("lap", ["45:10", "52:33"] * 20, "category"),
        ("paid", range(100, 100 + 7 * N, 7), "number"),
        ("year", range(1980, 1980 + N), "number"),
        ("dose", ["<0.1", "not done"] * 5 + [i / 7 for i in range(30)], "number"),
        ("opens", ["08:30", "9:15 PM"] * 20, "date"),
        ("version", ["1.2.3", "1.4.0"] * 20, "category"),
        ("评论", [f"这家店的服务很好{i}" for i in range(N)], "text"),
    ],
)
def test_kinds_of_column(name, cells, kind):
    assert kind_of(Column(name, pd.Series(list(map(str, cells)))), Habits()) == kind


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_any_amounts_are_read_back(cents, signs):
    written = [f"{c / 100:,.2f}".translate(str.maketrans(",.", signs)) for c in cents]
    column = Column("amount", pd.Series(written))
    np.testing.assert_allclose(numbers(column, Habits(None))[column.codes], np.array(cents) / 100)


@given(
    st.lists(st.integers(0, 25_000), min_size=1),
    st.sampled_from(["%Y/%m/%d", "%d-%m-%Y", "%m/%d/%Y", "%d %B %Y", "%a, %d %b %Y", "%d-%b-%Y"]),
)
def test_any_dates_are_read_back(counts, pattern):
    counts = [*counts, 20]  # the 21st shows which number is the day
    column = Column("day", pd.Series(pd.to_datetime(counts, unit="D").strftime(pattern)))
    assert days(column, Habits())[column.codes].tolist() == counts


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
