"""Network fits per second against a plain torch loop and a Lightning Trainer for each subset."""

import numpy as np
import torch
from torch import nn

import dataworth
from benchmarks.timing import header, row, threads, timed


def mlp():
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))


def cnn():
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(3136, 64), nn.ReLU(), nn.Linear(64, 1)),
    )


# The plain model, steps (each subset is one minibatch), learning rate, and standardised pixels.
PLAIN = {"mlp": (mlp, 50, 3e-3, False), "cnn": (cnn, 3, 1e-3, True)}


def arrays(learner):
    if learner == "cnn":
        data = dataworth.dataset("mnist35", n_valid=1902)
        return data.pool.X, data.pool.y, data.valid.X, data.valid.y
    data = dataworth.dataset("digits")
    return data.pool.X, data.pool.y % 2, data.valid.X, data.valid.y % 2


def plain_loop(learner, data, subsets, device):
    make, steps, lr, standardise = PLAIN[learner]
    X, y, Xv, yv = (torch.tensor(part, dtype=torch.float32, device=device) for part in data)
    if standardise:
        X, Xv = (X - X.mean()) / X.std(), (Xv - X.mean()) / X.std()
    utilities = []
    for rows in subsets:
        torch.manual_seed(0)
        model, inputs, targets = make().to(device), X[rows], y[rows]
        optimiser = torch.optim.AdamW(model.parameters(), lr, weight_decay=1e-3)
        for _ in range(steps):
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(inputs)[:, 0], targets).backward()
            optimiser.step()
        with torch.no_grad():
            logits = torch.cat([model(part)[:, 0] for part in Xv.split(256)])
        utilities.append(((logits > 0) == yv).float().mean().item())
    return np.array(utilities)


def rate(evaluate, subsets):
    evaluate(subsets[:2])
    seconds, utilities = timed(evaluate, subsets)
    return len(subsets) / seconds, utilities


def compare(learner, many, few, device):
    data, rng = arrays(learner), np.random.default_rng(0)
    X, y, Xv, yv = data
    drawn = (rng.choice(len(y), rng.integers(2, 65), replace=False) for _ in range(2 * many))
    subsets = [rows for rows in drawn if len(set(y[rows])) == 2][:many]
    options = {"valid": (Xv, yv), "learner": learner, "device": device}
    ours, utilities = rate(dataworth.game(X, y, **options), subsets)
    plain, theirs = rate(lambda some: plain_loop(learner, data, some, device), subsets[:few])
    single, _ = rate(dataworth.game(X, y, trainer="lightning", **options), subsets[:few])
    against = (f"{plain:.3g}", f"{ours / plain:.1f}x", f"{single:.3g}", f"{ours / single:.1f}x")
    row(learner, f"{ours:.3g}", *against, f"{abs(utilities[:few] - theirs).max():.4f}")


def table(device, counts):
    header(
        "Learner", "dataworth", "Plain loop", "Ratio", "trainer=lightning", "Ratio", "Largest gap"
    )
    for learner, (many, few) in counts.items():
        compare(learner, many, few, device)


def main():
    with threads(1):
        table("cpu", {"mlp": (1500, 30), "cnn": (12, 4)})
