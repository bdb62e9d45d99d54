"""Input past a limit is refused, with the limit named."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sample_tables import (
    CLEAN,
    N,
    read,
    respelt,
    text,
    workbook,
)

from dataworth import InputError
from dataworth.data.given import dataset_from_inputs as from_inputs
from dataworth.data.readers.tables import limits

FORMS = {
    "csv": text,
    "gzip": lambda: gzip.compress(text().encode()),
    "parquet": CLEAN.to_parquet,
    "json": lambda: CLEAN.to_json(orient="records", date_format="iso"),
    "workbook": lambda: workbook(data=CLEAN),
}


@pytest.mark.parametrize("limit", ["ROWS", "COLUMNS", "CELLS", "BYTES"])
@pytest.mark.parametrize("form", FORMS)
def test_past_a_limit_it_refuses(monkeypatch, limit, form):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="limit"):
        read(FORMS[form]())


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_too_many_rows_are_refused_before_they_are_parsed(monkeypatch, form):
    frame = pd.DataFrame({"x": 1, "y": ["a", "b"] * 500})
    content = frame.to_parquet() if form == "parquet" else text(frame)
    monkeypatch.setattr(limits, "ROWS", 500)
    monkeypatch.delattr("dataworth.data.readers.tables.delimited.split")
    with pytest.raises(InputError, match="limit of 500 rows"):
        read(content, "y")


def test_line_ends_inside_cells_are_no_rows(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", N)
    assert len(read(respelt(comment=lambda words: words + "\nand" * 9)).pool) == N


def test_a_file_that_unpacks_to_far_more_than_its_size(monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 10**5)
    with pytest.raises(InputError, match="200 times its size"):
        read(gzip.compress(b"x,y\n" + b"0" * 10**6), "y")


@pytest.mark.parametrize("rows", [20_000, 30_000])
def test_records_with_ever_new_keys(rows):
    with pytest.raises(InputError, match="limit"):
        read("".join(f'{{"k{i}": 1, "y": {i % 2}}}\n' for i in range(rows)), "y")


@pytest.mark.parametrize("far", ["XFD1048576", "BZ1000000"])
def test_a_far_cell_in_a_workbook(far):
    book = openpyxl.load_workbook(io.BytesIO(workbook(data=CLEAN)))
    book.active[far] = "note"
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match=f"reaches to {far}, .* past the limit"):
        read(file.getvalue())


def test_arrays_with_too_many_classes():
    with pytest.raises(InputError, match="limit is 1,000"):
        from_inputs(np.ones((6000, 1)), np.arange(6000) % 1200, None)
