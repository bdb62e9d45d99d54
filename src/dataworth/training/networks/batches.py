"""What network code needs of rows, be they arrays or streamed: a batch, outputs and losses."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dataworth.arrays import Array
from dataworth.data.dataset import Rows
from dataworth.data.streamed import Key, Streamed, fields, main_input
from dataworth.errors import InputError, first_line
from dataworth.training.devices import is_out_of_memory
from dataworth.training.networks.shape import as_outputs, trains_itself

WHOLE_BATCH_NAMES = ("batch", "sample")  # a `forward` whose argument has such a name gets it all


class Batch(NamedTuple):
    items: Any  # in the user's own form, with `y` written in. Of arrays it is (X, y)
    y: Tensor  # (b,) class numbers as int64, or numbers. Zeros if the rows have no label
    label: Key | None  # where `items` holds the labels. None if the rows have none

    @property
    def rows(self) -> int:
        return len(self.y)

    def part(self, span: slice) -> "Batch":
        """Some of its rows, padded as they were."""
        return Batch(_sliced(self.items, span, self.rows), self.y[span], self.label)


def batch_of(
    rows: Rows,
    positions: Array | slice,
    device: torch.device,
    augment: int | None = None,
    dtype: torch.dtype = torch.float32,
) -> Batch:
    """These rows on `device`. Floats become `dtype`, and streamed integers stay integers.

    `augment` seeds the augmentation of streamed rows. None leaves it out.
    """
    labels = rows.y[positions]
    y = torch.tensor(labels, dtype=dtype if labels.dtype.kind == "f" else None, device=device)
    if not isinstance(rows.X, Streamed):
        return Batch((torch.tensor(rows.X[positions], dtype=dtype, device=device), y), y, 1)

    def placed(tensor: Tensor) -> Tensor:
        return tensor.to(device, dtype if tensor.is_floating_point() else None)

    return Batch(_mapped(placed, rows.X.batch(positions, augment, labels)), y, rows.X.label)


@dataclass(frozen=True)
class Batches:
    """All the rows in order, `size` at a time, without augmentation. Each pass reads them anew."""

    rows: Rows
    size: int
    device: torch.device
    dtype: torch.dtype = torch.float32

    def __len__(self) -> int:
        return -(-len(self.rows) // self.size)

    def __iter__(self) -> Iterator[Batch]:
        for start in range(0, len(self.rows), self.size):
            yield batch_of(
                self.rows, slice(start, start + self.size), self.device, None, self.dtype
            )


def outputs(model: nn.Module, batch: Batch) -> Tensor:
    """(b, ...) as the model gives them, or their `logits`. It is never shown the labels apart.

    `forward` gets a dict's parts as keywords if it names them, else the main input, else all
    inputs in order, else the whole batch: the first of these that it takes.
    """
    result = _called(model, batch)
    named = result.get("logits") if isinstance(result, Mapping) else getattr(result, "logits", None)
    result = result if named is None else named
    if isinstance(result, Mapping | tuple | list):
        parts = fields(result).values()
        result = next((p for p in parts if isinstance(p, Tensor) and p.ndim), result)
    if not isinstance(result, Tensor):
        raise InputError(
            f"The learner's forward gives {type(result).__name__}: make it give a tensor, or "
            "something with `logits`."
        )
    return result


def scores(model: nn.Module, batch: Batch) -> Tensor:
    """(b, K) what metrics are computed from: `as_outputs`, or with no labels, minus the loss."""
    if batch.label is None:
        return -row_losses(model, batch)[:, None]
    return as_outputs(outputs(model, batch))


def row_losses(model: nn.Module, batch: Batch) -> Tensor:
    """(b,) differentiable, with the model in the mode that it is in. The first that applies:

    1. The model's own method `row_losses(batch)`, which gets the batch in the user's form.
    2. A Lightning module's `training_step`, run on one row at a time.
    3. With labels: cross-entropy, or the squared error.
    4. What `forward` gives for the whole batch: a loss for each row, or else its `loss` or a
       single number, for which it is run on one row at a time.
    """
    if callable(own := getattr(model, "row_losses", None)):
        with _outside_a_fit(model):
            return own(_transferred(model, batch.items))
    if batch.label is not None and not trains_itself(model):
        return _usual_losses(as_outputs(outputs(model, batch)), batch.y)
    if not trains_itself(model) and (whole := _loss(model, batch)).shape == (batch.rows,):
        return whole
    return torch.stack(
        [_loss(model, batch.part(slice(i, i + 1))).mean() for i in range(batch.rows)]
    )


def mean_loss(model: nn.Module, batch: Batch) -> Tensor:
    """What a module that gives its own loss is trained on, from one pass."""
    return (row_losses if hasattr(model, "row_losses") else _loss)(model, batch).mean()


def _usual_losses(logits: Tensor, y: Tensor) -> Tensor:
    if y.is_floating_point():
        return (logits[:, 0] - y).square()
    if logits.shape[1] > 1:
        return functional.cross_entropy(logits, y, reduction="none")
    return functional.binary_cross_entropy_with_logits(logits[:, 0], y.to(logits), reduction="none")


def _loss(model: Any, batch: Batch) -> Tensor:
    if trains_itself(model):
        with_index = len(inspect.signature(model.training_step).parameters) > 1
        with _outside_a_fit(model):
            result = model.training_step(_transferred(model, batch.items), *[0][:with_index])
    else:
        result = _called(model, batch)
    loss = result.get("loss") if isinstance(result, Mapping) else getattr(result, "loss", result)
    if not isinstance(loss, Tensor) or loss.shape not in ((), (batch.rows,)):
        raise InputError(
            "The rows have no class or number as a label, and the learner gives no loss: name the "
            "label with data.label, or return the loss from forward or training_step."
        )
    return loss


def _called(model: nn.Module, batch: Batch) -> Any:
    failures = []
    with _outside_a_fit(model):
        for args, keywords in _calls(model, _transferred(model, batch.items), batch.label):
            try:
                return model(*args, **keywords)
            except Exception as error:  # the user's code, on arguments that it may not expect
                if is_out_of_memory(error):
                    raise
                failures.append(error)
    raise InputError(
        f"The learner cannot take a batch ({first_line(failures[0])}): check its input size, and "
        "that it has a forward method that takes the batch or its inputs."
    ) from failures[0]


def _calls(
    model: nn.Module, items: Any, label: Key | None
) -> list[tuple[tuple[Any, ...], dict[str, Any]]]:
    """The arguments that `forward` may want, the likeliest first."""
    inputs = {key: part for key, part in fields(items).items() if key != label}
    taken = inspect.signature(model.forward).parameters.values()
    names = [p.name for p in taken if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in taken)
    keywords = {k: x for k, x in inputs.items() if isinstance(k, str) and (takes_any or k in names)}
    if names and names[0] not in keywords:
        keywords = {}
    first = inputs.get(0) if 0 in inputs else main_input(items, label)
    calls: list[tuple[tuple[Any, ...], dict[str, Any]]] = [((), keywords)] * bool(keywords)
    if 1 < len(inputs) <= len(names) and 0 in inputs:
        calls.append((tuple(inputs.values()), {}))
    if isinstance(first, Mapping):
        calls.append(((), dict(first)))
    calls += [((first,), {}), (tuple(inputs.values())[: len(names) or None], {}), ((items,), {})]
    return [calls[-1], *calls[:-1]] if names and names[0] in WHOLE_BATCH_NAMES else calls


def _transferred(model: Any, items: Any) -> Any:
    """After a Lightning module's own hooks, which a `Trainer` would have run."""
    if not trains_itself(model):
        return items
    items = _mapped(torch.clone, items)  # they may work in place
    return model.on_after_batch_transfer(model.on_before_batch_transfer(items, 0), 0)


@contextmanager
def _outside_a_fit(model: Any) -> Iterator[None]:
    """A Lightning module may log, and ask its trainer where it stands, with no effect."""
    if not trains_itself(model) or "log" in vars(model):
        yield
        return
    stages = dict.fromkeys(["training", "sanity_checking", "testing", "predicting"], False)
    idle = SimpleNamespace(current_epoch=0, global_step=0, validating=True, logger=None, **stages)
    earlier = model._trainer
    vars(model).update(dict.fromkeys(["log", "log_dict"], lambda *_, **__: None))
    model._trainer = earlier or idle
    try:
        yield
    finally:
        del model.log, model.log_dict
        model._trainer = earlier


def _mapped(function: Callable[[Tensor], Any], nest: Any) -> Any:
    return _rebuilt(nest, lambda x: function(x) if isinstance(x, Tensor) else _mapped(function, x))


def _sliced(nest: Any, span: slice, rows: int) -> Any:
    def part(x: Any) -> Any:
        if isinstance(x, Tensor):
            return x[span] if x.ndim and len(x) == rows else x
        per_row = isinstance(x, list | tuple) and len(x) == rows
        return x[span] if per_row and isinstance(x[0], str) else _sliced(x, span, rows)

    return _rebuilt(nest, part)


def _rebuilt(nest: Any, function: Callable[[Any], Any]) -> Any:
    """A container of its own kind, with `function` of each part."""
    if isinstance(nest, Tensor):
        return function(nest)
    if isinstance(nest, Mapping):
        parts = {key: function(part) for key, part in nest.items()}
        return parts if isinstance(nest, dict) else type(nest)(parts)  # type: ignore[call-arg]
    if isinstance(nest, tuple | list):
        values = map(function, nest)
        return type(nest)(*values) if hasattr(nest, "_fields") else type(nest)(values)
    return nest
