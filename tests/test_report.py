"""The page, the plots, and results that load back whole."""

import csv
import html
import json
import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dataworth
from dataworth import InputError
from dataworth.report import rows
from dataworth.results.tables import read_table, types_of, write_table

SCRIPT = "</script><script>document.title='ran'</script><img src=x onerror=alert(1)>"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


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
    first = re.search(r"<body>.*?<p[^>]*>(.*?)</p>", page, re.S)[1]
    assert html.unescape(first) == dataworth.load(run).finding()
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


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_the_table_sorts_and_searches_in_a_browser(run, tmp_path):
    # The page allows no script but its own, so a second page works its controls.
    (run / "driver.html").write_text("""<iframe src="report.html"></iframe><pre></pre><script>
    onload = () => {
      const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
      const ids = () => all("#rows tbody tr").map((row) => row.cells[0].textContent);
      const seen = { least: ids(), title: page.title };
      seen.drawn = all("img").map((image) => image.naturalWidth > 0);
      all("[data-direction]")[1].click();
      seen.most = ids();
      all("#rows th button").find((button) => button.textContent == "size").click();
      seen.size = ids();
      page.getElementById("search").value = "ONERROR";
      page.getElementById("search").dispatchEvent(new Event("input"));
      seen.found = all("#rows tbody td").map((cell) => cell.textContent);
      document.querySelector("pre").textContent = JSON.stringify(seen);
    };</script>""")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync", "dump-dom"]
    flags += ["disable-background-networking", "disable-component-update"]
    flags += ["allow-file-access-from-files", f"user-data-dir={tmp_path / 'profile'}"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *(f"--{flag}" for flag in flags), (run / "driver.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", dom, re.S)[1]))
    values = dataworth.load(run).to_frame().set_index("id")["value"].round(9)
    assert values[seen["least"][:-1]].is_monotonic_increasing
    assert values[seen["most"][:-1]].is_monotonic_decreasing and seen["most"][-1] == "0004"
    assert orders().set_index("ref")["size"][seen["size"][:-1]].is_monotonic_increasing
    assert seen["found"][0] == "=1+1" and seen["found"].count(SCRIPT) == 1
    assert seen["title"] != "ran" and seen["drawn"] and all(seen["drawn"])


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
