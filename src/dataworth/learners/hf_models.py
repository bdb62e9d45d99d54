"""A transformers model as a module that takes our batches, with LoRA or without."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from importlib import import_module
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dataworth.data.tokens import NO_LOSS
from dataworth.training.contract import chunk_by_size
from dataworth.training.effects.projections import weight_shape

Tokens = Mapping[str, Tensor]  # (rows, length) each, padded on the right
MAX_PASS_TOKENS, PASS_OVERHEAD_TOKENS = 2048, 96  # in one pass; as dear as starting another


class Transformer(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies share the weights that are not trained, which under LoRA are nearly all."""
        memo |= _shared(p for p in self.parameters() if not p.requires_grad)
        copied = object.__new__(type(self))
        vars(copied).update(deepcopy(vars(self), memo))
        return copied

    def for_reading(self) -> Self:
        """Gradients in the vocabulary's tables are large, and mostly tell which words occur."""
        for table in (self.network.get_input_embeddings(), self.network.get_output_embeddings()):
            if table is not None:
                table.requires_grad_(False)
        return self.eval()

    def merged(self) -> Any:
        """A plain transformers model of its own, with any adapters added into the weights."""
        network = deepcopy(self.network)
        return network.merge_and_unload() if hasattr(network, "merge_and_unload") else network

    def row_features(self, batch: Tokens) -> Tensor:
        """(rows, d) the mean of the last hidden states."""
        body = getattr(self.network, "get_base_model", lambda: self.network)().base_model

        def pooled(part: Tokens) -> Tensor:
            mask = part["attention_mask"]
            return (body(**part)[0] * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

        return self.by_length(pooled, _inputs(batch))

    def by_length(self, function: Callable[[Tokens], Tensor], batch: Tokens) -> Tensor:
        """`function` of rows of like length at a time, so that little of the work is padding."""
        if torch.is_grad_enabled() and not self.training:  # rows' gradients need a single pass
            return function(batch)
        lengths = batch["attention_mask"].sum(1).cpu().numpy()
        overhead = PASS_OVERHEAD_TOKENS if batch["input_ids"].is_cpu else MAX_PASS_TOKENS
        chunks = chunk_by_size(lengths, lambda x: x, MAX_PASS_TOKENS, overhead)
        parts = [
            function({key: x[rows, : lengths[rows[0]]] for key, x in batch.items()})
            for rows in chunks
        ]
        return torch.cat(parts)[np.concatenate(chunks).argsort()]


class LanguageModel(Transformer):
    def row_losses(self, batch: Tokens) -> Tensor:
        """(rows,) the mean cross-entropy of each row's response tokens."""
        return self.by_length(self._losses, batch)

    def _losses(self, batch: Tokens) -> Tensor:
        """The output layer, which is much of the cost, sees only the places that have a loss."""
        rows, places = (batch["labels"][:, 1:] != NO_LOSS).nonzero().T
        head = self.network.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, given: given[0][None, rows, places]):
            logits = self.network(**_inputs(batch), use_cache=False).logits[0]
        losses = cross_entropy(logits.float(), batch["labels"][rows, places + 1], reduction="none")
        totals = losses.new_zeros(len(batch["labels"])).index_add(0, rows, losses)
        return totals / rows.bincount(minlength=len(totals))


class Classifier(Transformer):
    """Its outputs follow `labels`. A head that has their names keeps its own order inside."""

    def __init__(self, network: Any, labels: tuple[str, ...], pad: int) -> None:
        super().__init__(network)
        config, names = network.config, [label.casefold() for label in labels]
        known = [str(config.id2label[place]).casefold() for place in range(config.num_labels)]
        self.order = list(range(len(known)))
        if sorted(known) == sorted(set(names)):
            self.order = list(map(known.index, names))
        elif len(known) == len(labels):
            config.id2label = dict(enumerate(labels))
            config.label2id = {label: place for place, label in enumerate(labels)}
        config.pad_token_id = pad  # by which a decoder finds each row's last token

    def forward(self, batch: Tokens) -> Tensor:
        logits = self.by_length(lambda part: self.network(**part).logits, _inputs(batch))
        return logits[:, self.order]


def adapted(network: Any, rank: int, classifies: bool) -> Any:
    """A copy to train: all of it, or adapters on the body's linear layers and a classifier's head.

    A model that comes with adapters keeps those.
    """
    if not rank or hasattr(network, "peft_config"):
        network = deepcopy(network, _shared(p for p in network.parameters() if not p.requires_grad))
        if not any(p.requires_grad for p in network.parameters()):  # as adapters are loaded
            network = deepcopy(network)
            for name, parameter in network.named_parameters():
                parameter.requires_grad_("lora_" in name or not hasattr(network, "peft_config"))
        return network
    peft, network = (
        import_module("peft"),
        deepcopy(network, _shared(network.base_model.parameters())),
    )
    body = set(network.base_model.modules())
    layers = [
        name
        for name, layer in network.named_modules()
        if layer in body and weight_shape(layer) and not isinstance(layer, nn.Embedding)
    ]
    head = [p for p in network.parameters() if p.requires_grad] if classifies else []
    with warnings.catch_warnings(action="ignore"):  # that GPT-2's weights are transposed
        config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=layers)
        network = peft.get_peft_model(network, config)
    for parameter in head:
        parameter.requires_grad_()
    return network


def _inputs(batch: Tokens) -> Tokens:
    return {key: x for key, x in batch.items() if key not in ("label", "labels")}


def _shared(parameters: Iterable[Tensor]) -> dict[int, Any]:
    """A `deepcopy` memo by which these become frozen parameters on the same memory."""
    return {id(p): nn.Parameter(p.data, requires_grad=False) for p in parameters}
