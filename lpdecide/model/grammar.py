"""Read measures and limits from text. Nothing is evaluated.

measure  =  KIND [ "(" [ NAME or measure ] { setting } ")" ] { setting }
setting  =  "," KEYWORD "=" NAME   or   "|" COLUMN "=" NAME { "," COLUMN "=" NAME }
"""

from __future__ import annotations

import re
from typing import Any

from lpdecide.errors import InputError
from lpdecide.model.measures import (
    MEANS,
    NAMED,
    PARITIES,
    PLAIN,
    SYNONYMS,
    Limit,
    Mean,
    Measure,
    Parity,
    Rate,
)
from lpdecide.util.text import parse_number, quoted, suggestion

MAX_LENGTH = 2_000

_QUOTED = r""""(?:[^"]|"")*+"|'(?:[^']|'')*+'"""
_KEY = rf"""(?:{_QUOTED}|[^\s,()|="'][^,()|=]*+)"""
# A bar is part of a name unless a column and "=" follow it.
_NAME = re.compile(rf"""\s*+({_QUOTED}|(?![\s"'])(?:[^,()|]|\|(?!\s*+{_KEY}\s*+=))++)""")
_SETTING = re.compile(rf"\s*+([,|]?)\s*+({_KEY})\s*+=")
_KIND = re.compile(r"\s*+([\w -]*+)(\(?)")
_CLOSE = re.compile(r"\s*+\)")
_COMPARISON = re.compile(r"(.*)(<=|>=|≤|≥)([^()]*)", re.DOTALL)


def parse_measure(text: str) -> Measure:
    """Read a measure such as ``share(review, among=good | region=west)``."""
    parser = _Parser(_checked(text))
    measure = parser.measure(PARITIES)
    if parser.text[parser.at :].strip():
        raise parser.fault(
            "write a measure like miss(CLASS), error or share(ACTION | COLUMN=VALUE)"
        )
    return measure


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def fault(self, cause: str) -> InputError:
        return InputError(f"{quoted(self.text, 120)}: {cause}")

    def take(self, pattern: re.Pattern[str]) -> Any:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def measure(self, parities: tuple[str, ...]) -> Measure:
        word, opened = self.take(_KIND).groups()
        word, known = word.strip().lower(), [*NAMED, *SYNONYMS, *PLAIN, *PARITIES]
        kind = SYNONYMS.get(word, word)
        if kind not in known:
            raise self.fault(f"unknown measure {quoted(kind)}; {suggestion(kind, known)}")
        if kind in PARITIES:
            if not (opened and parities) or _CLOSE.match(self.text, self.at):
                raise self.fault(f"write a {kind} like {kind}(recall(CLASS), by=COLUMN)")
            inner: Any = self.measure(())
            settings, segment = self.settings(kind, ("by", "min_rows"), opened)
            return Parity(kind, inner.where(segment), **settings)
        name = self.take(_NAME) if opened and kind in NAMED else None
        if kind in NAMED and name is None:
            raise self.fault(_usage(kind))
        second = NAMED.get(kind, "")
        settings, segment = self.settings(kind, (second, "weight", "min_rows"), opened)
        form = Mean if kind in MEANS else Rate
        single = form(
            kind, name and _unquoted(name[1]), settings.pop(second, None), **settings, word=word
        )
        return single.where(segment)

    def settings(self, kind: str, keywords: tuple[str, ...], opened: str) -> tuple[Any, Any]:
        """The keywords inside the brackets, and the segment from inside and after them."""
        settings: dict[str, str] = {}
        segment: dict[str, str] = {}
        while opened and (match := self.take(_SETTING)):
            key = _unquoted(match[2])
            if match[1] != "|" and key.lower() in keywords:
                self.assign(settings, key.lower())
            elif match[1] == "|" or segment:
                self.assign(segment, key)
            else:
                raise self.fault(f"unknown keyword {quoted(key)}; {_usage(kind)}")
        if opened and not self.take(_CLOSE):
            raise self.fault(_usage(kind))
        while (match := _SETTING.match(self.text, self.at)) and match[1] == "|":
            self.assign(segment, _unquoted(self.take(_SETTING)[2]))
        return settings, segment

    def assign(self, settings: dict[str, str], key: str) -> None:
        if key in settings or not (value := self.take(_NAME)):
            raise self.fault(f"give {quoted(key)} one value")
        settings[key] = _unquoted(value[1])


def _usage(kind: str) -> str:
    if kind in PARITIES:
        return f"write {kind}(MEASURE) or {kind}(MEASURE, by=COLUMN, min_rows=N)"
    if kind in PLAIN:
        return f"{kind} takes no name; for one class write miss(CLASS)"
    longer = f" or {kind}(NAME, {NAMED[kind]}=...)" if NAMED[kind] else ""
    return f"write {kind}(NAME){longer}, and quote a name that has a comma or bracket"


def split_limit(text: str) -> tuple[Measure, str, str]:
    """The measure, the sense and the text of the bound."""
    parts = _COMPARISON.fullmatch(_checked(text))
    if parts is None:
        raise InputError(
            f"{quoted(text, 120)} is not a limit; write MEASURE <= NUMBER or MEASURE >= NUMBER"
        )
    return parse_measure(parts[1].strip()), "<=" if parts[2] in ("<=", "≤") else ">=", parts[3]


def as_limit(limit: Limit | str) -> Limit:
    """A `Limit`, from one or from text such as ``miss(cracked) <= 5%``."""
    if isinstance(limit, Limit):
        return limit
    text = str(limit).strip()
    measure, sense, bound = split_limit(text)
    return Limit(measure, sense, parse_number(bound, quoted(text, 120)), text)


def _checked(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise InputError(f"{quoted(text)}: a limit may have at most {MAX_LENGTH:,} characters")
    return text.strip()


def _unquoted(name: str) -> str:
    mark = name[0]
    return name[1:-1].replace(mark * 2, mark) if mark in "\"'" else name.strip()
