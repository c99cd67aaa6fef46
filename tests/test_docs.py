"""Run every example in the README, the docs and the docstrings.

In a page, a ``python`` block runs, a ``pycon`` block is a doctest, and a ``yaml`` block that starts
with ``# NAME.yaml`` is written to that file. In a ``console`` block each ``$ lpdecide`` line runs,
and the lines shown below it must be in its output. Its exit status must be 0, or what a following
``$ echo $?`` shows.
"""

import doctest
import importlib
import re
import shutil
from pathlib import Path

import pytest
from sybil import Sybil
from sybil.evaluators.doctest import DocTestEvaluator
from sybil.parsers.abstract import DocTestStringParser
from sybil.parsers.markdown import CodeBlockParser, PythonCodeBlockParser

import lpdecide as lpd
from tests.conftest import CASES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
DOCUMENTED = [path for path in sorted(ROOT.glob("lpdecide/**/*.py")) if ">>>" in path.read_text()]


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def write_case(example):
    if named := re.match(r"# (\S+\.yaml)\n", example.parsed):
        Path(named[1]).write_text(example.parsed, encoding="utf-8")


def run_doctest(example):
    parser = DocTestStringParser(DocTestEvaluator(doctest.ELLIPSIS))
    for region in parser(example.parsed, str(example.path)):
        example.parsed = region.parsed
        if failure := region.evaluator(example):
            return failure
    return None


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_examples_of_a_page_work(page, command):
    def run_console(example):
        for part in example.parsed.replace("\\\n", " ").split("$ lpdecide ")[1:]:
            part, _, status = part.partition("$ echo $?\n")
            line, *shown = part.splitlines()
            ran = command(line)
            assert ran.status == int(status or 0), ran.out + ran.err
            for expected in shown:
                assert expected.strip().strip(".") in ran.out + ran.err, ran.out

    shutil.copytree(CASES, "cases")
    Path("docs", "images").mkdir(parents=True)
    parsers = [
        PythonCodeBlockParser(),
        CodeBlockParser("pycon", run_doctest),
        CodeBlockParser("yaml", write_case),
        CodeBlockParser("console", run_console),
    ]
    for example in Sybil(parsers).parse(page):
        example.evaluate()
    links = re.findall(r"\]\((?!https?:)([^)#]+\.[a-z]+)[)#]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("path", DOCUMENTED, ids=name_of)
def test_the_examples_in_docstrings_work(path):
    name = name_of(path).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    module = importlib.import_module(name)
    results = doctest.testmod(module, extraglobs={"lpd": lpd, "Problem": lpd.Problem})
    assert results.attempted
    assert not results.failed
