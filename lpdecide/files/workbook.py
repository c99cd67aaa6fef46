"""Read the table in an xlsx workbook."""

from __future__ import annotations

import datetime
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import python_calamine as calamine

from lpdecide.errors import InputError
from lpdecide.files.formulas import column_number, uncalculated
from lpdecide.files.header import (
    HEADER_ROWS,
    SAMPLE_ROWS,
    Hints,
    column_names,
    locate_header,
    refuse_row_of_types,
    refuse_rows_above,
)
from lpdecide.files.row_batch import Batch, Notation, Span, refuse_gaps
from lpdecide.files.totals import refuse_total_row
from lpdecide.util.text import listing, printable

MAX_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 1_000_000_000

_LAST_CELL = re.compile(rb'dimension ref="(?:[A-Z]+[0-9]+:)?([A-Z]{1,3})([0-9]{1,7})"')
_EXACT_INTEGERS = 2**53
_DAMAGE = (
    calamine.CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    UnicodeError,
    LookupError,
    SyntaxError,  # the word for broken XML
    RuntimeError,  # zipfile's word for an unknown compression or a password
)


@dataclass(frozen=True)
class Workbook:
    """A sheet's table, held in memory because xlsx cannot be read in part.

    ``pending`` has the address of a formula that was never calculated, for each column with one.
    """

    path: Path
    header: tuple[str, ...]
    columns: tuple[str, ...]
    table: Batch
    pending: Mapping[str, str]

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    @property
    def sample(self) -> pl.DataFrame:
        return self.table.frame.head(SAMPLE_ROWS)

    def batches(self, columns: Sequence[str] | None, size: int) -> Iterator[Batch]:
        wanted = self.columns if columns is None else columns
        for name in wanted:
            if name in self.pending:
                raise _never_calculated(self.path, self.pending[name])
        return self.table.split(wanted, size)


def open_workbook(path: Path, hints: Hints) -> Workbook:
    """Read the one visible sheet that has the expected header."""
    sheets = _sheets(path)
    sheet = _only_table(path, sheets, hints)
    grid = sheets[sheet]
    top = _top(grid)
    index = locate_header(top, hints) or 0
    refuse_row_of_types(str(path), top, index)
    refuse_rows_above(str(path), top, index)
    addresses: dict[int, str] = {}
    with _reading(path):
        for address, (down, across) in uncalculated(path, sheet):
            if index in down:
                raise _never_calculated(path, address)
            for at in across if down[-1] > index else ():
                addresses.setdefault(at, address)
    columns = column_names(top[index], f"{path}, row {index + 1}")
    pending = {name: addresses[at] for at, name in enumerate(columns) if at in addresses}
    filled = [row for row in range(index + 1, len(grid)) if not all(map(_is_blank, grid[row]))]
    rows = np.array(filled, dtype=np.intp) + 1
    if sum(bool(cell.strip()) for cell in top[index]) == 1:
        refuse_gaps(str(path), rows, index + 1)
    frame = pl.DataFrame(
        {name: _series([grid[row][at] for row in filled]) for at, name in enumerate(columns)}
    )
    table = Batch(frame, (Span(str(path), rows),), Notation.of(frame, "."))
    refuse_total_row(table, lambda: [table])
    return Workbook(path, tuple(top[index]), columns, table, pending)


def _never_calculated(path: Path, address: str) -> InputError:
    return InputError(
        f"{path}, cell {address}: its formula was never calculated, so the file holds no value for "
        "it; open the workbook in a spreadsheet, recalculate and save it, or write values instead"
    )


def _sheets(path: Path) -> dict[str, list[list[Any]]]:
    with _reading(path):
        _refuse_huge(path)
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            return {
                sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            }


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(
            f"cannot read {path} as xlsx ({printable(str(error)[:200])}); if it is damaged, has a "
            "password or is in another format, save it again as a plain .xlsx workbook"
        ) from error


def _refuse_huge(path: Path) -> None:
    """Check sizes first: calamine allocates every cell up to the last, even if all are empty."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path}: the workbook unpacks to more than {MAX_UNPACKED_BYTES:,} bytes, which "
                "is the limit; save the table as CSV or Parquet"
            )
        for part in archive.namelist():
            with archive.open(part) as content:
                last = _LAST_CELL.search(content.read(4096))
            if last is None:
                continue
            if column_number(last[1].decode()) * int(last[2]) > MAX_CELLS:
                raise InputError(
                    f"{path}: a sheet reaches to cell {(last[1] + last[2]).decode()}, and at most "
                    f"{MAX_CELLS:,} cells are read; delete the unused rows and columns, or save "
                    "the table as CSV or Parquet"
                )


def _only_table(path: Path, sheets: dict[str, list[list[Any]]], hints: Hints) -> str:
    hits = {}
    for name, grid in sheets.items():
        top = _top(grid)
        if (index := locate_header(top, hints)) is not None:
            hits[name] = hints.count(top[index])
    if not hits:
        raise InputError(f"{path}: the workbook is empty, or has no header in {HEADER_ROWS} rows")
    best = [name for name in hits if hits[name] == max(hits.values())]
    if len(best) > 1:
        raise InputError(
            f"{path}: the table could be on any of the sheets {listing(best)}; hide the others, "
            "or save it as a file of its own"
        )
    return best[0]


def _top(grid: list[list[Any]]) -> list[list[str]]:
    return [[_text(cell) for cell in row] for row in grid[:HEADER_ROWS]]


def _is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _text(cell: object) -> str:
    if isinstance(cell, calamine.CellError):
        return cell.value
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _series(cells: list[Any]) -> pl.Series:
    """A column keeps its type when all its cells share one. Otherwise it is text."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Float64)
        whole = (numbers == numbers.floor()) & (numbers.abs() <= _EXACT_INTEGERS)
        return numbers.cast(pl.Int64) if whole.all() else numbers
    if kinds == {datetime.date, datetime.datetime}:  # calamine gives midnight as a date
        return pl.Series(values, dtype=pl.Datetime, strict=False)
    if kinds in ({bool}, {datetime.date}, {datetime.datetime}, {datetime.time}):
        return pl.Series(values)
    return pl.Series([None if cell is None else _text(cell) for cell in values], dtype=pl.String)
