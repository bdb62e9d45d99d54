"""A data set from torch Datasets, DataLoaders or a Lightning DataModule."""

import inspect
import itertools
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from dataworth.arrays import Array
from dataworth.data.augmentation import unaugmented
from dataworth.data.dataset import FIELDS, Dataset, Task, assemble
from dataworth.data.readers.tables import limits
from dataworth.data.scan import has_label, is_random, sampled, scan
from dataworth.data.streamed import Key, Streamed, content_hash, main_input, own_randomness, reseed
from dataworth.errors import InputError, first_line

MAX_LISTED_ITEMS = 2_000_000  # of an IterableDataset, which cannot be read by index
BLOCK = 256
LOADERS = {"pool": "train_dataloader", "validation": "val_dataloader", "test": "test_dataloader"}


def is_torch_data(given: object) -> bool:
    """Whether it is a Dataset, a DataLoader or a DataModule. Nothing is imported to tell."""
    names = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(given).__mro__}
    return bool(names & {("torch", "Dataset"), ("torch", "DataLoader")}) or _is_datamodule(given)


def _is_datamodule(given: object) -> bool:
    return any(kind.__name__ == "LightningDataModule" for kind in type(given).__mro__)


def from_torch(given: Mapping[str, Any], label: Key | bool | None, task: Task | None) -> Dataset:
    """`given` has the "pool", and may have "validation" and "test" rows, or a DataModule's."""
    module = given["pool"] if _is_datamodule(given["pool"]) else None
    parts = {role: part for role, part in given.items() if part is not None and part is not module}
    parts = parts if module is None else _loaders(module) | parts
    notes: list[str] = []
    datasets = {role: _dataset_of(part, notes) for role, part in parts.items()}
    pairs: dict[str, tuple[Streamed, Array | None]] = {}
    for role, dataset in datasets.items():
        plain, collate = _plain(role, datasets, notes), getattr(parts[role], "collate_fn", None)
        if role == "test" and label is not False and not has_label(plain, collate, label):
            notes.append("The test rows have no label, so they are left out.")
            continue
        X, y = scan(dataset, collate, label, plain)
        items = replace(X.parts[0], batch_size=_batch_size(parts[role]))
        if module is not None:
            items = replace(items, simple=False, finish=_Hooks.of(module))
        pairs[role], label = (Streamed.of(items), y), False if X.label is None else X.label
    data = assemble(pairs["pool"], pairs.get("validation"), pairs.get("test"), task=task)
    if data.has_labels:
        data = data.with_task_stated()
    else:
        notes.insert(0, "The rows have no label, so they are judged by your module's own loss.")
    name = type(module).__name__ if module is not None else data.name
    return replace(data, name=name, notes=[*data.notes, *notes])


def scan_given(given: Any, label: Key | bool | None = None) -> tuple[Streamed, Array | None]:
    """`scan` of a Dataset or a DataLoader that stands alone."""
    dataset = _dataset_of(given, [])
    plain = _plain("pool", {"pool": dataset}, [])
    return scan(dataset, getattr(given, "collate_fn", None), label, plain)


def in_memory(data: Dataset, who: str) -> Dataset:
    """With each row's main input in one array, without augmentation. `who` needs that."""
    if not data.is_streamed:
        return data
    if not data.has_labels:
        raise InputError(
            f"{who} needs labels, which these rows lack: name them with data.label, or give your "
            "own module as the learner."
        )
    parts = {name: rows for name in FIELDS.values() if (rows := getattr(data, name)) is not None}
    if max(rows.X.size for rows in parts.values()) > limits.CELLS:
        raise InputError(
            f"{who} needs all rows in memory, and these are past the limit of {limits.CELLS:,} "
            "numbers: use a network as the learner, or lower data.size, or use data.embed."
        )
    arrays = {name: (as_one_array(rows.X), rows.y) for name, rows in parts.items()}
    checked = assemble(arrays["pool"], arrays.get("valid"), arrays.get("test"), task="regression")
    roles: dict[str, Any] = {n: replace(r, X=getattr(checked, n).X) for n, r in parts.items()}
    notes = [f"{who} trains on fixed rows, with no augmentation."] * data.pool.X.parts[0].random
    return replace(data, notes=[*data.notes, *notes], **roles)


def as_one_array(X: Streamed) -> Array:
    """Each row's main input."""
    whole = np.empty(0)
    for start in range(0, len(X), BLOCK):
        block = main_input(X.batch(span := slice(start, start + BLOCK)), X.label)
        if block is None or tuple(block.shape[1:]) != X.shape[1:]:
            raise InputError(
                "A Dataset's inputs must all have one shape for this learner: add a transform to "
                "resize, or give your own module as the learner."
            )
        block = (block.float() if block.element_size() < 4 else block).detach().numpy()
        whole = whole if start else np.empty(X.shape, block.dtype)
        whole[span] = block
    return whole


def _loaders(module: Any) -> dict[str, Any]:
    """Those that it has, once it is set up as a `Trainer` would. Its random splits are seeded."""
    base = next(kind for kind in type(module).__mro__ if kind.__name__ == "LightningDataModule")
    roles = [
        r for r, m in LOADERS.items() if getattr(module, m) != getattr(base, m).__get__(module)
    ]
    if "pool" not in roles:
        raise InputError(f"{type(module).__name__} has no train_dataloader: give it one.")
    loaders: dict[str, Any] = {}
    with own_randomness():
        try:
            module.prepare_data()
            # A `setup` that ignores its stage must split alike both times.
            for stage, wanted in (("fit", ("pool", "validation")), ("test", ("test",))):
                if mine := [role for role in wanted if role in roles]:
                    reseed(0)
                    module.setup(*[stage][: len(inspect.signature(module.setup).parameters)])
                    loaders |= {role: getattr(module, LOADERS[role])() for role in mine}
        except Exception as error:  # the user's code
            raise InputError(
                f"{type(module).__name__} could not be set up ({first_line(error)}): check its "
                "options."
            ) from error
    return {role: _only(role, own) for role, own in loaders.items() if own not in (None, [])}


def _only(role: str, loaders: Any) -> Any:
    loaders = list(loaders.values()) if isinstance(loaders, Mapping) else loaders
    if isinstance(loaders, list | tuple) and len(loaders) > 1:
        raise InputError(f"{LOADERS[role]} gives {len(loaders)} loaders: make it give one.")
    return loaders[0] if isinstance(loaders, list | tuple) else loaders


def _dataset_of(given: Any, notes: list[str]) -> Any:
    """The items that a loader draws from, by index."""
    from torch.utils import data

    dataset = given.dataset if isinstance(given, data.DataLoader) else given
    if isinstance(dataset, data.IterableDataset):
        with own_randomness():
            reseed(0)
            dataset = list(itertools.islice(dataset, MAX_LISTED_ITEMS + 1))
        if len(dataset) > MAX_LISTED_ITEMS:
            raise InputError(
                f"An IterableDataset has over {MAX_LISTED_ITEMS:,} items: give a Dataset that is "
                "read by index."
            )
        return dataset
    if not hasattr(dataset, "__len__"):
        raise InputError(f"{type(dataset).__name__} has no length: give a Dataset with __len__.")
    if not isinstance(given, data.DataLoader):
        return dataset
    sampler = getattr(given.batch_sampler, "sampler", given.sampler)
    if isinstance(sampler, data.SubsetRandomSampler | list | range):
        return data.Subset(dataset, list(map(int, getattr(sampler, "indices", sampler))))
    if not isinstance(sampler, data.RandomSampler | data.SequentialSampler):
        notes.append(f"Each row counts once an epoch: {type(sampler).__name__} is not used.")
    return dataset


def _batch_size(given: Any) -> int | None:
    return getattr(getattr(given, "batch_sampler", None), "batch_size", None)


def _plain(role: str, datasets: dict[str, Any], notes: list[str]) -> Any:
    """The role's items without augmentation, as far as that can be had."""
    dataset, rows = datasets[role], "training" if role == "pool" else role
    if not len(dataset):
        return dataset
    unseeded = content_hash(sampled(dataset, 0)) != content_hash(sampled(dataset, 0))
    if unseeded:
        notes.append(
            f"The {rows} rows draw from a generator that cannot be seeded, so runs do not "
            "repeat: keep the generator as an attribute, or use a global one."
        )
    if not unseeded and not is_random(dataset):
        return dataset
    held_out = [other for name, other in datasets.items() if name not in ("pool", role)]
    plain, how = unaugmented(dataset, held_out) or (dataset, "under one fixed draw of it")
    notes.append(f"The {rows} rows have augmentation, and are scored {how}.")
    return plain


@dataclass(frozen=True)
class _Hooks:
    """What a DataModule does to each batch. It may ask its trainer whether that is training."""

    module: Any

    @classmethod
    def of(cls, module: Any) -> "_Hooks | None":
        hooks = module.on_before_batch_transfer, module.on_after_batch_transfer
        usual = all(hook.__qualname__.startswith("DataHooks.") for hook in hooks)
        return None if usual else cls(module)

    def __call__(self, batch: Any, training: bool) -> Any:
        module = copy(self.module)
        module.trainer = SimpleNamespace(training=training, validating=not training, testing=False)
        return module.on_after_batch_transfer(module.on_before_batch_transfer(batch, 0), 0)
