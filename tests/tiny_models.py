"""Tiny transformers models with a tokenizer of whole words, built on the spot."""

import json

import numpy as np
import torch

COLOURS, ANIMALS = ["red", "green", "blue"], ["cat", "dog", "hen"]
FILLERS = ["the", "a", "big", "old", "my", "that"]
WORDS = [*COLOURS, *ANIMALS, *FILLERS, "colour", "animal", "user", "assistant", "system", ":"]


def tokenizer(template=None, known=WORDS):
    """With no pad token."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    vocabulary = {word: number for number, word in enumerate(["<end>", "<unk>", *known])}
    words = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    made = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>", unk_token="<unk>")
    made.chat_template = template
    return made


def model(kind="gpt2"):
    import transformers

    torch.manual_seed(0)
    sizes = {"vocab_size": len(WORDS) + 2, "hidden_size": 32, "max_position_embeddings": 32}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.2}
    sizes |= {"bos_token_id": 0, "eos_token_id": 0}
    if kind != "gpt2":
        sizes |= {"intermediate_size": 32, "num_key_value_heads": 2, "head_dim": 16}
    if kind == "gemma2":  # which squashes its logits after the output layer
        sizes["final_logit_softcapping"] = 1.0
    head = (
        transformers.AutoModelForMaskedLM if kind == "bert" else transformers.AutoModelForCausalLM
    )
    return head.from_config(transformers.AutoConfig.for_model(kind, **sizes)).eval()


def saved(folder, kind="gpt2", known=WORDS):
    model(kind).save_pretrained(folder)
    tokenizer(known=known).save_pretrained(folder)
    return str(folder)


def examples(count, task, seed):
    """Prompts of several lengths that name a colour and an animal, and ask for one of them."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        named = {"colour": rng.choice(COLOURS), "animal": rng.choice(ANIMALS)}
        words = [*rng.choice(FILLERS, rng.integers(1, 5)), *named.values(), task]
        yield {"prompt": " ".join(words), "response": str(named[task])}


def written(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)
