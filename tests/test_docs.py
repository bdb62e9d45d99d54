"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil

import pytest
from conftest import ROOT

pytestmark = pytest.mark.usefixtures("no_plots", "own_files")

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page.name: page.read_text().replace("\\\n", " ") for page in PAGES}
# Commands on lines of their own. Those of the experiments are run by test_every_choice.py.
COMMAND = re.compile(r"^ *python +(value|clean|select|diagnose|explain|train)\.py +(.*)$", re.M)
ELSEWHERE = re.compile("cluster=|launcher=")  # test_sweeps.py runs these, so here they only compose


@pytest.fixture
def _models_of_the_page(name, request):
    if "learner=hf learner.model=distilbert" in TEXTS[name]:
        request.getfixturevalue("own_language_models")


@pytest.mark.usefixtures("_models_of_the_page")
@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if "```python" in text])
def test_python_examples_run(name, blobs, monkeypatch):
    monkeypatch.setattr("dataworth.budget.LITTLE_WORK", 0.01)
    monkeypatch.setattr("dataworth.budget.MAX_SEARCH_WORK", 0.03)
    (X, y, (Xv, yv)), (X_new, y_new, _) = blobs(), blobs(seed=1)
    given = {"X": X, "y": y, "Xv": Xv, "yv": yv, "X_new": X_new, "y_new": y_new}
    blocks = re.findall(r"```python\n(.*?)```", TEXTS[name], re.S)
    scope = given | {"__name__": "example"}
    exec("\n".join(["import dataworth", *blocks]), scope)
    assert any(type(x).__module__.startswith("dataworth.") for x in scope.values())


@pytest.mark.usefixtures("_models_of_the_page")
@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if COMMAND.search(text)])
def test_commands_run(name, cli, capsys):
    """As written, on fewer rows and fits. outputs/RUN is made when one needs it."""
    for command, line in COMMAND.findall(TEXTS[name]):
        words = shlex.split(line, comments=True)
        if ELSEWHERE.search(line):
            cli(command, *(w for w in words if w != "-m" and "," not in w), "--cfg", "all")
            assert "learner:" in capsys.readouterr().out
            continue
        if "outputs/RUN" in line:
            source = "select" if command == "train" else command
            shutil.rmtree("outputs/RUN", ignore_errors=True)
            shutil.copytree(
                cli(source, *smaller(source, "k=" * (source == "select"))), "outputs/RUN"
            )
        words = [w for w in words if not w.startswith(("budget.fits=", "seed=0,"))]
        cli(command, *words, *([] if "resume=" in line else smaller(command, line)))
        assert "Files:" in capsys.readouterr().out


def smaller(command, line):
    words = (
        []
        if re.search(r"data\.path|data\.module|game=", line)
        else ["data.n=12", "data.n_valid=30"]
    )
    words += ["data.n_test=30"] * bool(words) + ["k=4"] * ("game=" not in line and "k=" in line)
    if "learner=cnn" in line or "learner=forest" in line or "my_models" in line:
        words += ["learner.n_estimators=2" if "forest" in line else "learner.epochs=1"]
    if "my_models.Classifier" in line:
        return [*words, "data.n=4", "method=loo", "curves=false"]
    if command in ("clean", "explain", "train"):
        return words
    if command == "value" and "learner=lightgbm" in line:
        return [*words, "budget.fits=40", "fidelity=false"]
    return [*words, "budget.fits=1000" if command == "diagnose" else "budget.fits=450"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
