"""A fitted encoder to and from plain JSON and arrays. Reading one runs no stored code."""

import dataclasses
from typing import Any, get_args

import numpy as np

from dataworth.arrays import Array


def to_plain(thing: Any, arrays: dict[str, Array]) -> Any:
    """`thing` as JSON data. Its arrays go into `arrays`, and their keys stand for them."""
    if dataclasses.is_dataclass(thing):
        fields = {
            f.name: to_plain(getattr(thing, f.name), arrays) for f in dataclasses.fields(thing)
        }
        return {"type": type(thing).__name__, "fields": fields}
    if isinstance(thing, np.ndarray):
        arrays[key := f"encoder{len(arrays)}"] = thing
        return {"array": key}
    if isinstance(thing, list | tuple):
        return [to_plain(item, arrays) for item in thing]
    if isinstance(thing, dict):
        return {"texts": thing}
    return thing.item() if isinstance(thing, np.generic) else thing


def from_plain(plain: Any, arrays: dict[str, Array]) -> Any:
    """The reverse of `to_plain`. It takes the arrays that it uses out of `arrays`."""
    if isinstance(plain, list):
        return [from_plain(item, arrays) for item in plain]
    if not isinstance(plain, dict):
        return plain
    if "type" not in plain:
        return arrays.pop(plain["array"]) if "array" in plain else plain["texts"]
    fields = {name: from_plain(item, arrays) for name, item in dict(plain["fields"]).items()}
    return _types()[plain["type"]](**fields)


def _types() -> dict[str, type]:
    """The only types that a file can name."""
    from dataworth.data.readers.image_encoder import ImageEncoder
    from dataworth.data.readers.rendering import Rendering
    from dataworth.data.readers.tables import encoders, labels
    from dataworth.data.readers.tables.numbers import NumberFormat
    from dataworth.data.readers.tables.options import Options
    from dataworth.data.readers.tables.table_encoder import TableEncoder
    from dataworth.data.sparse import SparseEncoder

    parts = (
        Options,
        NumberFormat,
        encoders.Scaler,
        labels.Levels,
        labels.Classes,
        labels.Targets,
        Rendering,
    )
    kinds = (TableEncoder, SparseEncoder, ImageEncoder, *get_args(encoders.ColumnEncoder), *parts)
    return {kind.__name__: kind for kind in kinds}
