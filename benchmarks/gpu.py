"""On a GPU: networks against a plain loop on that GPU, and logistic against one liblinear core."""

import torch

import dataworth
from benchmarks import networks
from benchmarks.fits import flat, scikit_learn, uniform_masks
from benchmarks.timing import threads, timed


def main():
    if not torch.cuda.is_available():
        print("Skipped: this machine has no GPU.")
        return
    print(torch.cuda.get_device_name(), "\n")
    networks.table("cuda", {"mlp": (20_000, 50), "cnn": (1000, 50)})
    data, masks = dataworth.dataset("mnist35", n_valid=1902), uniform_masks(50_000, 1000)
    ours, utilities = networks.rate(dataworth.game(data, device="cuda"), masks)
    with threads(1):
        seconds, theirs = timed(scikit_learn, *flat(data.pool), *flat(data.valid), masks[:100])
    gap = abs(utilities[:100] - theirs).max()
    print(f"\nlogreg: {ours:,.0f} fits/s, {ours * seconds / 100:,.0f}x liblinear, gap {gap:.4f}")


if __name__ == "__main__":
    main()
