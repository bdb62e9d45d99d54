"""`data.positive`: from a label as the user spells it to its class number."""

from dataworth.arrays import Array
from dataworth.data.readers.tables.spellings import family
from dataworth.errors import InputError, unknown

# YAML reads all of these as true or false, so the user's own word is lost.
BOOLEANS = {True: ("true", "yes", "on", "1"), False: ("false", "no", "off", "0")}


def positive_class(label: object, classes: Array | None) -> int:
    if classes is None:
        raise InputError(
            f"data.positive={label} names a class, but the targets are numbers: leave it out."
        )
    names = [str(name) for name in classes.tolist()]
    if isinstance(label, str) and label in names:
        return names.index(label)
    wanted = BOOLEANS[label] if isinstance(label, bool) else (family(str(label)),)
    matches = [number for number, name in enumerate(names) if family(name) in wanted]
    if not matches:
        raise unknown("class for data.positive:", label, names)
    if len(matches) > 1:
        first, second = (names[number] for number in matches[:2])
        raise InputError(
            f"data.positive={label} may be {first!r} or {second!r}: spell it exactly and as text, "
            f"as in \"data.positive='{first}'\"."
        )
    return matches[0]
