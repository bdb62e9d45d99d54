"""Any column name or path that a person can type stays text."""

import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

import dataworth
from dataworth.cli.overrides import as_typed, decoded, for_hydra, typed

pytestmark = pytest.mark.usefixtures("no_plots")


def values(word, sweep=False):
    """What each job gets, by way of Hydra's parser and OmegaConf."""
    parser = OverridesParser.create()
    parsed = parser.parse_override(for_hydra(word, sweep))
    if parsed.is_sweep_override():
        jobs = [parser.parse_override(f"key={text}") for text in parsed.sweep_string_iterator()]
    else:
        jobs = [parsed]
    config = OmegaConf.create([job.value() for job in jobs])
    return decoded(OmegaConf.to_container(config, resolve=True, throw_on_missing=True))


NAMES = ["cost ${seed}", "a${", "Revenue, net", "[kg]", "max(a,b)", "1.10", "007", "1e5", "True"]
NAMES += ["???", "it's", '5" disk', "'tis", "a=b", " a ", ".\\photos\\", "\\\\host\\a", "%%61"]


@pytest.mark.parametrize("sweep", [False, True])
@pytest.mark.parametrize("key", ["data.target", "data.path"])
def test_names_and_paths_are_text(key, sweep):
    assert [values(f"{key}={name}", sweep) for name in NAMES] == [[name] for name in NAMES]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("data.target=-1", [-1]),
        ("data.target='-1'", ["-1"]),
        ("data.id=null", [None]),
        ("data.path='.\\photos\\'", [".\\photos\\"]),
        ("data.path=é.csv,b.csv", ["é.csv", "b.csv"]),
        ("data.target=choice(a,b)", ["a", "b"]),
        ("data.drop=[Größe,x]", [["Größe", "x"]]),
        ("data.drop=[Größe,x],[é],[]", [["Größe", "x"], ["é"], []]),
        (
            "data.drop=[it's, 'a, b',w [kg],f(a,b),:(,3]",
            [["it's", "a, b", "w [kg]", "f(a,b)", ":(", 3]],
        ),
        ("data.kinds={Straße:category,a:b:text}", [{"Straße": "category", "a:b": "text"}]),
        ("data.kinds={'a, b':date, ${x}: number}", [{"a, b": "date", "${x}": "number"}]),
        ("+learner.weights={é:0.5,1:[${a},true]}", [{"é": 0.5, 1: ["${a}", True]}]),
        ("learner.C=1e-3,2", [0.001, 2]),
        ("seed=range(2)", [0, 1]),
    ],
)
def test_lists_mappings_and_sweeps_keep_their_shape(word, expected):
    assert values(word, sweep=True) == expected


TEXT = st.lists(st.sampled_from([*"aß1 ,:='\"\\[]{}()?%~#", "${", "null"]), max_size=6).map("".join)


@settings(max_examples=150)
@given(TEXT, TEXT)
def test_any_text_can_be_typed_and_is_given_back(first, second):
    cases = {"target": first, "path": first, "drop": [first, second], "kinds": {first: "text"}}
    for key, value in cases.items():
        word = typed(f"data.{key}", value)
        assert values(word) == [value] and as_typed(for_hydra(word)) == word


def test_awkward_names_survive_a_sweep_the_pages_command_and_a_resume(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(3, size=(20, 4)), columns=["Größe", "x", "Straße", "b"])
    table["cost ${seed}, net"] = ["no", "yes"] * 10
    table.to_csv(path := "my ${data}, é\\", index=False)
    expected = {
        "path": path,
        "target": "cost ${seed}, net",
        "drop": ["Größe", "x"],
        "kinds": {"Straße": "category"},
    }
    words = [f"data.path={path}", "data.target=cost ${seed}, net", "data.drop=[Größe,x]"]
    words += ["data.kinds={Straße:category}", "method=loo", "curves=false"]
    sweep = cli("value", "-m", "data=table", *words)
    assert len(pd.read_csv(sweep / "sweep.csv")) == 1
    page = (sweep / "0/report.html").read_text(encoding="utf-8")
    command = shlex.split(html.unescape(re.search(r'id="command">(.*?)</pre>', page)[1]))
    again = cli("value", *command[2:]).rename("a ${b}, c")
    cli("value", f"resume={again}", "budget.fits=5000")
    truth = dataworth.value(dataworth.dataset("table", **expected), method="loo").values
    for folder in (sweep / "0", again):
        config = json.loads((folder / "summary.json").read_text(encoding="utf-8"))["config"]
        assert expected.items() <= config["data"].items()
        np.testing.assert_allclose(dataworth.load(folder).values, truth, atol=1e-12)
    assert config["budget"]["fits"] == 5000


def test_hydras_own_keys_are_still_expanded(cli):
    cli("value", "data.n=4", "method=loo", "seed=7", "hydra.run.dir=é/${now:%Y}_${seed}")
    assert re.fullmatch(r"\d{4}_7", next(Path("é").iterdir()).name)
