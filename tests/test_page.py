"""The page as people use it, in Chromium."""

import csv
import io
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dataworth
from dataworth.cleaning.change import Change
from dataworth.report import rows, thumbnails
from dataworth.report.kinds import reported
from dataworth.results.cleaning import Cleaning
from dataworth.results.tables import write_table

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
MARKUP = "</script><img src=x onerror=\"document.title='ran'\">"
IDS = ["007", "7", "a,b", 'say "hi"', "=1+1", "Zoë 東京", MARKUP, "Subtotal", "a;b", "-x", "# 1"]
IDS += ["two\nlines", "9007199254740993", "x" * 2500]
LABELS = ["01", '=cat, "big"', "<i>é</i>"]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        stop = pytest.fail if os.environ.get("DATAWORTH_REQUIRE_BROWSER") else pytest.skip
        stop("the page's tests need chromium on PATH: apt-get install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def shared_tab(browser):
    return browser.new_context().new_page()


@pytest.fixture
def visit(shared_tab, tmp_path):
    """Opens a folder's page, or a result's. It may log no error, and may load nothing."""
    tab, faults = shared_tab, []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "request": lambda r: r.url.endswith("/report.html") or faults.append(r.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def opened(source, width=1280, scheme="light"):
        if not isinstance(source, Path):
            source.save(tmp_path / "page")
            source = tmp_path / "page"
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(color_scheme=scheme)
        tab.goto((source / "report.html").as_uri())
        return tab

    yield opened
    tab.evaluate("localStorage.clear()")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


def people(n=240):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "ref": [*IDS, *(f"{i:05d}" for i in range(100, 100 + n - len(IDS)))],
            "gender": rng.choice(["Male", "Female"], n),
            "age": rng.integers(5, 120, n),
            "city": rng.choice(["York", "New York", "@home", ""], n),
            **{f"measurement {i}": rng.normal(size=n).round(3) for i in range(8)},
            "kind": np.resize(LABELS, n),
        }
    )


@pytest.fixture(scope="module")
def valued(tmp_path_factory):
    folder = tmp_path_factory.mktemp("valued")
    dataworth.value(people(), "kind", id="ref", method="random").save(folder)
    return folder


@pytest.fixture
def proposed(cli, no_plots):
    """The folder of a clean run that drops 15 rows and relabels 15, and what it did by id."""
    table = people(60)
    table.iloc[:, ::-1].to_csv("people.csv", index=False)  # first, "Subtotal" would mark a total
    changes = pd.DataFrame({"accept": "yes", "id": table["ref"], "label": table["kind"]})[:30]
    changes["action"] = np.resize(["relabel", "drop"], 30)
    changes["new_label"] = np.roll(changes["label"], 1)
    changes.assign(rank=1).to_csv("all.csv", index=False)
    words = ["data=table", "data.path=people.csv", "data.target=kind", "data.id=ref"]
    folder = cli("clean", *words, "apply=all.csv")
    done = zip(changes["id"], changes["action"], changes["new_label"], strict=True)
    return folder, {name: "drop" if action == "drop" else new for name, action, new in done}


def changes_in(result):
    changed = result.to_frame().query("action != 'keep'")
    return dict(zip(changed["id"], changed["new_label"].fillna("drop"), strict=True))


def ids(tab):
    return tab.locator("#rows .opener span").all_text_contents()


def choose(tab, column, choice):
    select = tab.get_by_label(f"Filter {column}", exact=True)
    options = select.locator("option").all_text_contents()
    place = [option.rpartition(" (")[0] for option in options].index(choice)
    select.select_option(index=place)
    return int(options[place].rpartition(" (")[2][:-1].replace(",", ""))


def downloaded(tab, button, folder):
    with tab.expect_download() as waiting:
        tab.click(button)
    waiting.value.save_as(path := folder / waiting.value.suggested_filename)
    return path


def lines(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def applied(tab, cli, folder):
    """Saves the review, and runs the command that the page then shows."""
    downloaded(tab, "#save", folder)
    return dataworth.load(cli("clean", *shlex.split(tab.inner_text("#apply pre"))[2:]))


def test_filters_count_what_pandas_counts(visit, valued):
    tab, table = visit(valued), people()
    males = table.query("gender == 'Male'")
    tab.fill("#search", "male")
    assert tab.inner_text("#count") == f"{len(males)} of 240 rows"
    tab.click("#chips button")
    assert choose(tab, "gender", "Male") == len(males)
    assert choose(tab, "city", "(empty)") == (males["city"] == "").sum()
    assert choose(tab, "city", "York") == (males["city"] == "York").sum()
    tab.get_by_label("age min").fill("9")
    tab.get_by_label("age max").fill("100")
    expected = males.query("city == 'York' and 9 <= age <= 100")["ref"]
    assert sorted(ids(tab)) == sorted(expected)
    assert tab.inner_text("#count") == f"{len(expected)} of 240 rows"
    for _ in range(3):
        tab.locator("#chips button").first.click()
    tab.get_by_label("Search id").fill("=1+")
    assert ids(tab) == ["=1+1"]


def test_rows_sort_and_page(visit, valued):
    tab, values = visit(valued), dataworth.load(valued).to_frame().set_index("id")["value"]
    assert ids(tab) == values.sort_values().index[:100].tolist()
    tab.get_by_text("Most valuable first").click()
    tab.click("#later")
    assert ids(tab) == values.sort_values(ascending=False).index[100:200].tolist()
    tab.get_by_role("button", name="age", exact=True).click()
    assert people().set_index("ref")["age"][ids(tab)].tolist() == sorted(people()["age"])[:100]


def test_the_export_has_every_match_spelt_as_in_the_runs_own_files(visit, valued, tmp_path):
    tab, table = visit(valued), people().rename(columns={"ref": "id"})
    tab.get_by_label("age min").fill("6")
    kept = table.query("age >= 6")[["id", "city", "kind"]]
    write_table(tmp_path / "truth.csv", {name: kept[name].to_numpy(object) for name in kept})
    saved = lines(downloaded(tab, "#export", tmp_path))
    truth = [list(line.values()) for line in lines(tmp_path / "truth.csv")]
    assert sorted([line["id"], line["city"], line["label"]] for line in saved) == sorted(truth)
    assert len(saved) > 200 and "'=1+1" in [line["id"] for line in saved]


def test_a_row_opens_by_keyboard_and_its_text_stays_text(visit, valued):
    tab = visit(valued)
    tab.locator("#rows thead select").last.focus()
    for key in ("Tab", "ArrowDown", "Enter", "ArrowRight"):
        tab.keyboard.press(key)
    names, texts = (tab.locator(f"#viewer {tag}").all_text_contents() for tag in ("dt", "dd"))
    row = people().set_index("ref").loc[ids(tab)[2]]
    assert dict(zip(names, texts, strict=True)).items() >= row.map(str).to_dict().items()
    tab.keyboard.press("Escape")
    tab.locator("#rows tbody tr:nth-child(3) :focus").wait_for()
    tab.keyboard.press("Tab")
    assert tab.evaluate("document.activeElement.id") == "later"
    tab.fill("#search", "onerror")
    tab.click("#rows .opener")
    assert tab.text_content("#viewer-title") == f"id {MARKUP}" and tab.title() != "ran"
    assert tab.locator("img:not(.plot), i").count() == 0


def test_a_phone_in_the_dark_keeps_ids_and_headings_in_view(visit, valued):
    tab = visit(valued, width=360, scheme="dark")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    plot = Image.open(io.BytesIO(tab.locator("img.plot").screenshot())).convert("L")
    assert np.median(plot) < 40 and np.max(plot) > 150
    frame = tab.locator(".tall").first
    frame.evaluate("frame => frame.scrollTo(900, 900)")
    edge, name = frame.bounding_box(), tab.locator("#rows tbody th").nth(40).bounding_box()
    assert 0 <= name["x"] - edge["x"] < 3 and name["width"] < 130
    assert 0 <= tab.locator("#rows thead").bounding_box()["y"] - edge["y"] < 3
    tab.locator("#rows .opener").nth(40).evaluate("button => button.focus({preventScroll: true})")
    tab.keyboard.press("ArrowDown")
    assert frame.evaluate("frame => frame.scrollLeft") == 900


def test_a_review_is_applied_exactly(visit, proposed, cli, tmp_path):
    folder, changes = proposed
    tab = visit(folder)
    tab.get_by_label("Search id").fill("00101")
    tab.get_by_label("Reject 00101").click()
    tab.get_by_label("Search id").fill("")
    choose(tab, "action", "drop")
    tab.click("#accept-all")
    tab.click("#keep-decisions")
    choose(tab, "action", "relabel")
    tab.locator("#rows .opener").first.focus()
    tab.keyboard.type("a" * 7 + "r")
    relabelled = ids(tab)[:7]
    tab.get_by_role("button", name="age", exact=True).click()
    expected = {name: new for name, new in changes.items() if new == "drop" or name in relabelled}
    del expected["00101"]
    assert tab.inner_text("#tally") == "21 accepted, 2 rejected, 7 undecided"
    assert changes_in(applied(tab, cli, tmp_path)) == expected
    assert set(expected) >= set(IDS) and set(expected.values()) == {"drop", *LABELS}


def test_no_decision_is_lost_silently(visit, proposed, tmp_path):
    tab, warnings = visit(proposed[0]), []
    choose(tab, "decision", "undecided")
    first = ids(tab)[:3]
    tab.locator("#rows .opener").first.click()
    tab.keyboard.type("rrr")
    tab.keyboard.press("Escape")
    assert choose(tab, "decision", "rejected") == 3 and ids(tab) == first
    tab.click("#accept-all")
    tab.click("#overwrite")
    assert tab.inner_text("#tally") == "3 accepted, 0 rejected, 27 undecided"
    tab.click("#undo")

    def warned(dialog):
        warnings.append(dialog.type)
        dialog.accept()

    tab.on("dialog", warned)
    tab.reload()
    assert tab.inner_text("#tally") == "0 accepted, 3 rejected, 27 undecided"
    assert tab.is_visible("#unsaved")
    other = tab.context.new_page()
    other.goto(tab.url)
    other.get_by_label("Accept 00101").click()
    tab.get_by_text("1 accepted, 3 rejected").wait_for()
    other.close()
    downloaded(tab, "#save", tmp_path)
    tab.reload()
    tab.remove_listener("dialog", warned)
    assert warnings == ["beforeunload"] and not tab.is_visible("#unsaved")


def test_changes_past_the_page_are_made_only_if_asked_for(
    visit, proposed, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(rows, "CELLS", 100)
    words = ["data=table", "data.path=people.csv", "data.target=kind", "data.id=ref"]
    tab, changes = visit(cli("clean", *words, "apply=all.csv")), proposed[1]
    assert tab.inner_text("#count") == "5 listed changes; 25 more are not on this page"
    tab.click("#accept-all")
    assert changes_in(applied(tab, cli, tmp_path)) == {name: changes[name] for name in ids(tab)}
    del changes[ids(tab)[0]]
    tab.locator("#rows .reject").first.click()
    tab.check("#unlisted")
    assert changes_in(applied(tab, cli, tmp_path)) == changes


def test_numeric_labels_keep_all_their_digits(visit, blobs, tmp_path, no_plots):
    X, y, _ = blobs(classes=0)
    data = dataworth.value(X, y := y - 1e7, method="random").dataset
    change = Change.none(y).relabelling(np.arange(3), y[3:6], "far off")
    tab = visit(reported(Cleaning.of(data, change, verdict="applied", seconds=0.0)))
    tab.click("#accept-all")
    result = dataworth.clean(X, y, apply=downloaded(tab, "#save", tmp_path))
    assert result.labels.tolist() == change.y.tolist()


def test_a_large_table_says_what_its_counts_cover(visit, tmp_path, no_plots):
    X = np.random.default_rng(0).normal(size=(100_000, 12))
    result = dataworth.value(X, np.arange(len(X)) % 2, method="random")
    tab, listed = visit(result), rows.sheet(result.columns(), result.dataset).rows
    assert (tmp_path / "page/report.html").stat().st_size < 1.1 * rows.BYTES
    odd = sum(row[0] % 2 for row in listed)
    assert choose(tab, "label", "1") == odd and len(ids(tab)) == 100
    unlisted = f"{100_000 - len(listed):,} more are not on this page"
    assert tab.inner_text("#count") == f"{odd:,} of {len(listed):,} listed rows; {unlisted}"


def test_pictures_open_large_and_fit_their_budget(visit, tmp_path, monkeypatch, no_plots):
    for i, pixels in enumerate(np.random.default_rng(0).integers(256, size=(12, 300, 300, 3))):
        (folder := tmp_path / "photos" / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{i}.jpg")
    photos = dataworth.dataset("images", path=str(tmp_path / "photos"))
    result = dataworth.value(photos, method="random")
    tab = visit(result)
    tab.locator(".gallery button").first.click()
    assert tab.text_content("#viewer-title") == f"id {result.ids[result.values.argmin()]}"
    picture = tab.locator("#viewer img")
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") == 300
    assert picture.bounding_box()["width"] > 400
    monkeypatch.setattr(thumbnails, "BYTES", 50_000)
    pictures = rows.sheet(result.columns(), result.dataset).pictures
    assert 2 <= len(pictures) < 12 and sum(map(len, pictures)) < 55_000


@pytest.mark.parametrize("command", ["value", "select", "diagnose", "explain"])
def test_a_phones_first_screen_has_the_leak_and_then_the_decision(visit, blobs, command, no_plots):
    X, y, (Xv, yv) = blobs()
    Xv[:20], yv[:20] = X[:20], y[:20]
    options = {
        "value": {"method": "loo"},
        "select": {"k": 8, "selector": "random"},
        "diagnose": {"k": 5, "fits": 1500},
        "explain": {"queries": Xv[:1], "fits": 8},
    }[command]
    result = getattr(dataworth, command)(X, y, valid=(Xv, yv), **options)
    tab = visit(result, width=360)
    leak, decision = (tab.locator(part).bounding_box() for part in (".leaks", "#headline"))
    assert leak["y"] < decision["y"] and decision["y"] + decision["height"] < 600
    assert " ".join(tab.locator(".leaks p, .answer").all_text_contents()) == result.finding()
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.locator(".opener").first.click()
    assert tab.locator("#viewer dd").count() > 2
