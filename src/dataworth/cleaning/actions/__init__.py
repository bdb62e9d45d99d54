"""One way to change the rows in each file."""

from dataworth.cleaning.actions.copies import DropCopies
from dataworth.cleaning.actions.effects import DropHarmful
from dataworth.cleaning.actions.relabel import Relabel
from dataworth.cleaning.actions.relabel_then_drop import RelabelThenDrop
from dataworth.cleaning.actions.repair import Repair
from dataworth.cleaning.actions.sources import DropSources
from dataworth.cleaning.actions.suspects import DropSuspects
from dataworth.cleaning.actions.unaided import Unaided
from dataworth.cleaning.base import Action
from dataworth.errors import InputError, unknown

# The default, and then those with few steps, so that a run that is short of time has tried most.
ACTIONS: tuple[Action, ...] = (
    *(Repair(), DropCopies(), DropSources(), Relabel(), DropSuspects()),
    *(Unaided(Relabel()), Unaided(DropSuspects()), RelabelThenDrop(), DropHarmful()),
)
NAMES = list(dict.fromkeys(action.name for action in ACTIONS))


def actions_named(names: object) -> list[Action]:
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list | tuple) or not names:
        raise InputError(f"actions={names} names no action: list some of {', '.join(NAMES)}.")
    for name in names:
        if str(name) not in NAMES:
            raise unknown("action", name, NAMES)
    actions = [action for action in ACTIONS if action.name in names]
    if DropHarmful.name in names and any(action.reads_suspects for action in actions):
        actions[-1] = DropHarmful(by_doubt=True)  # the suspects are paid for already
    return actions
