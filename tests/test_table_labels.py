"""Labels, categories and sources: which are one, and which task they pose."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_tables import (
    CLEAN,
    N,
    notes_of,
    read,
    text,
)

from dataworth import InputError
from dataworth.data.given import dataset_from_inputs as from_inputs
from dataworth.data.load import load
from dataworth.data.readers.tables.spellings import merge_spellings
from dataworth.data.task import infer_task


@pytest.mark.parametrize("labels", [["+", "-"], ["None", "mild"], ["2", "10"], ["01", "02"]])
def test_labels_keep_their_spelling(labels):
    data = read(text(CLEAN.assign(y=labels * (N // 2))), "y")
    assert data.labels.tolist() == labels * (N // 2) and data.unlabelled is None


def test_the_task_is_inferred_and_can_be_overridden():
    stars = text(CLEAN.assign(stars=np.arange(N) % 5 + 1))
    assert read(stars, "stars").n_classes == 5
    assert read(stars, "stars", task="regression").pool.y.tolist() == [1, 2, 3, 4, 5] * (N // 5)
    data = read(text(sep=";", decimal=","), "amount")
    assert data.pool.y.tolist() == CLEAN.amount.dropna().tolist()
    assert data.unlabelled.positions.tolist() == [4, 13, 22, 31]


def labelled(labels, **options):
    return read(pd.DataFrame({"x": np.arange(len(labels)) / 7, "y": labels}), "y", **options)


@pytest.mark.parametrize(
    "cells",
    [
        "K k Q q",
        "AA Aa aa",
        "AABB AaBb aabb",
        "1.1 1.10 1.2 1.3",
        "250 250.0 250.00 038 38",
        "aB3x Ab3X",
        "Co CO",
        "NA ZA",
        "Null Walk",
    ],
)
def test_distinct_cells_stay_apart_in_every_role(cells):
    cells, count = cells.split() * 6, len(cells.split())
    assert labelled(cells).labels.tolist() == cells
    frame = pd.DataFrame({"c": cells, "x": np.arange(len(cells)) / 7, "y": ["a", "b"] * 3 * count})
    assert read(frame, "y", group="c").groups.tolist() == cells
    assert len(np.unique(read(frame, "y", drop="x").pool.X, axis=0)) == count


@pytest.mark.parametrize(
    "spellings",
    [
        ("Yes", "yes", "YES."),
        ("no", "No", "NO"),
        ("1", "1.0"),
        ("McDonald", "MCDONALD"),
        ("a b", "a  b"),
    ],
)
def test_spellings_of_one_label_are_merged_and_listed(spellings):
    labels = [spellings[0]] * 5 + [*spellings] * 2 + ["7"] * 9
    data = labelled(labels)
    assert sorted(data.classes) == sorted([spellings[0], "7"])
    assert f"merged {spellings[0]!r} (7) = {spellings[1]!r} (2)" in notes_of(data)
    assert labelled(labels, merge_spellings=False).labels.tolist() == labels


def test_true_doubt_stops_the_run_until_the_setting_settles_it():
    labels = ["B"] * 30 + ["C"] * 30 + ["b"] * 2
    with pytest.raises(InputError, match=r"'B' \(30\) and 'b' \(2\).*data.merge_spellings"):
        labelled(labels)
    assert [labelled(labels, merge_spellings=merge).n_classes for merge in (True, False)] == [2, 3]


@given(st.dictionaries(st.text("aAbB01. ", max_size=4), st.integers(1, 50)))
def test_no_merge_goes_unlisted(counts):
    usual = merge_spellings(counts, "Folders", None, notes := [], stop=False)
    for spelling, name in usual.items():
        assert usual[name] == name and counts[name] >= counts[spelling]
        assert spelling == name or f"{spelling!r} ({counts[spelling]})" in notes[0]


def test_a_word_taken_for_a_gap_is_named_with_its_setting():
    labels = ["yes", "no", "NA"] * 8
    assert "'NA' (8) for no label (data.missing=[]" in notes_of(labelled(labels))
    assert "'NA' (8) for no source" in notes_of(read(CLEAN[:24].assign(by=labels), group="by"))
    assert labelled(labels, missing=[]).labels.tolist() == labels
    assert labelled(labels, missing=["no"]).classes.tolist() == ["NA", "yes"]


def test_a_frames_types_and_categories_are_believed():
    declared = pd.Categorical(["Yes", "yes", "?", "NA"] * 6)
    frame = pd.DataFrame({"user_id": pd.Categorical(np.arange(24) % 20), "c": declared})
    data = from_inputs(frame.assign(y=declared), "y", None)
    assert data.labels.tolist() == declared.tolist() and data.pool.X.shape == (24, 24)
    for labels in (["NA", "null", "x"] * 8, ["0.5", "1.5", "2.5"] * 8):
        assert from_inputs(frame, labels, None).labels.tolist() == labels


RUN = np.delete(np.arange(100), 7).repeat(5)
COUNTS = np.random.default_rng(0).negative_binomial(3, 0.2, 3000)


@pytest.mark.parametrize(
    ("y", "name", "task"),
    [
        (RUN, None, "classification"),
        (RUN, "class", "classification"),
        (RUN, "visit_count", "regression"),
        (RUN * 10, "y", "regression"),
        (RUN.repeat(np.random.default_rng(0).integers(1, 9, 99).repeat(5)), "y", "classification"),
        (COUNTS, None, "regression"),
        (COUNTS, "y", "regression"),
    ],
)
def test_class_numbers_are_told_from_counts(y, name, task):
    assert infer_task(y, name) == task


@pytest.mark.parametrize("y", [RUN, np.arange(60).repeat(9)])
def test_a_run_of_numbers_that_cannot_tell_asks(y):
    with pytest.raises(InputError, match="class numbers or counts"):
        labelled(y)
    assert labelled(y, task="regression").pool.y.tolist() == y.tolist()


def test_the_task_of_arrays_is_stated(tmp_path):
    X = np.arange(len(RUN))[:, None]
    assert from_inputs(X, RUN, None).notes[0].startswith("Classification of y into 99 classes")
    np.savez(path := tmp_path / "a.npz", X_train=X, y_train=RUN / 2)
    assert load("arrays", path=str(path)).notes[0].startswith("Regression on y, from 0 to 49.5")


@pytest.mark.parametrize(
    ("labels", "positive", "meant"),
    [
        (["0", "1"], 1, "1"),
        (["-1.0", "1.0"], -1, "-1.0"),
        (["No", "Yes"], True, "Yes"),
        (["No", "Yes"], "no", "No"),
        (["FALSE", "TRUE"], False, "FALSE"),
        (["K", "k"], "k", "k"),
    ],
)
def test_the_positive_class_is_found_as_the_user_spells_it(labels, positive, meant):
    data = labelled(labels * 5, positive=positive)
    assert data.classes[data.take(np.arange(4)).positive] == meant


def test_a_positive_that_is_no_single_class_is_refused():
    assert from_inputs(np.eye(4), [3, 5, 3, 5], None, positive="5").positive == 1
    assert labelled(["a", "b"] * 5).positive is None
    for labels, cause in [
        (["a", "b"], "Choose from: a, b"),
        (["1.1", "1.10"], "may be"),
        ([0.5, 1.5, 2.5], "are numbers"),
    ]:
        with pytest.raises(InputError, match=cause):
            labelled(labels * 5, positive=1.1)
