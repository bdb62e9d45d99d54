"""No modules of the package import each other in a circle, not even inside functions."""

import ast

import numpy as np
from conftest import ROOT
from scipy.sparse.csgraph import connected_components


def run_time_imports(node):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "Relative imports are not followed."
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if for_types else ast.iter_child_nodes(node):
        yield from run_time_imports(child)


def circles(sources):
    """The groups of modules that reach each other, from each module's source by its name."""
    names = sorted(sources)
    imports = np.zeros((len(names), len(names)), bool)
    for place, name in enumerate(names):
        for path in run_time_imports(ast.parse(sources[name])):
            if (module := path if path in sources else path.rpartition(".")[0]) in sources:
                imports[place, names.index(module)] = True
    count, group = connected_components(imports, connection="strong")
    groups = (np.array(names)[group == each].tolist() for each in range(count))
    return [members for members in groups if len(members) > 1]


def test_a_circle_counts_inside_a_function_but_not_for_types():
    sources = {"p.a": "from p import b", "p.b": "import p.c"}
    late, typed = "def f():\n    from p.a import x", "if TYPE_CHECKING:\n    from p.a import x"
    assert circles(sources | {"p.c": late}) == [["p.a", "p.b", "p.c"]]
    assert circles(sources | {"p.c": typed}) == []


def test_the_package_has_no_circle():
    files = {
        ".".join(file.relative_to(ROOT / "src").with_suffix("").parts): file
        for file in (ROOT / "src").rglob("*.py")
    }
    sources = {name.removesuffix(".__init__"): f.read_text("utf-8") for name, f in files.items()}
    assert "dataworth.api" in sources and circles(sources) == []
