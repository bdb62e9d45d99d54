"""A fingerprint changes with an object's parameters and with the user's code, and not otherwise."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from dataworth.problem.fingerprints import of_config
from dataworth.problem.object_digest import of_object


def scaled(x, by=1):
    return x * by


def layer(bias):
    made = torch.nn.Linear(2, 1).requires_grad_(False)
    made.weight.fill_(1), made.bias.fill_(bias)
    return made


MAKERS = {
    "partial": lambda x: partial(scaled, by=x),
    "closure": lambda x: lambda y: x + y,
    "default": lambda x: lambda y=x: y,
    "one line": lambda x: [lambda y: y + 1, lambda y: y + 2][x],
    "long repr": lambda x: LogisticRegression(class_weight={i: x * (i == 400) for i in range(900)}),
    "array": lambda x: FunctionTransformer(kw_args={"by": x * np.eye(1, 5000, 2500)}),
    "step": lambda x: make_pipeline(FunctionTransformer([np.sin, np.cos][x]), LogisticRegression()),
    "weights": layer,
    "lazy": lambda x: torch.nn.LazyLinear(1 + x),
    "method": lambda x: LogisticRegression(C=1 + x).fit,
    "generator": np.random.RandomState,
    "set": lambda x: {"a", "b", x},
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_equal_objects_agree_and_one_parameter_tells_them_apart(make):
    assert of_object(make(0)) == of_object(make(0)) != of_object(make(1))


SCRIPT = """
import functools, re, threading
from dataworth.problem.object_digest import of_object
LIMIT = 1
FITS = 100
@functools.cache
def helper(x):
    return x in {"a", "b", "c"} or LIMIT
class Base:
    @property
    def size(self):
        return [helper(x) + 2 for x in "ab"]
class Mine(Base):
    def __init__(self):
        super().__init__()
        self.me, self.lock, self.pattern = self, threading.Lock(), re.compile("x+")
print(of_object(Mine()))
"""


def test_in_a_script_only_the_definitions_in_use_count():
    def digest(old="", new="", hash_seed="0"):
        command = [sys.executable, "-c", SCRIPT.replace(old, new)]
        return subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": hash_seed})

    assert digest() == digest("FITS = 100", "\nFITS = 200", hash_seed="1")
    edits = [(), ("LIMIT = 1", "LIMIT = 2"), ("+ 2", "+ 3"), ("x+", "y+")]
    assert len({digest(*edit) for edit in edits}) == len(edits)


FILES = {
    "my_steps/__init__.py": "",
    "my_steps/step.py": "from .base import Base\nclass Step(Base): pass\n",
    "my_steps/base.py": (
        "from sklearn.preprocessing import StandardScaler\n"
        "class Base(StandardScaler):\n"
        "    def transform(self, X):\n"
        "        import my_helper\n"
        "        return X * my_helper.SCALE\n"
    ),
    "my_helper.py": "SCALE = 1\n",
    "my_conf/learner/piped.yaml": (
        "_target_: sklearn.pipeline.make_pipeline\n"
        "_args_:\n"
        "  - _target_: my_steps.step.Step\n"
        "  - _target_: sklearn.naive_bayes.GaussianNB\n"
    ),
    "unrelated.py": "",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("my_steps", "my_steps.step", "my_steps.base", "my_helper"):
        sys.modules.pop(name, None)


def test_a_resume_is_refused_after_an_edit_behind_a_pipeline_step(cli, project, no_plots):
    job = ("data.n=6", "data.n_valid=20", "method=loo", "curves=false")
    folder = cli("value", *job, "learner=piped", "--config-dir", "my_conf")
    edits = dict.fromkeys(("my_steps/step.py", "my_steps/base.py", "my_helper.py"), "SCALE = 2\n")
    for name, more in (edits | {"my_conf/learner/piped.yaml": "verbose: true\n"}).items():
        Path(name).write_text(FILES[name] + more)
        with pytest.raises(SystemExit, match="learner's code or parameters changed"):
            cli("value", f"resume={folder}", "budget.fits=500")
        Path(name).write_text(FILES[name])
    Path("unrelated.py").write_text("SCALE = 2\n")
    cli("value", f"resume={folder}", "budget.fits=500")


def test_every_group_with_a_target_of_the_users_has_a_fingerprint(project):
    config = {
        "metric": {"name": "auto", "_target_": "my_steps.base.Base"},
        "method": {"name": "loo", "_target_": "dataworth.valuation.on_games.loo.LeaveOneOut"},
        "seed": 0,
    }
    before = of_config(config)
    Path("my_helper.py").write_text("SCALE = 2\n")
    assert list(before) == ["metric's code"] and of_config(config) != before
