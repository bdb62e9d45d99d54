"""A digest of any Python object: its parameters, and the user's code behind it.

It is the same in every process. Code of installed libraries counts only by its name. A module of
the user's counts as a whole file, with the files that it imports. A script or a notebook also
holds the call that resumes a run, so there only the definitions that the object uses count.
"""

import copyreg
import dis
import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from dataworth.problem.user_code import module_files, source_file, with_imports

_SCALARS = (type(None), bool, int, float, complex, str, bytes, type(...))
# Python fills these in for a class. They hold line numbers and caches.
_CLASS_NOISE = {"__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}


def of_object(given: object) -> str:
    """For a function, partial, lambda, class, instance, pipeline, or a container of them."""
    walk = _Walk()
    walk.add(given)
    files = with_imports(walk.files)
    for content in sorted(hashlib.sha256(file.read_bytes()).digest() for file in files):
        walk.digest.update(content)
    return walk.digest.hexdigest()


class _Walk:
    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.files: set[Path] = set()
        # By id, each object's number. Holding the object keeps its id from being used again.
        self.seen: dict[int, tuple[int, object]] = {}

    def add(self, given: object) -> None:
        if type(given) in _SCALARS:
            self.digest.update(f"{given!r},".encode())
        elif id(given) in self.seen:
            self.digest.update(f"@{self.seen[id(given)][0]},".encode())
        else:
            if type(given) not in (tuple, frozenset):  # whether equal ones are shared is chance
                self.seen[id(given)] = len(self.seen), given
            self.digest.update(b"(")
            for part in self._parts(given):
                self.add(part)
            self.digest.update(b")")

    def _parts(self, given: Any) -> Iterator[object]:
        torch = sys.modules.get("torch")
        if type(given) in (list, tuple):
            yield from given
        elif type(given) is dict:  # keywords mean the same in any order
            yield from _sorted_items(given)
        elif isinstance(given, set | frozenset):
            yield from sorted(map(of_object, given))
        elif isinstance(given, np.ndarray) and not given.dtype.hasobject:
            content = hashlib.sha256(given.tobytes()).digest()
            yield from (str(given.dtype), given.shape, content)
        elif torch and torch.nn.parameter.is_lazy(given):
            yield "no weights yet"
        elif torch and isinstance(given, torch.Tensor):
            flat = given.detach().cpu().to_dense().contiguous().reshape(-1)
            yield from (str(given.dtype), tuple(given.shape), flat.view(torch.uint8).numpy())
        elif torch and isinstance(given, torch.nn.Module):
            yield type(given)
            for name, part in vars(given).items():  # a hook's key is a count over the process
                if not isinstance(part, torch.utils.hooks.RemovableHandle):
                    hooks = "_hooks" in name and isinstance(part, dict)
                    yield name, list(part.values()) if hooks else part
        elif isinstance(given, ModuleType):
            self._note(given)
            yield given.__name__
        elif isinstance(given, CodeType):
            yield from (given.co_code, given.co_names, given.co_consts)
        elif isinstance(given, FunctionType):
            yield from self._function(given)
        elif isinstance(given, type):
            yield from self._class(given)
        else:
            yield type(given)
            yield from _state(given)

    def _note(self, module: ModuleType | None) -> bool:
        """Take in the module's file if it is the user's. True for a script or a notebook."""
        if module is None or module.__name__ == "__main__":
            return True
        if file := source_file(module):
            self.files.add(file)
        return False

    def _function(self, function: FunctionType) -> Iterator[object]:
        module = sys.modules.get(function.__globals__.get("__name__", ""))
        in_script = self._note(module)
        yield from (function.__qualname__, getattr(function, "__wrapped__", None))
        if in_script or function.__name__ == "<lambda>":
            yield function.__code__
        if in_script or source_file(module) or "<locals>" in function.__code__.co_qualname:
            yield from (function.__defaults__, function.__kwdefaults__)
            for cell in function.__closure__ or ():
                with suppress(ValueError):  # a variable that has no value yet
                    yield cell.cell_contents
        if in_script:
            for step in _instructions(function.__code__):
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    yield function.__globals__.get(step.argval)
                elif step.opname == "IMPORT_NAME":
                    self.files.update(module_files(step.argval))

    def _class(self, kind: type) -> Iterator[object]:
        module = sys.modules.get(kind.__module__)
        in_script = self._note(module)
        yield from (kind.__module__.partition(".")[0], kind.__qualname__)
        if in_script or source_file(module):
            yield kind.__bases__
        if in_script or (source_file(module) and "<locals>" in kind.__qualname__):
            yield {name: part for name, part in vars(kind).items() if name not in _CLASS_NOISE}


def _state(given: Any) -> Iterator[object]:
    """What pickling would keep of an instance, or else its attributes."""
    if isinstance(given, property):
        yield from (given.fget, given.fset)
    elif isinstance(given, cached_property):
        yield given.func
    elif inspect.ismethod(given):
        yield from (given.__func__, given.__self__)
    elif wrapped := inspect.getattr_static(given, "__wrapped__", None):  # a cache, a staticmethod
        yield getattr(given, "__wrapped__", wrapped)
    else:
        try:
            reduce = copyreg.dispatch_table.get(type(given))
            reduced = reduce(given) if reduce else given.__reduce_ex__(4)
        except (TypeError, ValueError, RuntimeError, AttributeError, pickle.PicklingError):
            yield getattr(given, "__dict__", None)  # of a lock or an open file, say
        else:
            for part in [reduced] if isinstance(reduced, str) else reduced:
                yield list(part) if isinstance(part, Iterator) else part


def _sorted_items(mapping: Mapping[Any, object]) -> list[tuple[object, object]]:
    named = all(isinstance(key, str) for key in mapping)
    return [(key, mapping[key]) for key in (sorted(mapping) if named else mapping)]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
