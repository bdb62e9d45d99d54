"""`learner=hf`: a Hugging Face model, as a causal language model or as a text classifier."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dataworth.data.conversations import conversations
from dataworth.data.dataset import Dataset
from dataworth.data.tokens import tokenized
from dataworth.errors import InputError
from dataworth.learners.base import TrainerSetup
from dataworth.learners.hf_source import Source, quiet_transformers
from dataworth.learners.network import Network
from dataworth.settings import Count, Natural, NonNegative
from dataworth.training.networks.shape import Shape

if TYPE_CHECKING:
    from torch import nn

    from dataworth.training.networks.lightning import LightningTrainer

LORA_LR, FULL_LR = 5e-4, 5e-5
MIN_LENGTH = 4


@dataclass(frozen=True, kw_only=True)
class HuggingFace(Network):
    """The data settles `labels`: the classes' names, one for a number, or none for a chat."""

    source: Source
    lora: int
    max_length: int
    warmup: int
    labels: tuple[str, ...] = ()
    checkpoint: Any = field(default=True, repr=False)  # it is read as one, after its warm-up
    fine_tunes = reads_text = True

    def for_data(self, data: Dataset) -> tuple[HuggingFace, Dataset]:
        labels = ("value",) if data.classes is None else tuple(map(str, data.classes.tolist()))
        learner = replace(self, labels=() if conversations(data.pool) else labels)
        length = min(self.max_length, self.source.max_length)
        return learner, tokenized(data, self.source.tokenizer, length)

    def has_own_features(self, data: Dataset) -> bool:
        return data.is_streamed

    def model(self, shape: Shape) -> nn.Module:
        from dataworth.learners.hf_models import Classifier, LanguageModel, adapted

        network = adapted(self.source.network(self.labels), self.lora, bool(self.labels))
        if not self.labels:
            return LanguageModel(network).train()
        return Classifier(network, self.labels, self.source.tokenizer.pad_token_id).train()

    def lightning_trainer(self, setup: TrainerSetup) -> LightningTrainer:
        from dataworth.training.networks.fine_tuning import FineTuner

        trainer = FineTuner(self, setup.pool, setup.classes, setup.device, setup.seed)
        trainer.warmup = self.warmup
        return setup.priced(trainer.configured(setup.options, setup.monitored))

    def export(self, model: Any, folder: Path) -> str:
        with quiet_transformers():
            model.merged().save_pretrained(folder / "model")
        self.source.tokenizer.save_pretrained(folder / "model")
        return "The folder model holds the model and its tokenizer, for from_pretrained."


def hugging_face(
    model: Any,
    tokenizer: Any,
    trust_remote_code: bool,
    lora: Natural | None,
    max_length: Count,
    warmup: Natural,
    lr: NonNegative | None,
    weight_decay: NonNegative,
    epochs: Count,
    batch_size: Count,
) -> HuggingFace:
    """`model` and `tokenizer` are names, folders or loaded objects."""
    if model is None:
        raise InputError("learner=hf needs a model: add learner.model=NAME, or a folder.")
    if max_length < MIN_LENGTH:
        raise InputError(f"learner.max_length={max_length} is too few: give {MIN_LENGTH} or more.")
    for package in ["transformers", "peft"][: 1 + bool(lora)]:
        if find_spec(package) is None:
            without = ", or give learner.lora=0" * (package == "peft")
            raise InputError(
                f'learner=hf needs {package}: run pip install ".[hf]" in the dataworth '
                f"checkout{without}."
            )
    has_adapters = lora or hasattr(model, "peft_config")
    return HuggingFace(
        source=Source.of(model, tokenizer, trust_remote_code),
        lora=lora or 0,
        max_length=max_length,
        warmup=warmup,
        optimizer="adamw",
        lr=(LORA_LR if has_adapters else FULL_LR) if lr is None else lr,
        weight_decay=weight_decay,
        momentum=0.0,
        epochs=epochs,
        batch_size=batch_size,
    )
