"""`data=datamodule`: the user's own LightningDataModule, DataLoader or Dataset."""

from dataclasses import replace
from typing import Any

from dataworth import catalog
from dataworth.data.dataset import Dataset, Task
from dataworth.data.streamed import own_randomness, reseed
from dataworth.data.torch_data import from_torch, is_torch_data
from dataworth.errors import InputError, first_line


def datamodule(
    module: Any, label: bool | int | str | None, task: Task | None, **settings: Any
) -> Dataset:
    """`module` is one of those, or what makes one. It gets the `settings` that are not ours."""
    if module is None:
        raise InputError("data=datamodule needs your class: add data.module=package.module.Name.")
    given = catalog.resolve("data.module", module) if isinstance(module, str) else module
    name = getattr(given, "__name__", type(given).__name__)
    ours = catalog.defaults("data", "datamodule")
    options = {key: x for key, x in settings.items() if key not in ours}
    if callable(given) and not is_torch_data(given):
        with own_randomness():
            reseed(0)
            try:
                given = given(**catalog.built("data", options))
            except Exception as error:  # the user's code
                raise InputError(
                    f"data.module={name} could not be built ({first_line(error)}): give its "
                    "arguments as +data.NAME=VALUE."
                ) from error
    elif options:
        raise InputError(f"data.{min(options)} cannot change an object: build the object with it.")
    if not is_torch_data(given):
        raise InputError(
            f"data.module={name} gives {type(given).__name__}: give a LightningDataModule, a "
            "DataLoader or a Dataset."
        )
    return replace(from_torch({"pool": given}, label, task), name=name)
