"""Read CSV and TSV files, block by block, with every cell as the text that was written.

polars' own CSV reader pads a short row with nulls and cannot say which row is too long, so
records are split here and counted first.
"""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
from lpdecide.files.quoting import Records, Splitter
from lpdecide.files.row_batch import Batch, Notation, Span, refuse_gaps
from lpdecide.util.text import quoted

MAX_LINE = 4_000_000  # characters
BLOCK = 4_000_000  # characters read at a time
_SAMPLE_ROWS = 1_000
_SEPARATORS = "\t;,|"  # on a tie the comma loses, since it also serves as a decimal mark
_SAVE_AS_UTF8 = "save it as UTF-8 (in Excel: 'CSV UTF-8'), as .xlsx or as .parquet"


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
        with self.path.open("rb") as file:
            return file.read(3) == codecs.BOM_UTF8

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
        with _opened(self.path) as file:
            while (block := _read_block(file, self.path)) or rest:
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
    with _opened(path) as file:
        block = _read_block(file, path)
    tops = {separator: _top(block, separator, HEADER_ROWS) for separator in _SEPARATORS}
    separator = max(tops, key=lambda separator: _fit(tops[separator], hints))
    top = tops[separator]
    index = locate_header(top, hints)
    if index is None:
        raise InputError(f"{path}: the file is empty, or has no header in {HEADER_ROWS} rows")
    if "\0" in "".join(top[index]):
        raise InputError(f"{path}: this is not UTF-8 text; {_SAVE_AS_UTF8}")
    refuse_rows_above(str(path), top, index)
    if len(top[index]) == 1 and path.suffix.lower() != ".tsv":
        separator = ";" if "," in block else ","
    padded = len(top[index]) > 1 and all(cell.startswith(" ") for cell in top[index][1:])
    header, *body = _top(block, separator, index + _SAMPLE_ROWS, padded)[index:]
    names = unguard_formulas(pl.Series(header)).to_list()
    columns = column_names(names, f"{path}, row {index + 1}")
    sample = [row for row in body if len(row) == len(columns)]
    frame = pl.DataFrame(sample, schema=dict.fromkeys(columns, pl.String), orient="row")
    # Semicolons come from the countries where 1.234 is a whole number.
    notation = Notation.of(frame, "" if separator == ";" else ".", guarded=True)
    return Delimited(path, separator, padded, index + 1, tuple(names), columns, notation)


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text; {_SAVE_AS_UTF8}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _read_block(file: TextIO, path: Path) -> str:
    """About `BLOCK` characters, up to the end of a line."""
    block, rest = file.read(BLOCK), file.readline(MAX_LINE)
    if len(rest) == MAX_LINE:
        raise InputError(
            f"{path}: a line has more than {MAX_LINE:,} characters, which is the limit"
        )
    return block + rest


def _top(block: str, separator: str, rows: int, padded: bool = False) -> list[list[str]]:
    top: list[list[str]] = []
    lines = io.StringIO(block, newline="")
    # The separator may be the wrong one. If not, reading the rows reports the fault by its place.
    with suppress(csv.Error):
        top.extend(islice(csv.reader(lines, delimiter=separator, skipinitialspace=padded), rows))
    return top


def _fit(top: list[list[str]], hints: Hints) -> tuple[bool, int, bool, int]:
    """How much the rows look like a table: known names, several columns, rows of one width."""
    index = locate_header(top, hints)
    if index is None:
        return False, -1, False, 0
    width = len(top[index])
    alike = sum(len(row) == width for row in top[index:])
    return width > 1 and alike > 1, hints.count(top[index]), width > 1, alike
