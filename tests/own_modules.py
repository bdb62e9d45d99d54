"""Data and modules as a Lightning user writes them, for both of Lightning's packages."""

import random

import lightning
import numpy as np
import pytorch_lightning
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset

CLASSES, WORDS = 3, 12


def jitter(x):
    """Draws from all three global generators."""
    return x + 0.2 * (torch.randn(x.shape) + np.random.normal() + random.gauss(0, 1))


class Blobs(Dataset):
    def __init__(self, n, seed, transform=None, as_dict=False):
        self.y = torch.arange(n) % CLASSES
        noise = torch.randn(n, 4, generator=torch.Generator().manual_seed(seed))
        self.X = noise + 2 * torch.eye(4)[self.y]
        self.transform, self.as_dict = transform, as_dict

    def __len__(self):
        return len(self.y)

    def __getitem__(self, i):
        x = self.transform(self.X[i]) if self.transform else self.X[i]
        return {"id": i, "x": x, "label": self.y[i]} if self.as_dict else (x, self.y[i])


class Loaders:
    def __init__(self, n=30, batch_size=10, augment=True):
        super().__init__()
        self.n, self.batch_size, self.augment = n, batch_size, augment

    def setup(self, stage):
        if stage == "fit":
            self.train = Blobs(self.n, 0, jitter if self.augment else None, True)
            self.valid = Blobs(24, 1, None, True)
        else:
            self.test = Blobs(21, 2, None, True)

    def train_dataloader(self):
        return DataLoader(self.train, self.batch_size, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.valid, 24)

    def test_dataloader(self):
        return DataLoader(self.test, 24)


class Steps:
    def __init__(self, width, learning_rate=0.1, plateau=False):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, width), nn.Tanh(), nn.Linear(width, CLASSES))
        self.learning_rate, self.plateau = learning_rate, plateau

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch, batch_idx):
        loss = cross_entropy(self(batch["x"]), batch["label"], label_smoothing=0.1)
        self.log("train_loss", loss)
        return {"loss": loss}

    def validation_step(self, batch, batch_idx):
        self.log("val_loss", cross_entropy(self(batch["x"]), batch["label"]))

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), self.learning_rate)
        if not self.plateau:
            return optimizer
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(
            optimizer, factor=0.5, patience=0, threshold=0.1
        )
        return {"optimizer": optimizer, "lr_scheduler": scheduler, "monitor": "val_loss"}


class Data(Loaders, lightning.LightningDataModule):
    pass


class Net(Steps, lightning.LightningModule):
    pass


class OldData(Loaders, pytorch_lightning.LightningDataModule):
    pass


class OldNet(Steps, pytorch_lightning.LightningModule):
    pass


def sentences(n, seed):
    """Of several lengths. Each word is the one before plus 1, but in every fifth sentence."""
    rng = np.random.default_rng(seed)
    starts, lengths = rng.integers(WORDS, size=n), rng.integers(3, 7, size=n)
    steps = np.where((np.arange(n) % 5 == 0) & (seed == 0), 5, 1)
    return [
        ((a + d * np.arange(m)) % WORDS).tolist()
        for a, d, m in zip(starts, steps, lengths, strict=True)
    ]


def padded(items):
    ids = nn.utils.rnn.pad_sequence([torch.tensor(item) for item in items], True, -1)
    return {"input_ids": ids.clamp(min=0), "labels": ids}


class Bigrams(lightning.LightningModule):
    """A language model with no `forward`."""

    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Embedding(WORDS, 8), nn.Linear(8, WORDS))

    def training_step(self, batch):
        logits = self.net(batch["input_ids"][:, :-1])
        return cross_entropy(logits.mT, batch["labels"][:, 1:], ignore_index=-1)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.1)
