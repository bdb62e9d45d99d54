"""The user's own source files behind a module. Nothing is imported to find them."""

import ast
import importlib.util
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType

_NOT_THE_USERS = (Path(os.__file__).resolve().parent, Path(__file__).resolve().parents[1])


def source_file(module: ModuleType | None) -> Path | None:
    """None for a module of the standard library, of an installed package or of dataworth."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file).resolve() if file and Path(file).is_file() and _is_users(file) else None


def with_imports(files: Iterable[Path]) -> set[Path]:
    """These files and each one of the user's that they import, also inside functions."""
    seen: set[Path] = set()
    waiting = list(files)
    while waiting:
        if (file := waiting.pop().resolve()) not in seen:
            seen.add(file)
            waiting += _imported_by(file)
    return seen


def module_files(name: str) -> Iterator[Path]:
    """The user's files that `import name` runs."""
    top, *rest = name.split(".")
    with suppress(ImportError, ValueError):
        if top != "__main__" and (spec := importlib.util.find_spec(top)):
            if spec.origin and Path(spec.origin).is_file() and _is_users(spec.origin):
                yield Path(spec.origin)
            for package in filter(_is_users, spec.submodule_search_locations or ()):
                yield from _files_along(Path(package), rest)


def _imported_by(file: Path) -> Iterator[Path]:
    with suppress(SyntaxError, ValueError):  # a compiled extension shows no imports
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from module_files(alias.name)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:  # which may be a submodule
                    parts = [*(node.module.split(".") if node.module else []), alias.name]
                    if not node.level:
                        yield from module_files(".".join(parts))
                    elif node.level <= len(file.parents):
                        yield from _files_along(file.parents[node.level - 1], parts)


def _files_along(package: Path, parts: list[str]) -> Iterator[Path]:
    candidates = [package / "__init__.py"]
    for part in parts:
        candidates += [package / f"{part}.py", package / part / "__init__.py"]
        package /= part
    return filter(Path.is_file, candidates)


def _is_users(location: str) -> bool:
    path = Path(location).resolve()
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.is_relative_to, _NOT_THE_USERS))
