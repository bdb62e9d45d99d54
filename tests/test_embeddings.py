"""Pretrained encoders, with tiny stand-ins for transformers and timm."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from dataworth import InputError
from dataworth.data import devices
from dataworth.data.readers import embed

TEXTS = ["ab", "edcba"]


class Batch(dict):
    def to(self, _):
        return self


class Tokenizer:
    """A token for each letter, and like GPT-2's no special token."""

    model_max_length, pad_token, eos_token = 1e30, None, "end"

    def __call__(self, texts, max_length=None, **_):
        if isinstance(texts, str):
            return {"input_ids": list(texts)}
        assert self.pad_token is not None
        ids = [torch.tensor(list(text.encode()[:max_length]), dtype=int) for text in texts]
        ids = nn.utils.rnn.pad_sequence(ids, batch_first=True)
        return Batch(input_ids=ids, attention_mask=(ids > 0).long())


class Encoder(nn.Module):
    """A token's state is its code. The pooler is one that the checkpoint lacks."""

    def __init__(self):
        super().__init__()
        self.pooler, self.calls = nn.Linear(2, 2), []
        self.config = SimpleNamespace(max_position_embeddings=7)

    def forward(self, input_ids, attention_mask):
        assert input_ids.shape[1] <= 7 and not torch.backends.cudnn.allow_tf32
        self.calls.append(len(input_ids))
        return SimpleNamespace(last_hidden_state=input_ids[..., None].float() - 96)


class EncoderDecoder(nn.Module):
    config = SimpleNamespace(is_encoder_decoder=True, max_position_embeddings=7)

    def get_encoder(self):
        return Encoder()


class TwoTowers(nn.Linear):
    config = SimpleNamespace(get_text_config=lambda: SimpleNamespace(max_position_embeddings=3))

    def get_text_features(self, input_ids, attention_mask):
        return attention_mask.sum(1, keepdim=True)


@pytest.fixture
def text_model(tmp_path, monkeypatch):
    """Gives the folder of a model that loads as `make()`."""
    monkeypatch.setenv("DATAWORTH_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "model").mkdir()

    def install(make):
        transformers = SimpleNamespace(
            logging=SimpleNamespace(set_verbosity_error=int, disable_progress_bar=int),
            AutoTokenizer=SimpleNamespace(from_pretrained=lambda *_, **__: Tokenizer()),
            AutoModel=SimpleNamespace(from_pretrained=lambda *_, **__: make()),
        )
        monkeypatch.setitem(sys.modules, "transformers", transformers)
        return folder

    return install


@pytest.mark.parametrize(
    ("make", "expected"),
    [(Encoder, [1.5, 3, 1]), (EncoderDecoder, [1.5, 3, 1]), (lambda: TwoTowers(1, 1), [2, 3, 3])],
)
def test_each_kind_of_text_model_embeds_texts_of_any_length(text_model, make, expected):
    features = embed.embed_texts([*TEXTS, "a" * 300, ""], str(text_model(make)))
    assert features[:3, 0].tolist() == expected and np.isfinite(features).all()


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [[1], [5]]),
        ({"pooling_mode": "lasttoken"}, [[2], [1]]),
        ({"pooling_mode": "weightedmean"}, [[5 / 3], [35 / 15]]),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, [[3 / 2**0.5], [15 / 5**0.5]]),
        ({"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": True}, [[2, 1.5], [5, 3]]),
    ],
)
def test_a_models_own_pooling_is_used(text_model, config, expected):
    folder = text_model(Encoder)
    (folder / "modules.json").write_text(json.dumps([{"type": "models.Pooling", "path": "pool"}]))
    (folder / "pool").mkdir()
    (folder / "pool/config.json").write_text(json.dumps(config))
    np.testing.assert_allclose(embed.embed_texts(TEXTS, str(folder)), expected, rtol=1e-6)


def test_a_layer_that_the_checkpoint_lacks_does_not_wipe_the_cache(text_model):
    loaded, before = [], torch.get_rng_state()
    folder = text_model(lambda: loaded.append(Encoder()) or loaded[-1])
    embed.embed_texts(TEXTS, str(folder))
    assert torch.equal(before, torch.get_rng_state())
    torch.rand(1)
    embed.embed_texts([*TEXTS, "new"], str(folder))
    assert [model.calls for model in loaded] == [[2], [1]]


def test_the_device_setting_reaches_the_model(text_model, monkeypatch):
    monkeypatch.setattr(devices, "pick_device", lambda name: name)
    moves = []
    monkeypatch.setattr(Encoder, "to", lambda _, device: moves.append(device))
    folder = text_model(Encoder)
    with devices.using_device("cuda:1"):
        embed.embed_texts(["a"], str(folder))
    embed.embed_texts(["b"], str(folder))
    assert moves == ["cuda:1", "auto"]


def test_a_model_that_cannot_embed_gets_one_line(text_model):
    model = nn.Linear(1, 1)
    model.config = None
    with pytest.raises(InputError, match=r"data\.embed=.* cannot embed these rows \(TypeError"):
        embed.embed_texts(TEXTS, str(text_model(lambda: model)))


def test_a_model_of_a_fixed_image_size_is_rebuilt_for_another(tmp_path, monkeypatch):
    def create_model(_, img_size=8, **__):
        model = nn.Sequential(nn.Flatten(), nn.Linear(3 * img_size**2, 2))
        model.pretrained_cfg = {"fixed_input_size": True}
        return model

    usual = {"input_size": (3, 8, 8), "mean": [0.0] * 3, "std": [1.0] * 3}
    data = SimpleNamespace(resolve_model_data_config=lambda _: usual)
    monkeypatch.setitem(sys.modules, "timm", SimpleNamespace(create_model=create_model, data=data))
    monkeypatch.setenv("DATAWORTH_CACHE", str(tmp_path))
    for size in (None, 4):
        assert embed.embed_images(np.zeros((1, 5, 5, 3), np.uint8), "vit", size).shape == (1, 2)


def test_the_install_hint_names_the_checkout(text_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match=r'pip install "\.\[embed\]"'):
        embed.embed_images(np.zeros((1, 5, 5, 3), np.uint8), "any")
