"""The size of the tree that a user asks for, and the columns that it may ask about."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from lpdecide.errors import InputError
from lpdecide.model.sample import Covariate
from lpdecide.util.text import fold, parse_number, quoted, suggestion

MAX_DEPTH, MAX_CUTS = 6, 1_000

# What a question is about: a score, by its position, or any other column.
Subject = int | Covariate

_KEYS = ("depth", "leaves", "columns", "min_rows", "cuts")


@dataclass(frozen=True)
class TreeSize:
    """``columns`` are as the user named them. Binding settles the ``subjects``."""

    depth: int
    leaves: int
    columns: tuple[str, ...] | None = None
    min_rows: int = 0
    cuts: int = 32
    subjects: tuple[Subject, ...] = ()

    def with_leaves(self, leaves: int) -> TreeSize:
        """No deeper than so many leaves can be."""
        return replace(self, depth=min(self.depth, leaves - 1), leaves=min(leaves, 2**self.depth))

    def __str__(self) -> str:
        parts = [f"depth {self.depth}"]
        parts += [f"at most {self.leaves} leaves"] * (self.leaves < 2**self.depth)
        parts += [f"{self.min_rows:,} rows in each leaf"] * (self.min_rows > 1)
        return " and ".join([", ".join(parts[:-1]), parts[-1]]) if parts[1:] else parts[0]


def read_tree(given: Any) -> TreeSize:
    """From ``{depth, leaves, columns, min_rows, cuts}``, or from a depth alone."""
    if isinstance(given, TreeSize):
        return given
    keys = (
        {fold(k): v for k, v in given.items()} if isinstance(given, Mapping) else {"depth": given}
    )
    keys = {key: value for key, value in keys.items() if value is not None}
    for key in keys:
        if key not in _KEYS:
            raise InputError(f"tree: unknown key {quoted(key)}; {suggestion(key, _KEYS)}")
    if "depth" not in keys and "leaves" not in keys:
        raise InputError("tree: give its depth or its leaves, as in {depth: 2}")

    def whole(key: str, default: int, low: int, high: float) -> int:
        number = parse_number(keys.get(key, default), f"tree, {key}")
        if number % 1 or not low <= number <= high:
            most = f"to {high:,}" if high < float("inf") else "up"
            raise InputError(f"tree, {key}: give a whole number from {low} {most}, not {number:g}")
        return int(number)

    columns = keys.get("columns")
    if columns is not None:
        columns = tuple(map(str, [columns] if isinstance(columns, str | int) else columns))
        if not columns:
            raise InputError("tree, columns: name at least one, or leave the key out")
    depth = whole("depth", MAX_DEPTH, 0, MAX_DEPTH)
    rest = whole("min_rows", 0, 0, float("inf")), whole("cuts", TreeSize.cuts, 1, MAX_CUTS)
    return TreeSize(depth, 2**depth, columns, *rest).with_leaves(
        whole("leaves", 2**depth, 1, float("inf"))
    )
