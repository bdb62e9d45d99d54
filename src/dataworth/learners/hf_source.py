"""A transformers model and its tokenizer, from the hub, a folder or the caller. Each loads once."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, fields
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from dataworth.errors import InputError, first_line
from dataworth.training.networks.shape import seeded


@dataclass(frozen=True, eq=False)
class Source:
    """`files` are a folder's, so that a model which is saved there again counts as another."""

    model: Any = field(repr=False)
    given_tokenizer: Any = field(repr=False)
    name: str
    trust_remote_code: bool
    files: tuple[tuple[str, int], ...] = field(repr=False)

    @classmethod
    def of(cls, model: Any, tokenizer: Any, trust_remote_code: bool) -> Self:
        if isinstance(model, str | Path):
            name = model = os.path.expanduser(model)
            if (adapter := Path(name, "adapter_config.json")).is_file():  # it names its base
                name = json.loads(adapter.read_text())["base_model_name_or_path"]
            files = sorted((file.name, file.stat().st_mtime_ns) for file in Path(model).glob("*"))
        elif hasattr(model, "save_pretrained"):
            name, files = model.config.name_or_path, []
        else:
            raise InputError(
                f"learner.model cannot be of type {type(model).__name__}: give a name, a folder or "
                "a transformers model."
            )
        if tokenizer is None and not name:
            raise InputError("The model does not say where it is from: give learner.tokenizer.")
        if tokenizer is None:
            tokenizer = model if any(x == "tokenizer_config.json" for x, _ in files) else name
        return cls(model, tokenizer, name, trust_remote_code, tuple(files))

    def __getstate__(self) -> dict[str, Any]:
        """Without what was loaded, which a cluster's worker loads for itself."""
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @cached_property
    def tokenizer(self) -> Any:
        if isinstance(self.given_tokenizer, str | Path):
            tokenizer = self._loaded("AutoTokenizer", self.given_tokenizer)
        else:
            tokenizer = deepcopy(self.given_tokenizer)
        if not getattr(tokenizer, "is_fast", False) or len(tokenizer) <= len(
            tokenizer.all_special_tokens
        ):
            raise InputError(
                f"{self.name or 'The model'} has no fast tokenizer: give one as learner.tokenizer."
            )
        if tokenizer.pad_token is None:  # masks hide it, so any token will do
            tokenizer.pad_token = tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)
        return tokenizer

    @cached_property
    def config(self) -> Any:
        return getattr(self.model, "config", None) or self._loaded("AutoConfig", self.name)

    @property
    def max_length(self) -> int:
        positions = getattr(self.config.get_text_config(), "max_position_embeddings", None) or -1
        return int(min(x for x in (positions, self.tokenizer.model_max_length) if x > 0))

    @cached_property
    def _networks(self) -> dict[int, Any]:
        return {}

    def network(self, labels: tuple[str, ...]) -> Any:
        """With a head for these labels, or with none as a language model. Never change it."""
        count = len(labels)
        if count not in self._networks:
            network = self.model
            if isinstance(network, str) and count:
                resized = {"num_labels": count} if self.config.num_labels != count else {}
                head = "AutoModelForSequenceClassification"
                network = self._loaded(head, network, ignore_mismatched_sizes=True, **resized)
            elif isinstance(network, str):
                network = self._loaded("AutoModelForCausalLM", network)
            self._require_suitable(network, count)
            self._networks[count] = network
        return self._networks[count]

    def _require_suitable(self, network: Any, labels: int) -> None:
        config, generates = network.config, network.can_generate()
        name = self.name or "The model"
        if labels and (generates or config.num_labels not in (labels, labels - (labels == 2))):
            raise InputError(
                f"{name} has no head for {labels} labels: load it by "
                f"AutoModelForSequenceClassification with num_labels={labels}, or give its name."
            )
        # BERT's kind loads with a language head too, and would see the tokens that it predicts.
        bidirectional = any("MaskedLM" in kind for kind in config.architectures or ())
        bidirectional |= "bert" in config.model_type and not getattr(config, "is_decoder", False)
        if not labels and (not generates or config.is_encoder_decoder or bidirectional):
            raise InputError(
                f"{name} is no causal language model, which data=chat needs: give one such as "
                "distilbert/distilgpt2."
            )
        if len(self.tokenizer) > network.get_input_embeddings().num_embeddings:
            raise InputError(
                f"{name} lacks some of the tokenizer's tokens: give its own tokenizer."
            )

    def _loaded(self, kind: str, name: str | Path, **options: Any) -> Any:
        """A new head starts from one seed, so that it is the same at each load."""
        try:
            with quiet_transformers() as transformers, seeded(0):
                load = getattr(transformers, kind).from_pretrained
                return load(name, trust_remote_code=self.trust_remote_code, **options)
        except Exception as error:  # hubs, configs and weights each fail in ways of their own
            fix = "name a model on the hub that suits the data, or a folder that holds one"
            if "trust_remote_code" in str(error):
                fix = "give learner.trust_remote_code=true only if you trust its code"
            cause = first_line(error)[:160]
            raise InputError(f"learner.model={name} cannot be loaded ({cause}): {fix}.") from error


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """The library, without its reports and progress bars. The caller's settings are put back."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    transformers = import_module("transformers")
    logs = transformers.logging
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield transformers
    finally:
        logs.set_verbosity(level)
        if bars:
            logs.enable_progress_bar()
