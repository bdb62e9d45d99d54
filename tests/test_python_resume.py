"""`resume=` and `cluster=` in Python."""

import numpy as np
import pytest
from test_sweeps import LOOPBACK

import dataworth
from dataworth import InputError
from dataworth.training.retraining import Retraining

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture
def trained(monkeypatch):
    """Counts the subsets that are really trained, and presses Ctrl-C once `stop` of them are."""
    state, stream = {"fits": 0, "stop": np.inf}, Retraining.stream

    def counted(self, subsets, pieces):
        if state["fits"] >= state["stop"]:
            raise KeyboardInterrupt
        for utilities in stream(self, subsets, pieces):
            state["fits"] += len(utilities)
            yield utilities

    monkeypatch.setattr(Retraining, "stream", counted)
    return state


def test_an_interrupted_call_goes_on_to_the_same_values(blobs, trained, tmp_path):
    X, y, valid = blobs()
    keywords = {"valid": valid, "method": "shapley", "fits": 6000}
    whole = dataworth.value(X, y, **keywords)
    needed = trained["fits"]
    trained.update(fits=0, stop=needed // 3)
    assert dataworth.value(X, y, resume=tmp_path / "run", **keywords).status == "partial"
    trained["stop"] = np.inf
    resumed = dataworth.value(X, y, resume=tmp_path / "run", **keywords)
    np.testing.assert_array_equal(resumed.values, whole.values)
    assert trained["fits"] == needed
    again = dataworth.value(X, y, resume=tmp_path / "run", **keywords)
    np.testing.assert_allclose(again.values, whole.values)
    assert trained["fits"] == needed


@pytest.mark.parametrize("change", [{"metric": "log_loss"}, {"method": "banzhaf"}, {"seed": 1}])
def test_another_job_is_refused_and_the_folder_stays(blobs, tmp_path, change):
    X, y, valid = blobs()
    keywords = {"valid": valid, "method": "shapley", "fits": 500, "resume": tmp_path / "run"}
    first = dataworth.value(X, y, **keywords)
    with pytest.raises(InputError, match=next(iter(change))):
        dataworth.value(X, y, **keywords | change)
    np.testing.assert_allclose(dataworth.load(tmp_path / "run").values, first.values)


def test_selections_and_diagnoses_resume_too(blobs, trained, tmp_path):
    X, y, valid = blobs()
    for job in (dataworth.select, dataworth.diagnose):
        keywords = {"valid": valid, "k": 5, "fits": 2000, "resume": tmp_path / job.__name__}
        first, spent = job(X, y, **keywords), trained["fits"]
        assert job(X, y, **keywords).finding() == first.finding() and trained["fits"] == spent > 0


def test_a_cluster_changes_no_value(blobs):
    distributed = pytest.importorskip("distributed")
    X, y, _ = blobs(12)
    with distributed.Client(n_workers=2, processes=False, protocol="tcp://", **LOOPBACK) as client:
        with distributed.get_task_stream() as tasks:
            shared = dataworth.value(X, y, method="loo", cluster=client)
        assert tasks.data
    np.testing.assert_allclose(shared.values, dataworth.value(X, y, method="loo").values, atol=1e-6)
    with pytest.raises(InputError, match="not a cluster"):
        dataworth.value(X, y, cluster=3)
