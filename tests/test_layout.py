"""No files of the package import each other in a circle, even inside functions."""

import ast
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
