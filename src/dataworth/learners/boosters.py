"""LightGBM and XGBoost by name. Each becomes the library's own scikit-learn estimator."""

import importlib
import io
import re
import warnings
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dataworth.data.dataset import Task
from dataworth.errors import InputError, first_line, unknown
from dataworth.learners.base import Learner, TrainerSetup
from dataworth.learners.estimators import Scikit

if TYPE_CHECKING:
    from dataworth.training.contract import SubsetTrainer

# How the two libraries warn of an option that they then ignore.
IGNORED_OPTION = re.compile(r'(?:Unknown parameter: |Parameters: \{ ")(\w+)')


@dataclass(frozen=True)
class LibraryBooster(Learner):
    """It waits for the task, which settles the library's class."""

    library: str
    prefix: str  # of its classes' names
    options: dict[str, Any]
    ours: dict[str, Any]  # options that make it quiet and repeatable, under the user's
    warns_at: int  # a verbosity
    uses_device = False

    def trainer(self, setup: TrainerSetup) -> "SubsetTrainer":
        return self.for_task("classification" if setup.classes else "regression")[0].trainer(setup)

    def for_task(self, task: Task) -> tuple[Scikit, None]:
        try:
            library = importlib.import_module(self.library)
        except (ImportError, OSError) as error:  # the second for a missing OpenMP runtime
            raise InputError(
                f"learner={self.library} needs its library ({first_line(error)}): "
                f"pip install {self.library}"
            ) from error
        kind = getattr(library, self.prefix + ("Regressor", "Classifier")[task != "regression"])
        options = self.ours | {key: x for key, x in self.options.items() if x is not None}
        self._check_names(kind, options)
        return Scikit(kind(**options)), None

    def _check_names(self, kind: Any, options: dict[str, Any]) -> None:
        """Both take any keyword, and only warn of a misspelt one. A tiny fit shows that."""
        usual = kind().get_params()
        if not (further := options.keys() - usual.keys() - self.ours.keys()):
            return
        trial = kind(**options | {"verbosity": self.warns_at, "n_estimators": 1, "n_jobs": 1})
        with (
            warnings.catch_warnings(record=True, action="always") as caught,
            redirect_stdout(io.StringIO()) as printed,
            suppress(Exception),  # options that need the real data, or that fail there too
        ):
            trial.fit(np.arange(8.0)[:, None], np.arange(8) % 2)
        said = " ".join([printed.getvalue(), *(str(warning.message) for warning in caught)])
        for key in further.intersection(IGNORED_OPTION.findall(said)):
            raise unknown(f"option of learner={self.library}:", key, usual)


def lightgbm(**options: Any) -> LibraryBooster:
    """By default LightGBM times two ways to build histograms, whose sums round differently."""
    repeatable = {"deterministic": True, "force_col_wise": not options.get("force_row_wise")}
    return LibraryBooster("lightgbm", "LGBM", options, {"verbosity": -1, **repeatable}, 0)


def xgboost(**options: Any) -> LibraryBooster:
    ours = {"verbosity": 0, "enable_categorical": True}
    return LibraryBooster("xgboost", "XGB", options, ours, 1)
