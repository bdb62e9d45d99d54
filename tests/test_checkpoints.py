"""Values, explanations and wrong labels from trained weights."""

import argparse
import json

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf
from pytorch_lightning import LightningModule
from safetensors.torch import save_file
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from torch import nn

import dataworth
from dataworth.errors import FitError, InputError
from dataworth.training.effects import checkpoint
from dataworth.training.networks.lightning import LightningTrainer
from dataworth.training.networks.stacked import StackedTrainer
from dataworth.valuation.on_data.influence import CHECKPOINT_DAMPING


@pytest.fixture
def no_training(monkeypatch):
    for trainer in (LightningTrainer, StackedTrainer):
        monkeypatch.setattr(trainer, "fit", lambda *_: pytest.fail("It trained."))


def cnn():
    return nn.Sequential(
        *(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 10)),
    )


@pytest.fixture(scope="module")
def digits():
    """600 rows with a tenth flipped, clean ones, and weights after a short and a long training."""
    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    order, flipped = rng.permutation(len(y)), np.arange(600) % 10 == 0
    X, y = (X[order] / 8 - 0.6).astype(np.float32).reshape(-1, 1, 8, 8), y[order]
    y[:600] = (y[:600] + flipped * rng.integers(1, 10, 600)) % 10
    torch.manual_seed(0)
    model, states = cnn(), []
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for steps in (50, 250):
        for _ in range(steps):
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(model(torch.tensor(X[:600])), torch.tensor(y[:600]))
            loss.backward(), optimiser.step()
        states.append({name: tensor.clone() for name, tensor in model.state_dict().items()})
    assert loss < 0.02  # it knows the wrong labels by heart
    return X[:600], y[:600], (X[600:900], y[600:900]), flipped, states


def ridge_problem(damping, n=60):
    """The rows, their ridge model, and its (queries, n) leave-one-out effects."""
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(n + 20, 5)), rng.normal(size=n + 20)
    (X, Z), (y, z) = np.split(X, [n]), np.split(X @ rng.normal(size=5) + noise, [n])
    ridge = Ridge(damping * np.square(X).sum(1).mean(), fit_intercept=False)
    without = [ridge.fit(np.delete(X, i, 0), np.delete(y, i)).predict(Z) for i in range(n)]
    model = nn.Linear(5, 1, bias=False)
    model.weight.data = torch.tensor(ridge.fit(X, y).coef_[None]).float()
    return X, y, Z, z, model, ridge.predict(Z)[:, None] - np.transpose(without)


def test_on_a_ridge_model_scores_and_values_are_those_of_real_refits(no_training):
    X, y, Z, z, model, effects = ridge_problem(1.0)
    result = dataworth.explain(X, y, queries=(Z, z), learner=model, checkpoint=True)
    np.testing.assert_allclose(result.scores / 2**0.5, effects, atol=1e-5)
    assert result.fits == result.other_fits == 0 and not result.check
    assert "not checked by retraining" in result.finding()

    X, y, Z, z, model, effects = ridge_problem(CHECKPOINT_DAMPING)
    slopes = 2 * (z - Z @ model.weight.detach().numpy()[0]) / len(z)
    result = dataworth.value(X, y, valid=(Z, z), learner=model, checkpoint=True, metric="mse")
    expected = slopes @ effects * (1 + CHECKPOINT_DAMPING) ** 0.5
    np.testing.assert_allclose(result.values, expected, atol=1e-5)


def test_rows_beyond_the_anchors_are_scored_nearly_as_well(monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_ANCHORS", 100)
    monkeypatch.setattr(checkpoint, "BLOCK", 64)
    X, y, Z, z, model, effects = ridge_problem(1.0, 300)
    scores = dataworth.explain(X, y, queries=(Z, z), learner=model, checkpoint=True).scores
    assert np.linalg.norm(scores / 2**0.5 - effects) < 0.35 * np.linalg.norm(effects)


def test_the_default_value_trains_nothing_says_so_and_claims_no_error(digits, no_training):
    X, y, valid, flipped, states = digits
    result = dataworth.value(X, y, valid=valid, test=valid, learner=cnn, checkpoint=states[0])
    assert "nothing was checked by retraining" in result.finding()
    assert result.fits == 0 and result.fidelity is None and np.isnan(result.stderr).all()
    assert roc_auc_score(flipped, -result.values) > 0.85


def test_several_checkpoints_average_and_a_row_of_no_weight_scores_zero(digits):
    X, y, (Xv, yv), _, states = digits
    options = {"queries": (Xv[:3], yv[:3]), "learner": cnn, "weights": np.arange(100) % 7}
    *each, both = (
        dataworth.explain(X[:100], y[:100], checkpoint=given, **options).scores
        for given in (*states, states)
    )
    np.testing.assert_allclose(both, np.mean(each, 0))
    assert not both[:, ::7].any() and both[:, 1::7].all()


@pytest.mark.parametrize("by_heart", [False, True])
def test_wrong_labels_are_found_and_counted_even_if_learnt(by_heart, digits, no_training):
    X, y, _, flipped, states = digits
    result = dataworth.value(X, y, learner=cnn, checkpoint=states[by_heart])
    assert result.method == "mislabel" and "nothing was checked by retraining" in result.finding()
    assert roc_auc_score(flipped, -result.values) > 0.97
    facts = result.facts  # by its own predictions, the long training would count none
    assert facts["wrong_low"] <= 60 <= facts["wrong_high"] and 30 < facts["expected_wrong"] < 75


class Bigram(nn.Module):
    """A language model, whose rows have no label."""

    def __init__(self):
        super().__init__()
        self.tokens, self.head = nn.Embedding(12, 8), nn.Linear(8, 12)

    def row_losses(self, batch):
        logits = self.head(self.tokens(batch["ids"][:, :-1]))
        return nn.functional.cross_entropy(logits.mT, batch["ids"][:, 1:], reduction="none").mean(1)


def test_rows_with_no_label_are_valued_for_a_model_that_has_not_seen_them(no_training):
    """Even rows count upwards, as the validation rows do, and odd rows downwards."""
    starts = np.random.default_rng(0).integers(12, size=60)
    rows = [{"ids": (int(x) + torch.arange(7) * (-1) ** i) % 12} for i, x in enumerate(starts)]

    class Rows(torch.utils.data.Dataset):
        def __init__(self, items):
            self.items = items

        def __len__(self):
            return len(self.items)

        def __getitem__(self, index):
            return self.items[index]

    torch.manual_seed(0)
    options = {"valid": Rows(rows[40::2]), "learner": Bigram(), "checkpoint": True}
    values = dataworth.value(Rows(rows[:40]), **options).values
    assert values[::2].min() > max(values[1::2].max(), 0)


class Wrapped(LightningModule):
    def __init__(self, scale, settings=None):
        super().__init__()
        self.scale, self.net = scale, cnn()

    def forward(self, x):
        return self.scale * self.net(x)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def touch(path):
    path.touch()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return touch, (self.path,)


def test_every_kind_of_file_gives_the_same_model_and_runs_no_code(digits, tmp_path):
    X, y, (Xv, yv), _, (state, _) = digits

    def scores(learner, given):
        options = {"queries": (Xv[:2], yv[:2]), "learner": learner, "checkpoint": given}
        return dataworth.explain(X[:60], y[:60], **options).scores

    def prefixed(prefix):
        return {prefix + name: tensor for name, tensor in state.items()}

    settings = [OmegaConf.create({"a": [1]}), argparse.Namespace(b=2), Trap(tmp_path / "ran")]
    saved = {"scale": 1, "settings": settings}
    torch.save({"state_dict": prefixed("net."), "hyper_parameters": saved}, tmp_path / "a.ckpt")
    torch.save({"epoch": 3, "model": prefixed("module._orig_mod.")}, tmp_path / "b.pt")
    save_file(state, tmp_path / "c.safetensors")
    expected = scores(cnn, state)
    for name in ("a.ckpt", "b.pt", "c.safetensors"):
        for learner in (cnn, Wrapped(1)):
            np.testing.assert_array_equal(scores(learner, tmp_path / name), expected)
    np.testing.assert_array_equal(scores(Wrapped, str(tmp_path / "a.ckpt")), expected)
    assert not (tmp_path / "ran").exists()


def test_what_does_not_fit_is_refused_in_one_line(digits, tmp_path):
    X, y, valid, _, (state, _) = digits
    (tmp_path / "text.pt").write_text("weights")
    torch.save(cnn(), tmp_path / "whole.pt")
    fewer = {name: tensor for name, tensor in state.items() if name != "0.bias"}
    for options, words in [
        ({"checkpoint": fewer}, "lacks 0.bias"),
        ({"checkpoint": state | {"9.bias": state["0.bias"]}}, "has 9.bias besides"),
        ({"checkpoint": state | {"7.bias": state["0.bias"]}}, r"shape \(8,\), not \(10,\)"),
        ({"checkpoint": tmp_path / "absent.pt"}, "is no file"),
        ({"checkpoint": tmp_path / "text.pt"}, "cannot be read"),
        ({"checkpoint": tmp_path / "whole.pt"}, r"model.state_dict\(\)"),
        ({"checkpoint": []}, "or empty"),
        ({"checkpoint": True, "learner": Ridge()}, "is for a torch module"),
        ({"checkpoint": state, "valid": None, "method": "influence"}, "needs validation rows"),
    ]:
        with pytest.raises(InputError, match=words) as refusal:
            dataworth.value(X, y, **{"learner": cnn, "valid": valid} | options)
        assert "\n" not in str(refusal.value)
    with pytest.raises(InputError, match="check=2 retrains"):
        dataworth.explain(X, y, learner=cnn, checkpoint=state, check=2)
    broken = state | {"7.bias": state["7.bias"] * np.nan}
    for method in ("influence", "mislabel"):
        with pytest.raises(FitError, match="not finite"):
            dataworth.value(X, y, valid=valid, learner=cnn, checkpoint=broken, method=method)


def test_whatever_retrains_starts_from_the_checkpoint(digits):
    X, y, (Xv, yv), _, (state, _) = digits
    model = cnn()
    model.load_state_dict(state)
    right = (model(torch.tensor(Xv)).argmax(1).numpy() == yv).mean()
    learner = {"name": "module", "model": cnn, "checkpoint": state, "lr": 1e-6, "epochs": 1}
    game = dataworth.game(X[:40], y[:40], valid=(Xv, yv), learner=learner)
    np.testing.assert_allclose(game([[], [0, 1, 2]]), right, atol=0.005)


def test_the_commands_read_the_file_that_train_wrote(cli, no_plots):
    setup = ["data=digits", "data.n=60", "data.n_valid=40", "data.n_test=40", "learner=cnn"]
    file = cli("train", *setup, "learner.epochs=2") / "model.ckpt"
    folder = cli("value", *setup, f"learner.checkpoint=[{file},{file}]")
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["method"] == "influence" and summary["fits"] == 0
    explained = dataworth.load(cli("explain", *setup, f"learner.checkpoint={file}"))
    assert explained.scores.shape == (5, 60) and explained.scores.all()
    trained = dataworth.load(cli("train", *setup, "learner.epochs=1", f"learner.checkpoint={file}"))
    assert "does not forget" in trained.finding() and "forget" not in explained.finding()
    saved = torch.load(file)
    torch.save({"state_dict": {name: 2 * x for name, x in saved["state_dict"].items()}}, file)
    with pytest.raises(SystemExit, match="checkpoint"):
        cli("value", f"resume={folder}")
