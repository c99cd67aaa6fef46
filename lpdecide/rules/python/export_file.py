"""A rule as a Python file that needs only the standard library."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from types import CodeType
from typing import Any

from lpdecide.errors import InputError
from lpdecide.rules.lowering.definitions import Target
from lpdecide.rules.lowering.lowered import lowered
from lpdecide.rules.parts import RuleParts
from lpdecide.rules.python import runtime
from lpdecide.rules.python.expression_text import ExpressionWriter, literal
from lpdecide.rules.python.function_text import body
from lpdecide.util import text

_TARGET = Target("Python", 200_000, 20_000)
_HEAD = '''"""A decision rule, written by lpdecide. It needs only the standard library."""

from __future__ import annotations

'''
_SIGNATURE = '''def decide(record, draw=None):
    """The action for a mapping of columns to values. Raises ValueError if there is none.

    Where the rule draws, it uses ``draw``, a uniform number in [0, 1), or else a fresh one.
    """'''
_HELPERS = (runtime.number, runtime.finder, runtime.among, text.value_of, text.fold, text.tidy)
# The line that gives each name, for a file that uses it.
_IMPORTS = {
    "re": "import re",
    "unicodedata": "import unicodedata",
    "suppress": "from contextlib import suppress",
    "datetime": "from datetime import UTC, datetime",
    "Decimal": "from decimal import Decimal",
    "lru_cache": "from functools import lru_cache",
    "nan": "from math import exp, inf, isnan, log, nan",
    "random": "from random import random",
}
_CONSTANTS = ("NO_NUMBER", "WRITTEN_NUMBER", "WRITTEN_TIME")


def to_python(rule: RuleParts, columns: Mapping[Any, str] | None) -> str:
    write = ExpressionWriter({})
    lines = body(lowered(rule, _TARGET, columns), write, lambda at: literal(rule.actions[at]))
    parts = ["\n".join([_SIGNATURE, *lines])]
    tables = "\n".join(f"{name} = {value}" for value, name in write.constants.items())
    used = names_in(compiled(f"{parts[0]}\n{tables}"))
    for helper in _HELPERS:
        if helper.__name__ in used:
            parts.append(inspect.getsource(helper).rstrip())
            used |= names_in(compile(_HEAD + parts[-1], "", "exec"))
    constants = [
        f"{name} = {_constant(getattr(text, name))}" for name in _CONSTANTS if name in used
    ]
    used |= {"nan"} | ({"re"} if "WRITTEN_TIME" in used else set())
    imports = "\n".join(line for name, line in _IMPORTS.items() if name in used)
    last = "\n".join(filter(None, [*constants, tables]))
    return "\n\n\n".join(filter(None, [_HEAD + imports, *parts, last])) + "\n"


def _constant(value: Any) -> str:
    return repr(value) if isinstance(value, tuple) else f"re.compile({value.pattern!r})"


def compiled(source: str) -> CodeType:
    try:
        return compile(source, "<rule>", "exec")
    except (RecursionError, MemoryError, SyntaxError) as error:
        raise InputError(f"this rule is too large for Python ({error}); use apply") from None


def names_in(code: CodeType) -> set[str]:
    inner = (names_in(part) for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*inner)
