"""`--help`: the choices and settings, with the comments that they have in `conf/`.

Hydra's own help reads every config file a hundred times, and drops the comments.
"""

import re
from pathlib import Path

from dataworth import catalog

USAGE = "Choose with group=name, change a setting with key=value, and sweep with -m key=a,b."
HIDDEN = ("defaults", "hydra", "name", "_target_")


def help_text(command: str, purpose: str, arguments: list[str]) -> str:
    """A choice among the `arguments` has its options shown in place of the default's."""
    given = dict(word.partition("=")[::2] for word in arguments)
    parts = [f"{purpose}\n{USAGE}\nAdd a choice to see its options, as in data=table --help."]
    for group, usual in catalog.settings(command).items():
        if names := catalog.names(group):
            name = given[group] if given.get(group) in names else usual
            lines = _settings(catalog.CONF / group / f"{name}.yaml") if name in names else {}
            options = (f"\n  {group}.{line}" for line in lines.values() if group != "experiment")
            parts.append(f"{group}={name or 'null'}  # {', '.join(names)}{''.join(options)}")
    return "\n\n".join([*parts, "\n".join(_settings(catalog.CONF / f"{command}.yaml").values())])


def _settings(path: Path) -> dict[str, str]:
    """The lines of each top-level key, those of included files first."""
    text, found = path.read_text(encoding="utf-8"), dict[str, str]()
    for included in re.findall(r"^  - (?!_self_)(\w+)$", text, re.M):
        found |= _settings(path.with_stem(included))
    blocks = re.finditer(r"^(\w+):.*(\n  .*)*", text, re.M)
    return found | {block[1]: block[0] for block in blocks if block[1] not in HIDDEN}
