"""A small clean table, ways to save it, and a way to read what was saved."""

import io
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from dataworth.data.load import load
from dataworth.data.readers.tables.column import Column
from dataworth.data.readers.tables.options import Options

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


def read(content, target="Résilié", valid=None, test=None, **options):
    """Loads a text, bytes or a frame from a file, as `data=table` does."""
    with tempfile.TemporaryDirectory() as folder:
        for setting, given in {"path": content, "valid_path": valid, "test_path": test}.items():
            if given is not None:
                given = text(given) if isinstance(given, pd.DataFrame) else given
                path = Path(folder, f"my données {setting}.csv")
                path.write_bytes(given if isinstance(given, bytes) else given.encode())
                options[setting] = str(path)
        return load("table", target=target, **options)


def column_of(cells, name="x", **options):
    return Column(name, pd.Series(list(map(str, cells))), Options(**options))


def notes_of(data):
    return " ".join(data.notes)
