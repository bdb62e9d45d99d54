"""The command that repeats a run, for its page."""

import shlex
from pathlib import Path

from dataworth import catalog


def repeat_command(name: str, overrides: list[str] | None) -> str | None:
    """The same settings, in a new folder. Each word is quoted, so a path is never a command."""
    if overrides is None:
        return None
    installed = catalog.CONF.parent == Path(catalog.__file__).resolve().parent
    words = [word for word in overrides if not word.lstrip("+").startswith(("hydra.", "resume="))]
    return shlex.join([*([f"dataworth-{name}"] if installed else ["python", f"{name}.py"]), *words])
