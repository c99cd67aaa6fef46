"""Options that several commands take."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from lpdecide.errors import InputError
from lpdecide.util.text import quoted

Output = Annotated[Path, Parameter(alias="-o")]


def score_columns(pairs: tuple[str, ...]) -> dict[str, str]:
    """From each ``--score CLASS=COLUMN``."""
    return _mapping(pairs, "--score", "CLASS=COLUMN, once for each class")


def label_codes(pairs: tuple[str, ...]) -> dict[str, str]:
    """From each ``--code LABEL=CLASS``."""
    return _mapping(pairs, "--code", "LABEL=CLASS, once for each label")


def _mapping(pairs: tuple[str, ...], option: str, form: str) -> dict[str, str]:
    found = {}
    for pair in pairs:
        # A class such as >=50K holds the sign, and so may a column such as P (Class=bad).
        key, *value = re.split(r"(?<![<>])(?<!^)=", pair, maxsplit=1)
        if not value or key in found:
            raise InputError(f"{option}: write {quoted(pair)} as {form}")
        found[key] = value[0]
    return found


def as_options(keys: Mapping[str, Any]) -> list[str]:
    """The words of a command that give these values. What is empty or false is left out."""
    words = []
    for key, given in keys.items():
        option = "--" + key.replace("_", "-")
        if given is None or isinstance(given, bool):
            words += [option] if given else []
            continue
        values = [f"{k}={v}" for k, v in given.items()] if isinstance(given, Mapping) else given
        for value in map(str, values if isinstance(values, list | tuple) else [values]):
            words += [f"{option}={value}"] if value.startswith("-") else [option, value]
    return words
