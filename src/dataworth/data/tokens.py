"""Conversations and a table's texts as rows of tokens, by a transformers tokenizer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dataworth.arrays import Ints
from dataworth.data.conversations import Conversation, Message, conversations
from dataworth.data.dataset import FIELDS, Dataset, Rows
from dataworth.data.streamed import Items, Streamed, content_hash
from dataworth.errors import InputError, first_line

NO_LOSS = -100  # the label of a token that has none, as transformers spells it
MIN_PROMPT_SHARE = 0.25  # of a row that is cut, which its prompt keeps beside a long response
Tokens = Mapping[str, Ints]  # input_ids, and a conversation's labels or a pair's token_type_ids


@dataclass(frozen=True)
class Padding:
    """Collates rows on the right. Texts get a `label`, which `Streamed.batch` fills."""

    pad: int

    def __call__(self, items: list[Any]) -> dict[str, Any]:
        import torch
        from torch.nn.utils.rnn import pad_sequence

        rows = [getattr(item, "tokens", item) for item in items]
        rows = [{**row, "attention_mask": np.ones_like(row["input_ids"])} for row in rows]
        fill = {"input_ids": self.pad, "labels": NO_LOSS}
        batch = {
            key: pad_sequence([torch.tensor(row[key]) for row in rows], True, fill.get(key, 0))
            for key in rows[0]
        }
        return batch if "labels" in batch else batch | {"label": torch.zeros(len(rows)).long()}


def tokenized(data: Dataset, tokenizer: Any, max_length: int) -> Dataset:
    """Rows that have their tokens already stay as they are."""
    roles: dict[str, Any] = {}
    notes, collate = list[str](), Padding(tokenizer.pad_token_id)
    for role, field in FIELDS.items():
        if (rows := getattr(data, field)) is None or _has_tokens(rows):
            continue
        items: list[Any] = conversations(rows)
        if items:
            whole = [_of_conversation(item, tokenizer) for item in items]
            tokens = [_shortened(row, max_length) for row in whole]
            cut = sum(len(row["input_ids"]) > max_length for row in whole)
            items = [replace(item, tokens=row) for item, row in zip(items, tokens, strict=True)]
            label, how = None, "from the start of the prompt"
        else:
            tokens, cut = _of_texts(_texts(data, role, notes), tokenizer, max_length)
            items, label, how = tokens, "label", "at the end"
        if cut:
            notes.append(
                f"{cut:,} of the {len(rows):,} {'training' if role == 'pool' else role} rows were "
                f"cut to {max_length:,} tokens (learner.max_length), {how}."
            )
        hashes = np.frombuffer(b"".join(map(content_hash, tokens)), np.uint64)
        shape = (round(np.mean([len(row["input_ids"]) for row in tokens])),)
        made = Items(items, items, collate, label, hashes, shape)
        roles[field] = replace(rows, X=Streamed.of(made))
    notes = [note for note in dict.fromkeys(notes) if note not in data.notes]
    return replace(data, notes=[*data.notes, *notes], **roles) if roles else data


def token_counts(X: Streamed) -> Ints:
    items = (X.parts[part].plain[index] for part, index in zip(X.part, X.index, strict=True))
    return np.array([len(getattr(item, "tokens", item)["input_ids"]) for item in items])


def _has_tokens(rows: Rows) -> bool:
    return isinstance(rows.X, Streamed) and isinstance(rows.X.parts[0].collate, Padding)


def _of_conversation(item: Conversation, tokenizer: Any) -> Tokens:
    templated = bool(tokenizer.chat_template)
    try:
        text, spans = (_templated if templated else _joined)(item.messages, tokenizer)
    except Exception as error:  # templates raise what they like
        raise InputError(
            f"The tokenizer's chat template refuses row {item.id} ({first_line(error)[:200]}): "
            "change that row's roles."
        ) from error
    encoded = tokenizer(
        text, add_special_tokens=not templated, return_offsets_mapping=True, verbose=False
    )
    ids, ends = np.array(encoded["input_ids"]), np.array(encoded["offset_mapping"])[:, 1]
    has_loss = np.any([(ends > start) & (ends <= end) for start, end in spans], 0)
    has_loss[0] = False  # nothing predicts it
    if not has_loss.any():
        raise InputError(f"The response of row {item.id} has no token: correct or remove it.")
    return {"input_ids": ids, "labels": np.where(has_loss, ids, NO_LOSS)}


def _joined(messages: Sequence[Message], tokenizer: Any) -> tuple[str, list[tuple[int, int]]]:
    """A message on each line, with the end token after a response. And the responses' spans."""
    text, spans = "", []
    for role, content in messages:
        start = len(text := text + "\n" * bool(text))
        text += content + (tokenizer.eos_token or "") * (role == "assistant")
        spans += [(start, len(text))] * (role == "assistant")
    return text, spans


def _templated(messages: Sequence[Message], tokenizer: Any) -> tuple[str, list[tuple[int, int]]]:
    """A response's span runs from the generation prompt's end to that of its turn."""

    def first(count: int, **options: bool) -> str:
        turns = [message._asdict() for message in messages[:count]]
        return tokenizer.apply_chat_template(turns, tokenize=False, **options)

    text, spans, end = first(len(messages)), [], 0
    for place, (role, content) in enumerate(messages):
        last = place == len(messages) - 1
        start = text.rfind(content.strip()) if last else text.find(content.strip(), end)
        end = end if start < 0 else start + len(content.strip())
        if role != "assistant" or not place:
            continue
        before, through = first(place, add_generation_prompt=True), first(place + 1)
        if text.startswith(through) and through.startswith(before):
            spans.append((len(before), end := len(through)))
        elif start >= 0:  # a template may write a turn otherwise once more follow it
            spans.append((start, len(text) if last else end))
    return text, spans or [(0, 0)]


def _shortened(tokens: Tokens, max_length: int) -> Tokens:
    """The last response stays whole if it can, with as much as fits of what comes before it."""
    labels = tokens["labels"]
    if len(labels) <= max_length:
        return tokens
    last = np.flatnonzero(labels != NO_LOSS)[-1]
    response = np.flatnonzero(labels[:last] == NO_LOSS)[-1] + 1
    prompt = min(response, max(int(MIN_PROMPT_SHARE * max_length), 1))
    end = min(last + 1, response - prompt + max_length)
    kept = {key: row[max(end - max_length, 0) : end].copy() for key, row in tokens.items()}
    kept["labels"][0] = NO_LOSS
    return kept


def _texts(data: Dataset, role: str, notes: list[str]) -> list[list[str]]:
    """One column of texts, or a pair of them. Any further ones join the second."""
    from dataworth.data.readers.tables import encoders, raw
    from dataworth.data.readers.tables.table_encoder import TableEncoder

    features = data.encoder.features if isinstance(data.encoder, TableEncoder) else ()
    texts = [x for x, own in features if isinstance(own, encoders.Text | encoders.Embedding)]
    texts = texts or [x for x, own in features if isinstance(own, encoders.Category)]
    if not texts or data.cells is None or not raw.has_cells(data):
        raise InputError(
            "learner=hf reads text: give a table with a text column, a list of texts, or "
            "data=chat. For a Dataset of tokens, use learner=module."
        )
    if len(texts) < len(features):
        names = ", ".join(repr(str(data.cells.columns[place])) for place in texts)
        notes.append(f"The model reads {names}, and no other column.")
    table = raw.columns_by_role(data)[role]
    first, *more = (table.cells(x).astype("string").fillna("").tolist() for x in texts)
    return [first, list(map("\n".join, zip(*more, strict=True)))] if more else [first]


def _of_texts(texts: list[list[str]], tokenizer: Any, max_length: int) -> tuple[list[Tokens], int]:
    """And how many were cut."""
    texts = [[text or " " for text in column] for column in texts]  # a row needs a token
    cut = sum(len(row) > max_length for row in tokenizer(*texts, verbose=False)["input_ids"])
    encoded = tokenizer(*texts, truncation=True, max_length=max_length)
    keys = ["input_ids", "token_type_ids"][: 1 + (len(texts) > 1 and "token_type_ids" in encoded)]
    rows = zip(*(map(np.array, encoded[key]) for key in keys), strict=True)
    return [dict(zip(keys, row, strict=True)) for row in rows], cut
