"""Read CSV, TSV and space-separated files in blocks, with each cell as the text that was written.

polars' own CSV reader pads a short row with nulls and cannot say which row is too long, so
records are split here and counted first.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl

from lpdecide.errors import InputError
from lpdecide.files.cells import unguard_formulas
from lpdecide.files.header import (
    HEADER_ROWS,
    Hints,
    column_names,
    locate_header,
    refuse_rows_above,
)
from lpdecide.files.quoting import Records, Splitter, without_margins
from lpdecide.files.row_batch import Batch, Notation, Span, refuse_gaps
from lpdecide.files.text_file import MAX_LINE, SAVE_AS_UTF8, format_of, opened, refuse_long_line
from lpdecide.util.text import quoted

BLOCK = 4_000_000  # characters read at a time
_SAMPLE_ROWS, _SAMPLE_CELLS, _WIDE = 1_000, 100_000, 1_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SEPARATORS = "\t;,|"  # on a tie the comma loses, since it also serves as a decimal mark


@dataclass(frozen=True)
class Delimited:
    """A text file whose separator and header have been found."""

    path: Path
    separator: str
    padded: bool  # a space follows each separator, and is no part of the cell
    header_row: int
    header: tuple[str, ...]
    columns: tuple[str, ...]
    notation: Notation

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    @property
    def has_bom(self) -> bool:
        with opened(self.path, "utf-8") as file:
            return file.read(1) == "\ufeff"

    @property
    def has_decimal_commas(self) -> bool:
        marks = self.notation.marks
        return marks == {","} or ("," in marks and self.separator == ";")

    def batches(self, columns: Sequence[str] | None, size: int) -> Iterator[Batch]:
        source, width = str(self.path), len(self.columns)
        wanted = self.columns if columns is None else columns
        positions = {name: index for index, name in enumerate(self.columns)}
        previous = self.header_row
        for first_row, records in self._records():
            cells, starts, lengths = records.cells, records.starts, records.lengths
            rows = first_row + np.arange(len(lengths))
            keep = (rows > self.header_row) & ~records.blank()
            starts, rows, lengths = starts[keep], rows[keep], lengths[keep]
            if (ragged := np.flatnonzero(lengths != width)).size:
                raise self._ragged(rows[ragged[0]], lengths[ragged[0]])
            if width == 1:
                refuse_gaps(source, rows, previous)
                previous += len(rows)
            frame = pl.DataFrame({name: cells.gather(starts + positions[name]) for name in wanted})
            yield from Batch(frame, (Span(source, rows),), self.notation).split(wanted, size)

    def _records(self) -> Iterator[tuple[int, Records]]:
        """Per block: the number of its first row, and its records."""
        splitter, row, rest = Splitter(self.separator, self.padded, len(self.columns)), 1, ""
        with opened(self.path) as file:
            while (block := _read_block(file, self.path, len(self.columns))) or rest:
                titles = max(self.header_row - row, 0)
                records = splitter.split(rest + block, titles, last=not block)
                if records.fault:
                    raise InputError(
                        f"{self.path}, row {row + len(records.lengths)}: a quoted cell does not "
                        f'end properly ({records.fault}); close it with ", and write a quote '
                        'inside it as ""'
                    )
                yield row, records
                row, rest = row + len(records.lengths), records.rest

    def _ragged(self, row: int, length: int) -> InputError:
        width = len(self.columns)
        if length < width:
            column, remedy = quoted(self.columns[length]), "add the missing cells"
        else:
            column = str(width + 1)
            remedy = f"put quotes around any cell that holds {quoted(self.separator)}"
        return InputError(
            f"{self.path}, row {row}, column {column}: a ragged row, with {length} "
            f"cell{'s' * int(length != 1)} where the header in row {self.header_row} has {width}; "
            f"{remedy}, or delete the row"
        )


def open_delimited(path: Path, hints: Hints) -> Delimited:
    """Find the separator, the header and the decimal mark from the top of the file."""
    with opened(path) as file:
        block = _read_block(file, path)
    separator = _separator(path, block, hints)
    top = _top(block, separator, HEADER_ROWS)
    index = locate_header(top, hints)
    if index is None:
        raise InputError(f"{path}: the file is empty, or has no header in {HEADER_ROWS} rows")
    if "\0" in "".join(top[index]):
        raise InputError(f"{path}: this is not UTF-8 text; {SAVE_AS_UTF8}")
    refuse_rows_above(str(path), top, index)
    if len(top[index]) == 1 and format_of(path) != ".tsv":
        separator = ";" if "," in block else ","
    padded = len(top[index]) > 1 and all(cell.startswith(" ") for cell in top[index][1:])
    header, *body = _top(block, separator, index + _SAMPLE_ROWS, padded)[index:]
    if separator == " " and _has_row_names([header, *body]):
        header = ["", *header]
    names = unguard_formulas(pl.Series(header)).to_list()
    columns = column_names(names, f"{path}, row {index + 1}")
    sample = [row for row in body if len(row) == len(columns)]
    frame = pl.DataFrame(sample, schema=dict.fromkeys(columns, pl.String), orient="row")
    # Semicolons come from the countries where 1.234 is a whole number.
    notation = Notation.of(frame, "" if separator == ";" else ".", guarded=True)
    return Delimited(path, separator, padded, index + 1, tuple(names), columns, notation)


def _separator(path: Path, block: str, hints: Hints) -> str:
    fits = {mark: _fit(_top(block, mark, HEADER_ROWS), hints) for mark in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    # One column of names that hold spaces must not be split, so spaces need more evidence.
    is_table, known, *_ = _fit(_top(block, " ", HEADER_ROWS), hints)
    by_name = known > fits[best][1] or (format_of(path) in (".txt", ".dat") and not fits[best][0])
    return " " if is_table and by_name and known >= fits[best][1] else best


def _read_block(file: TextIO, path: Path, width: int = 1) -> str:
    """About `BLOCK` characters, up to the end of a line. A block costs a little for each column."""
    block, rest = file.read(BLOCK * max(width // _WIDE, 1)), file.readline(MAX_LINE)
    refuse_long_line(rest, path)
    return block + rest


def _top(block: str, separator: str, rows: int, padded: bool = False) -> list[list[str]]:
    top: list[list[str]] = []
    cells = 0
    lines = (found.group() for found in _LINE.finditer(block))
    lines = (without_margins(line) if separator == " " else line for line in lines)
    padded = padded or separator == " "
    # The separator may be the wrong one. If not, reading the rows reports the fault by its place.
    with suppress(csv.Error):
        for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=padded), rows):
            top.append(row)
            if (cells := cells + len(row)) > _SAMPLE_CELLS:
                break
    return top


def _fit(top: list[list[str]], hints: Hints) -> tuple[bool, int, bool, int]:
    """How much the rows look like a table: known names, several columns, rows of one width."""
    index = locate_header(top, hints)
    if index is None:
        return False, -1, False, 0
    width = len(top[index])
    alike = sum(len(row) == width for row in top[index:])
    is_table = width > 1 and (alike > 1 or _has_row_names(top[index:]))
    return is_table, hints.count(top[index]), width > 1, alike


def _has_row_names(rows: list[list[str]]) -> bool:
    """R's write.table starts each row with its name, and gives that column no title."""
    body = [row for row in rows[1:] if row]
    is_wider = {len(row) for row in body} == {len(rows[0]) + 1}
    return is_wider and len({row[0] for row in body}) == len(body)
