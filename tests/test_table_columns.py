"""What each column is taken for, and the features that it gets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_tables import (
    CLEAN,
    N,
    column_of,
    customers,
    european,
    notes_of,
    read,
    respelt,
    text,
)
from sklearn.linear_model import LogisticRegression

from dataworth import InputError
from dataworth.data.holdout import refitted
from dataworth.data.readers.tables.dates import days
from dataworth.data.readers.tables.kinds import kind_of
from dataworth.data.readers.tables.numbers import NumberFormat


def test_says_how_each_column_is_used():
    assert read(text(CLEAN.assign(same=1))).notes == [
        "Classification of 'Résilié' into 2 classes: 'no', 'yes'.",
        "Numbers: amount, visits.",
        "Categories: city.",
        "Dates: joined.",
        "Text: comment.",
        "Not used, as identifiers: customer.",
        "Not used, as empty or constant: same.",
    ]


def test_features_are_scaled_and_one_hot():
    frame = CLEAN[["city", "amount", "Résilié"]]
    amount = ((frame.amount - frame.amount.mean()) / frame.amount.std(ddof=0)).fillna(0)
    truth = np.column_stack([pd.get_dummies(frame.city), amount, frame.amount.isna()])
    np.testing.assert_allclose(read(text(frame)).pool.X, truth.astype(float), atol=1e-6)


def test_encoders_see_neither_labels_nor_held_out_rows():
    alone = read(text())
    shuffled = CLEAN.assign(Résilié=CLEAN["Résilié"].to_numpy()[::-1])
    held = read(text(shuffled), valid=text(customers(seed=1)), test=text(CLEAN[5:9].iloc[:, ::-1]))
    np.testing.assert_array_equal(held.pool.X, alone.pool.X)
    np.testing.assert_allclose(held.test.X, alone.pool.X[5:9], atol=1e-6)


def test_text_features_carry_the_words():
    rng = np.random.default_rng(0)
    said = [[*rng.choice(list("abcdefghij"), 4), ("awful", "lovely")[i % 2]] for i in range(120)]
    frame = pd.DataFrame({"review": map(" ".join, said), "y": np.arange(120) % 2})
    data = read(text(frame[:80]), "y", test=text(frame[80:]))
    assert LogisticRegression().fit(data.pool.X, data.pool.y).score(data.test.X, data.test.y) == 1


def test_a_few_bad_cells_are_gaps():
    dirty = respelt(visits=str)
    dirty.loc[[3, 8], "visits"] = ["about 12", "#DIV/0!"]
    gaps, data = CLEAN.assign(visits=CLEAN.visits.drop([3, 8])), read(text(dirty))
    np.testing.assert_allclose(data.pool.X, read(text(gaps)).pool.X)
    assert "'about 12' in row 3" in data.notes[-1]


def test_groups_and_dropped_columns_are_no_features():
    cased = CLEAN.assign(city=[CLEAN.city[0].upper(), "", *CLEAN.city[2:]])
    data = read(text(cased), group="city", drop=["joined", "comment"], kinds={"amount": "number"})
    assert data.groups.tolist() == [CLEAN.city[0], "(none)", *CLEAN.city[2:]]
    assert data.pool.X.shape == (N, 3)


def test_stored_embeddings_are_used_as_given():
    vectors = np.random.default_rng(0).normal(size=(N, 3))
    frame = pd.DataFrame({"embedding": list(vectors), "y": np.arange(N) % 2})
    np.testing.assert_allclose(read(frame.to_parquet(), "y").pool.X, vectors, rtol=1e-6)


def test_held_out_rows_follow_the_pools_habits():
    spelt, first = respelt(visits=european), CLEAN[CLEAN.joined.dt.day <= 12].index[:3]
    few = spelt.loc[first].assign(amount=np.nan)
    options = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y"}
    data = read(text(spelt, **options), test=text(few, **options), drop="amount")
    np.testing.assert_allclose(data.test.X, data.pool.X[first], atol=1e-6)


def test_unique_words_are_text_if_there_is_nothing_else():
    frame = pd.DataFrame({"url": [f"site{i}.example/{i % 2}" for i in range(N)], "y": [0, 1] * 20})
    assert "Text: url." in read(text(frame), "y").notes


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
        ("lap", ["45:10", "52:33"] * 20, "number"),
        ("lifetime_value", [20_000 + i**2 for i in range(N)], "number"),
        ("candidate_votes", [20_000 + i**2 for i in range(N)], "number"),
        ("response_time", [20_000 + i**2 for i in range(N)], "number"),
        ("sales_to_date", [20_000 + i**2 for i in range(N)], "number"),
        ("OrderDate", [45_000 + i**2 for i in range(N)], "date"),
        ("event_time", [1_700_000_000 + i**4 for i in range(N)], "date"),
        ("Reynolds number", [3000 + i**3 for i in range(N)], "number"),
        ("invoice no", range(1001, 1001 + N), "identifier"),
        ("patient_nbr", [3000 + (i % 30) ** 3 for i in range(N)], "identifier"),
        ("revenue", [410_000_000 + i**5 for i in range(N)], "number"),
        ("release", ["1.1", "1.10", "1.2", "1.3"] * 10, "category"),
        ("paid", range(100, 100 + 7 * N, 7), "number"),
        ("year", range(1980, 1980 + N), "number"),
        ("dose", ["<0.1", "not done"] * 5 + [i / 7 for i in range(30)], "number"),
        ("opens", ["08:30", "9:15 PM"] * 20, "date"),
        ("version", ["1.2.3", "1.4.0"] * 20, "category"),
        ("评论", [f"这家店的服务很好{i}" for i in range(N)], "text"),
    ],
)
def test_kinds_of_column(name, cells, kind):
    assert kind_of(column_of(cells, name)) == kind


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_any_amounts_are_read_back(cents, signs):
    written = [f"{c / 100:,.2f}".translate(str.maketrans(",.", signs)) for c in cents]
    column = column_of(written, file_decimal=None)
    np.testing.assert_allclose(
        NumberFormat.fit(column).read(column)[column.codes], np.array(cents) / 100
    )


@given(
    st.lists(st.integers(0, 25_000), min_size=1),
    st.sampled_from(["%Y/%m/%d", "%d-%m-%Y", "%m/%d/%Y", "%d %B %Y", "%a, %d %b %Y", "%d-%b-%Y"]),
)
def test_any_dates_are_read_back(counts, pattern):
    counts = [*counts, 20]  # the 21st shows which number is the day
    column = column_of(pd.to_datetime(counts, unit="D").strftime(pattern))
    assert days(column, None)[column.codes].tolist() == counts


def features(cells, test=None, **options):
    """The features that one column gets, and the notes."""
    frames = [
        pd.DataFrame({"x": c, "y": np.resize(["a", "b"], len(c))}) for c in (cells, test or [])
    ]
    data = read(frames[0], "y", test=frames[1] if test else None, **options)
    return (data.test if test else data.pool).X, notes_of(data)


@pytest.mark.parametrize("options", [{}, {"decimal": "point"}])
def test_one_typo_does_not_change_the_decimal_sign(options):
    amounts = [950, 1234, 2500, 700, 3100] * 8
    X, notes = features([*map("{:,}".format, amounts), "1,23"], **options)
    np.testing.assert_allclose(X, features([*amounts, None])[0], atol=1e-6)
    assert "'1,23' in row 40" in notes


def test_a_setting_wins_over_the_cells():
    days_of = [f"{d:02d}/{d % 3 + 1:02d}/2024" for d in range(1, 13)]
    X, notes = features([*days_of, "01/31/2024"], day_first=True)
    plain = [*pd.to_datetime(days_of, dayfirst=True).strftime("%Y-%m-%d"), None]
    np.testing.assert_allclose(X, features(plain)[0], atol=1e-6)
    assert "'01/31/2024' in row 12" in notes
    column = column_of(["1,5", "2,5", "3,5", "1,234"], decimal="point")
    np.testing.assert_array_equal(NumberFormat.fit(column).read(column), [*[np.nan] * 3, 1234])


@pytest.mark.parametrize(
    ("pool", "odd"),
    [
        (["1,234", "900", "2,500.5"], "1,23"),
        (["01/02/2024", "31/01/2024", "20/03/2024"], "01/31/2024"),
    ],
)
def test_an_odd_cell_does_not_change_how_held_out_rows_are_read(pool, odd):
    X, notes = features(pool * 4, test=[pool[0], odd])
    np.testing.assert_array_equal(X[0], features(pool * 4)[0][0])
    assert repr(odd) in notes


@pytest.mark.parametrize(
    ("cells", "truth"),
    [
        (["5%", "40%", "0.9"], [5, 40, 90]),
        (["5%", "40%", "45"], [5, 40, 45]),
        (["8:22", "24:26", "59:01", "1:00:03"], [502, 1466, 3541, 3603]),
        (["$5", "USD 7", "9", "(US$1,200.50)"], [5, 7, 9, -1200.5]),
        (["5 kg"] * 8 + ["300 g"], [5, np.nan]),
    ],
)
def test_units_and_durations(cells, truth):
    column = column_of(cells)
    np.testing.assert_allclose(NumberFormat.fit(column).read(column), truth)


def test_mixed_currencies_name_their_column():
    with pytest.raises(InputError, match="'x' mixes currencies"):
        features([f"{'$¥€'[i % 3]}{100 + i}" for i in range(N)])
    with pytest.raises(InputError, match="'x' holds numbers that differ in unit"):
        features([f"{100 + i} {('SEK', 'NOK')[i % 2]}" for i in range(N)])
    assert "'¥5' in row 40" in features([*(f"${i % 9}" for i in range(N)), "¥5"])[1]


@pytest.mark.parametrize(
    ("cell", "date"),
    [
        *((cell, "1945-01-13") for cell in ("13-Jan-45", "13/01/45", "Jan 13, 45", "13JAN45")),
        ("13-Jan-39", "2039-01-13"),
        ("1er août 2023", "2023-08-01"),
        ("24-Mär-2023", "2023-03-24"),
        ("08-mei-2023", "2023-05-08"),
        ("3 de enero de 2020", "2020-01-03"),
        ("Mon, 2 Sept 2024 9:15 PM", "2024-09-02 21:15"),
    ],
)
def test_dates_in_any_language_share_one_century_rule(cell, date):
    truth = pd.Timestamp(date).timestamp() / 86_400
    assert days(column_of([cell]), None)[0] == pytest.approx(truth, abs=1e-6)


@pytest.mark.parametrize("wild", [999_999_999, -9999])
def test_a_placeholder_is_a_named_gap(wild):
    ages = np.random.default_rng(0).integers(20, 70, N).tolist()
    X, notes = features([wild, *ages])
    np.testing.assert_array_equal(X, features([None, *ages])[0])
    assert f"'{wild}' in row 0" in notes
    assert features([wild, *ages], missing=[])[0].shape[1] == 1
    data = read(pd.DataFrame({"x": [1, *ages], "y": [wild, *np.divide(ages, 3)]}), "y")
    assert data.unlabelled.ids.tolist() == [0] and str(wild) in notes_of(data)


def test_a_long_tail_is_no_placeholder():
    assert features(np.random.default_rng(0).lognormal(0, 2, 2000).tolist())[0].shape[1] == 1
    assert features([0] * N + [3, 255])[0].shape[1] == 1


def test_words_are_not_cut_at_vowel_signs():
    # The two telling words have the same letters and signs, in another order.
    rng, words = np.random.default_rng(0), ["पानी", "घर", "नदी", "सूरज", "बादल", "पेड़"]
    texts = [" ".join([*rng.choice(words, 4), ("किमा", "कामि")[i % 2]]) for i in range(120)]
    X, y = features(texts)[0], np.arange(120) % 2
    assert LogisticRegression().fit(X[:80], y[:80]).score(X[80:], y[80:]) == 1


def test_a_missing_vector_is_a_gap():
    frame = pd.DataFrame({"v": [None, [1, 2], [3, 6], [2, 1]], "y": list("abab")})
    X = read(frame.to_json(orient="records", lines=True), "y").pool.X
    assert X.tolist() == [[2, 3, 1], [1, 2, 0], [3, 6, 0], [2, 1, 0]]


@pytest.mark.parametrize("spoilt", [{}, {"flip": 0.2, "duplicate": 0.2}])
def test_a_refitted_encoder_has_seen_only_its_rows(spoilt):
    valid, rows = customers(seed=1), np.arange(0, 30, 2)
    valid.loc[3, "Résilié"] = None
    data = read(CLEAN, valid=valid, **spoilt).take(np.arange(N)[::-1])
    again = refitted(data, rows)
    kinds = {"comment": "text", "amount": "number"}
    alone = read(data.cells.iloc[rows], valid=valid, test=data.cells, kinds=kinds, drop="customer")
    np.testing.assert_allclose(again.pool.X, alone.test.X, atol=1e-5)
    np.testing.assert_allclose(again.valid.X, alone.valid.X, atol=1e-5)
    assert again.pool.y.tolist() == data.pool.y.tolist()
