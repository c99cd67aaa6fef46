"""The rules of the layout that import-linter cannot check."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

from tests.conftest import ROOT

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in (ROOT / "lpdecide").rglob("*.py")
    if path.stem != "__init__"
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{name.name}" for name in node.names)


def test_the_imports_have_no_cycle():
    graph = {name: FILES.keys() & imports_of(path) for name, path in FILES.items()}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("lpdecide.lp.master") < order.index("lpdecide.api")


def test_each_file_has_a_name_of_its_own():
    names = Counter(path.name for path in FILES.values())
    assert [name for name, count in names.items() if count > 1] == []


def test_no_init_file_defines_anything():
    paths = list((ROOT / "lpdecide").rglob("__init__.py"))
    statements = (node for path in paths for node in ast.parse(path.read_text("utf-8")).body)
    assert len(paths) > 10
    assert not any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in statements)


def test_every_lp_goes_through_the_back_ends():
    solvers = {"scipy.optimize.linprog", "scipy.optimize.milp"}
    callers = [name for name, path in FILES.items() if solvers & set(imports_of(path))]
    assert callers == ["lpdecide.lp.backends"]


def test_no_test_module_imports_another():
    imported = {name for path in (ROOT / "tests").rglob("*.py") for name in imports_of(path)}
    assert "tests.data" in imported
    assert [name for name in imported if name.startswith("tests.") and ".test_" in name] == []
