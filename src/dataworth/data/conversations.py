"""Conversations as streamed rows, and the usual ways in which JSON spells one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dataworth.arrays import Ints
from dataworth.data.dataset import Rows
from dataworth.data.streamed import Items, Streamed, content_hash

if TYPE_CHECKING:
    import pandas as pd

MESSAGES = ("messages", "conversations", "conversation")
PROMPTS = ("prompt", "instruction", "question")
INPUTS = ("input", "context")  # which follow the prompt, or stand for it
RESPONSES = ("response", "completion", "output", "answer")
ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "bot": "assistant"}


class Message(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True, eq=False)
class Conversation:
    """It ends with a response. A learner adds the tokens, and which of them have a loss."""

    messages: tuple[Message, ...]
    line: bytes  # as the user's file has it, without its line feed
    id: int | str
    group: str | None = None
    tokens: Mapping[str, Ints] | None = None


def as_rows(items: Sequence[Conversation]) -> Rows:
    hashes = np.frombuffer(b"".join(content_hash(item.messages) for item in items), np.uint64)
    return Rows(Streamed.of(Items(items, items, list, None, hashes)), np.zeros(len(items)))


def conversations(rows: Rows) -> list[Conversation]:
    """Those that the rows stand for. Rows of any other kind give none."""
    X = rows.X
    if not isinstance(X, Streamed) or not isinstance(X.parts[0].plain, list):
        return []
    if not isinstance(X.parts[0].plain[0], Conversation):
        return []
    return [X.parts[part].plain[index] for part, index in zip(X.part, X.index, strict=True)]


def write_json_lines(path: Path, items: Sequence[Conversation]) -> None:
    path.write_bytes(b"".join(item.line + b"\n" for item in items))


def as_cells(items: Sequence[Conversation]) -> "pd.DataFrame":
    """What a page shows: the last response, and all that comes before it."""
    import pandas as pd

    def prompt(messages: Sequence[Message]) -> str:
        named = (f"{role}: {content}" for role, content in messages)
        return "\n".join(named) if messages[1:] else messages[0].content

    cells = [(prompt(item.messages[:-1]), item.messages[-1].content) for item in items]
    return pd.DataFrame(cells, columns=["prompt", "response"], dtype=object)


def messages_of(record: object) -> tuple[Message, ...]:
    """Up to the last response. A `ValueError` says what the record lacks."""
    if not isinstance(record, Mapping):
        raise ValueError("is not a JSON object")
    if (listed := _first(record, MESSAGES)) is not None:
        messages = _messages(listed, "user")
    else:
        asked = [x for x in (_first(record, PROMPTS), _first(record, INPUTS)) if x]
        if not asked or (response := _first(record, RESPONSES)) is None:
            keys = ", ".join(map(repr, list(record)[:8])) or "none"
            raise ValueError(f"has no {'response' if asked else 'prompt'} (its keys: {keys})")
        prompt = asked[0] if isinstance(asked[0], list) else "\n\n".join(map(_text, asked))
        messages = [*_messages(prompt, "user"), *_messages(response, "assistant")]
    if record.get("system") and all(message.role != "system" for message in messages):
        messages.insert(0, Message("system", _text(record["system"])))
    responses = [i for i, (role, text) in enumerate(messages) if role == "assistant" and text]
    if not any(responses):
        raise ValueError("has no prompt" if responses else "has no response, or an empty one")
    return tuple(messages[: responses[-1] + 1])


def _first(record: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _messages(given: Any, role: str) -> list[Message]:
    """From a list of messages, or from one text of this `role`."""
    if not isinstance(given, list):
        return [Message(role, _text(given))]
    messages = []
    for turn in given:
        if not isinstance(turn, Mapping) or (speaker := _first(turn, ("role", "from"))) is None:
            raise ValueError("has a message with no role")
        if (content := _first(turn, ("content", "value"))) is None:
            raise ValueError("has a message with no content")
        speaker = str(speaker).lower()
        messages.append(Message(ROLES.get(speaker, speaker), _text(content)))
    return messages


def _text(content: Any) -> str:
    if isinstance(content, list) and all(isinstance(x, Mapping) and "text" in x for x in content):
        return "".join(_text(part["text"]) for part in content)
    if not isinstance(content, str | int | float):
        raise ValueError("has a message that is not text")
    return str(content).encode(errors="replace").decode()  # JSON may spell half of a character
