"""One vector for a text, from its tokens' states, in the way that its model was trained for."""

import json
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor

# Each mode, by its flag in the pooling config of sentence-transformers.
FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}


def pooling_modes(model: str) -> list[str]:
    """The modes that a sentence-transformers model declares, or else the mean."""
    for module in _model_json(model, "modules.json") or []:
        if module["type"].endswith("Pooling"):
            config = _model_json(model, f"{module['path']}/config.json") or {}
            named = config.get("pooling_mode") or [m for m in FLAGS if config.get(FLAGS[m])]
            modes = [named] if isinstance(named, str) else list(named)
            if not modes or set(modes) - FLAGS.keys():
                raise ValueError(f"its pooling {modes} is not known")
            return modes
    return ["mean"]


def pooled(states: "Tensor", mask: "Tensor", mode: str) -> "Tensor":
    """(B, d) from (B, tokens, d) states. `mask` is 1 for a token, and 0 for the padding after."""
    import torch

    real, lengths = mask[..., None], mask.sum(1)
    if mode == "cls":
        return states[:, 0]
    if mode == "lasttoken":
        return states[torch.arange(len(states), device=states.device), lengths - 1]
    if mode == "max":
        return states.masked_fill(real == 0, -torch.inf).amax(1)
    weights = real * real.cumsum(1) if mode == "weightedmean" else real
    total = weights.sum(1)
    return (states * weights).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


def _model_json(model: str, file: str) -> Any:
    """A file of a model in a folder or on the hub, or None if the model has no such file."""
    path = Path(model, file)
    if not Path(model).is_dir():
        hub = import_module("huggingface_hub")
        try:
            path = Path(hub.hf_hub_download(model, file))
        except import_module("huggingface_hub.errors").EntryNotFoundError:
            return None
    return json.loads(path.read_text("utf-8")) if path.is_file() else None
