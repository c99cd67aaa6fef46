"""Read rates and limits from text. Nothing is evaluated."""

from __future__ import annotations

import re

from lpdecide.errors import InputError
from lpdecide.model.measures import NAMED, PLAIN, Limit, Measure, Rate, gap
from lpdecide.util.text import parse_number, quoted, suggestion

MAX_LENGTH = 2_000

_NAME = r"""\s*+("(?:[^"]|"")*+"|'(?:[^']|'')*+'|[^\s,()"'][^,()]*+)\s*+"""
_ARGUMENTS = re.compile(rf"{_NAME}(?:,\s*+(\w++)\s*+={_NAME})?")
_CALL = re.compile(r"([\w -]*+)(?:\((.*)\))?", re.DOTALL)
_COMPARISON = re.compile(r"(.*)(<=|>=|≤|≥)([^()]*)", re.DOTALL)


def parse_measure(text: str) -> Measure:
    """Read a rate such as ``share(review, among=good)``."""
    place = quoted(text, 120)
    call = _CALL.fullmatch(_checked(text))
    if call is None:
        raise InputError(f"{place} is not a rate; write it like miss(CLASS) or error")
    kind, inside = call[1].strip().lower(), (call[2] or "").strip()
    if kind == "gap":
        if inside.lower().startswith("gap") or not inside:
            raise InputError(f"{place}: write a gap like gap(recall(CLASS))")
        return gap(parse_measure(inside))
    if kind in PLAIN:
        if inside:
            raise InputError(f"{place}: {kind} takes no name; for one class write miss(CLASS)")
        return Rate(kind)
    if kind not in NAMED:
        known = [*NAMED, *PLAIN, "gap"]
        raise InputError(f"{place}: unknown rate {quoted(kind)}; {suggestion(kind, known)}")
    arguments = _ARGUMENTS.fullmatch(inside)
    if arguments is None or (arguments[2] or NAMED[kind]).lower() != NAMED[kind]:
        longer = f" or {kind}(NAME, {NAMED[kind]}=NAME)" if NAMED[kind] else ""
        raise InputError(
            f"{place}: write {kind}(NAME){longer}, and quote a name that has a comma or bracket"
        )
    return Rate(kind, _unquoted(arguments[1]), arguments[3] and _unquoted(arguments[3]))


def split_limit(text: str) -> tuple[Measure, str, str]:
    """The rate, the sense and the text of the bound."""
    parts = _COMPARISON.fullmatch(_checked(text))
    if parts is None:
        raise InputError(
            f"{quoted(text, 120)} is not a limit; write RATE <= NUMBER or RATE >= NUMBER"
        )
    return parse_measure(parts[1].strip()), "<=" if parts[2] in ("<=", "≤") else ">=", parts[3]


def as_limit(limit: Limit | str) -> Limit:
    """A `Limit`, from one or from text such as ``miss(cracked) <= 5%``."""
    if isinstance(limit, Limit):
        return limit
    text = str(limit).strip()
    rate, sense, bound = split_limit(text)
    return Limit(rate, sense, parse_number(bound, quoted(text, 120)), text)


def _checked(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise InputError(f"{quoted(text)}: a limit may have at most {MAX_LENGTH:,} characters")
    return text.strip()


def _unquoted(name: str) -> str:
    mark = name[0]
    return name[1:-1].replace(mark * 2, mark) if mark in "\"'" else name.strip()
