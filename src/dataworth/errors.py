"""The errors that a user can act on. Each message is one line with the cause and the fix."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class DataworthError(Exception):
    """The command line prints these without a traceback."""


class InputError(DataworthError, ValueError):
    """A setting or a data set that cannot be used."""


class FitError(DataworthError, RuntimeError):
    """A learner raised, diverged or did not converge."""


def unknown(what: str, given: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    names = [str(name) for name in known]
    begun = [name for name in names if name.startswith(str(given)) and len(str(given)) > 2]
    near = begun or difflib.get_close_matches(str(given), names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    choices = f" Choose from: {listed}." if names else " There are none to choose from."
    return InputError(f"Unknown {what} {given!r}.{hint}{choices}")


def first_line(error: BaseException) -> str:
    """Another library's error, cut to fit inside one of ours."""
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


@contextmanager
def as_fit_error(what: str, fix: str) -> Iterator[None]:
    """Around the user's learner, which may raise anything."""
    try:
        yield
    except DataworthError:
        raise
    except Exception as error:
        raise FitError(f"{what} ({first_line(error).rstrip('.')}): {fix}.") from error
