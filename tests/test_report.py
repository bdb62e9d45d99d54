"""The page, the plots, and results that load back whole."""

import csv
import html
import json
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dataworth
from dataworth import InputError
from dataworth.report import rows
from dataworth.report.headlines import headline
from dataworth.report.review import review_of
from dataworth.results.tables import read_table, types_of, write_table

SCRIPT = "</script><script>document.title='ran'</script><img src=x onerror=alert(1)>"


def orders():
    rng = np.random.default_rng(0)
    size = rng.normal(size=30).round(2)
    frame = pd.DataFrame(
        {
            "ref": ["=1+1", *(f"{i:04d}" for i in range(1, 30))],
            "size": size * 100,
            "<b>note</b>": [SCRIPT, *rng.choice(["rush", "gift"], 29)],
            "price": np.where(size + rng.normal(size=30) > 0, "$5 to $_9", "@home"),
        }
    )
    frame.loc[4, "price"] = ""
    frame.iloc[9, 1:3] = frame.iloc[8, 1:3]
    return frame


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    dataworth.value(orders(), "price", id="ref", method="loo", metric="log_loss").save(folder)
    return folder


def sheet_of(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'id="sheet">(.*?)</script>', page, re.S)[1])


def test_the_page_shows_each_value_beside_its_own_cells(run):
    sheet, result = sheet_of(run), dataworth.load(run)
    shown = pd.DataFrame(sheet["rows"], columns=sheet["names"]).set_index("id")
    assert shown["value"].dropna().is_monotonic_increasing
    np.testing.assert_allclose(shown.loc[result.ids, "value"], result.values, rtol=1e-6)
    own = orders().set_index("ref").drop("0004")
    assert shown.loc[own.index, "size"].astype(float).tolist() == own["size"].tolist()
    assert shown.loc["=1+1", "<b>note</b>"] == SCRIPT


def test_the_page_is_whole_and_starts_with_the_finding(run):
    page = (run / "report.html").read_text(encoding="utf-8")
    first = re.findall(r"<p[ >].*?>(.*?)</p>", page, re.S)[:2]
    result = dataworth.load(run)
    assert list(map(html.unescape, first)) == [headline(result), result.finding()]
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="(.*?)"', page))
    assert page.count("<script") == 2 and "<b>note" not in page
    assert "0008, 0009" in page.partition("Exact copies")[2]


def test_the_pages_command_repeats_the_run(cli, tmp_path):
    orders().to_csv(path := tmp_path / "my orders é; $(x).csv", index=False)
    run = cli("value", "data=table", f"data.path={path}", "data.target=price", "method=loo")
    page = (run / "report.html").read_text(encoding="utf-8")
    words = shlex.split(html.unescape(re.search(r'id="command">(.*?)</pre>', page)[1]))
    again = cli("value", *words[2:])
    assert words[:2] == ["python", "value.py"]
    assert (again / "values.csv").read_bytes() == (run / "values.csv").read_bytes()


def test_every_row_is_listed_and_no_cell_is_a_formula(run):
    with (run / "values.csv").open(encoding="utf-8", newline="") as file:
        listed = list(csv.DictReader(file))
    assert [row["id"] for row in listed] == ["'=1+1", *orders()["ref"][1:]]
    assert {row["label"] for row in listed} == {"$5 to $_9", "'@home", ""}
    assert [row["id"] for row in listed if not row["value"]] == ["0004"]


@pytest.mark.parametrize(
    ("lowest", "advice"),
    [(0.9, "Dropping the lowest rows may help"), (0.78, "If you must drop"), (0.7, "Do not drop")],
)
def test_the_headline_follows_the_check(run, lowest, advice):
    result = dataworth.load(run)
    assert "learns too little" in headline(result)
    result.facts["beats_guess"] = True
    lines = {"best first": [0.8, 0.6], "worst first": [0.8, lowest], "random": [0.8, 0.75]}
    result.evaluation = {"curves": {"share": [0, 0.1], "removal": lines, "addition": lines}}
    assert headline(result).startswith(advice)
    result.evaluation["fidelity"] = {"spearman": 0.0}
    assert headline(result).startswith("Do not act")
    result.status = "partial"
    assert "interrupted" in headline(result)


def test_a_review_offers_unlisted_changes_only_if_all_fit(monkeypatch):
    changes = dict.fromkeys(("id", "action", "label", "new_label"), np.arange(100))
    assert [line[0] for line in review_of(changes, 10)["unlisted"]] == list(range(10, 100))
    other = review_of(changes | {"id": np.arange(100)[::-1]}, 10)
    assert other["digest"] != review_of(changes, 10)["digest"]
    monkeypatch.setattr(rows, "BYTES", 1000)
    assert review_of(changes, 10)["unlisted"] == []


def test_a_large_page_keeps_both_ends_within_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "BYTES", 1500)
    result = dataworth.value(orders(), "price", method="random")
    result.save(tmp_path)
    shown, order = [row[0] for row in sheet_of(tmp_path)["rows"]], np.argsort(result.values)[:-1]
    assert 2 <= len(shown) < 20 and (shown[0], shown[-1]) == (order[0], order[-1])


def test_images_are_shown_and_groups_are_not_taken_for_rows(tmp_path):
    X, y = np.random.default_rng(0).random((12, 1, 8, 8)), np.arange(12) % 2
    dataworth.value(X, y, method="loo").save(tmp_path)
    assert len(set(sheet_of(tmp_path)["pictures"])) == 12
    dataworth.value(X, y, method="loo", groups=np.arange(12) % 3).save(tmp_path)
    assert sheet_of(tmp_path)["pictures"] == []


def test_a_result_plots_and_shows_in_a_notebook():
    result = dataworth.value(orders(), "price", method="loo", metric="log_loss")
    figure = result.plot("values")
    assert sum(bar.get_height() for bar in figure.axes[0].patches) == 29
    display = result._repr_html_()
    assert html.escape(result.finding()) in display and "&lt;b&gt;note" in display
    assert "<script" not in display
    assert all(png.startswith(b"\x89PNG") for png in result.pictures.values())
    assert len(result.shown_rows(6)["cell size"]) == 6


@pytest.mark.parametrize(
    "index", [orders()["ref"], range(60, 0, -2), pd.date_range("2024-01-01", periods=30)]
)
def test_a_saved_result_loads_back_whole(tmp_path, index):
    frame = orders().set_index(pd.Index(index)).assign(price=[True, False, None] * 10)
    result = dataworth.value(frame, "price", method="shapley", fits=600)
    result.save(tmp_path)
    loaded = dataworth.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame(), check_exact=True)
    assert loaded.summary() == result.summary()


CELLS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text("'=+-@ 01e.,\"\r\n\té", max_size=5),
)


@given(st.lists(CELLS, min_size=1))
def test_any_cells_keep_their_spelling_and_type(tmp_path_factory, cells):
    path, columns = tmp_path_factory.getbasetemp() / "a.csv", {"=id": np.array(cells, object)}
    write_table(path, columns)
    types = json.loads(json.dumps(types_of(columns)))
    assert repr(read_table(path, types)["=id"].tolist()) == repr(cells)


@pytest.mark.parametrize(
    ("file", "edit", "cause"),
    [
        ("summary.json", lambda text: text.replace('"format": 2', '"format": 99'), "format 99"),
        ("summary.json", lambda text: text[:50], "damaged"),
        ("values.csv", lambda text: text.rpartition("\n0029")[0], "no longer has the rows"),
    ],
)
def test_a_changed_folder_is_refused(run, tmp_path, file, edit, cause):
    run = shutil.copytree(run, tmp_path / "copy")
    (run / file).write_text(edit((run / file).read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        dataworth.load(run)
