"""Read JSON Lines: one object a line, with every cell as the text that was written.

A nested object or list is spread over columns such as ``scores.yes`` and ``scores.0``.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lpdecide.errors import InputError
from lpdecide.files.header import MAX_COLUMNS, SAMPLE_ROWS, column_names
from lpdecide.files.row_batch import Batch, Span
from lpdecide.files.text_file import MAX_LINE, opened, refuse_long_line
from lpdecide.util.text import quoted

SUFFIXES = (".jsonl", ".ndjson")
MAX_DEPTH = 20
_CELLS_AT_ONCE = 1_000_000

Row = dict[str, str | None]


@dataclass(frozen=True)
class JsonLines:
    """``header`` has every key of any line, in order of appearance."""

    path: Path
    header: tuple[str, ...]
    columns: tuple[str, ...]

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    @property
    def sample(self) -> pl.DataFrame:
        return next(self.batches(None, SAMPLE_ROWS)).frame

    def batches(self, columns: Sequence[str] | None, size: int) -> Iterator[Batch]:
        keys = dict(zip(self.columns, self.header, strict=True))
        rows, size = _rows(self.path), min(size, max(_CELLS_AT_ONCE // len(keys), 1))
        while run := list(islice(rows, size)):
            cells = {name: [row.get(keys[name]) for _, row in run] for name in columns or keys}
            span = Span(str(self.path), np.array([number for number, _ in run]))
            yield Batch(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), (span,))


def open_json_lines(path: Path) -> JsonLines:
    """A key may first show on any line, so this reads them all."""
    keys: Row = {}
    for _, row in _rows(path):
        keys |= row
        if len(keys) > MAX_COLUMNS:
            break
    if not keys:
        raise InputError(f"{path}: the file is empty")
    return JsonLines(path, tuple(keys), column_names(list(keys), str(path)))


def _rows(path: Path) -> Iterator[tuple[int, Row]]:
    # An object stays a tuple of pairs, so that a key given twice can be seen.
    decoder = json.JSONDecoder(
        parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=tuple
    )
    with opened(path) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
            refuse_long_line(line, path)
            if line.isspace():
                continue
            try:
                if not isinstance(pairs := decoder.decode(line), tuple):
                    raise ValueError("it is no object")
                row = _flat(pairs, "", {})
                if "\\u" in line:
                    "".join(filter(None, (*row, *row.values()))).encode()
            except (ValueError, RecursionError) as error:
                cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
                raise InputError(
                    f"{path}, row {number}: each line must be one JSON object, such as "
                    f'{{"label": "no", "p_yes": 0.1}} ({getattr(error, "msg", cause)})'
                ) from None
            yield number, row


def _flat(pairs: Any, prefix: str, row: Row, depth: int = 1) -> Row:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    for key, value in pairs:
        name = f"{prefix}{key}"
        if isinstance(value, tuple | list):
            _flat(value if type(value) is tuple else enumerate(value), f"{name}.", row, depth + 1)
        elif name in row:
            raise ValueError(f"the key {quoted(name)} is given twice")
        else:
            row[name] = value if value is None else str(value)
    return row
