"""Write rows to an xlsx workbook, where text is always a string and never a formula."""

from __future__ import annotations

import datetime
import decimal
import io
import math
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from lpdecide.errors import InputError
from lpdecide.util.text import quoted

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_TEXT = 32_767

_EXACT_DIGITS = 10**15  # a spreadsheet rounds longer whole numbers, such as ids
_TIME_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}


def write_workbook(
    path: Path, name: str, header: list[str], frames: Iterable[pl.DataFrame]
) -> None:
    """Write one sheet to ``path``. Messages call the file ``name``."""
    # The packed workbook is small. Holding it leaves no open archive behind if the disk is full.
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": folder})
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}
        try:
            for column, title in enumerate(header):
                _write_cell(sheet, 0, column, title, formats)
            row = 1
            for frame in frames:
                _refuse_unfit(name, frame, row)
                for values in frame.iter_rows():
                    for column, value in enumerate(values):
                        _write_cell(sheet, row, column, value, formats)
                    row += 1
            book.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise InputError(f"cannot write {name}: {error}") from error
        finally:
            sheet.row_data_fh.close()
    path.write_bytes(packed.getbuffer())


def _refuse_unfit(name: str, frame: pl.DataFrame, rows_before: int) -> None:
    """Refuse what xlsxwriter would drop or cut short without an error."""
    remedy = "write .csv or .parquet instead"
    if rows_before + frame.height > MAX_ROWS or frame.width > MAX_COLUMNS:
        raise InputError(
            f"cannot write {name}: a sheet holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} "
            f"columns; {remedy}"
        )
    for column in frame:
        if column.dtype == pl.String and (long := column.str.len_chars() > MAX_TEXT).any():
            raise InputError(
                f"cannot write {name}, row {rows_before + long.arg_true()[0] + 1}, column "
                f"{quoted(column.name)}: a cell holds at most {MAX_TEXT:,} characters; {remedy}"
            )


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: dict[Any, Any]) -> None:
    if value is None or value == "":
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif _fits_number(value):
        sheet.write_number(row, column, value)
    elif type(value) in formats and _fits_time(value):
        sheet.write_datetime(row, column, value, formats[type(value)])
    elif str(value).startswith("<r>") and str(value).endswith("</r>"):
        # xlsxwriter takes such a string for its own markup, unless it comes in fragments.
        sheet.write_rich_string(row, column, "<", "r", str(value)[2:])
    else:
        sheet.write_string(row, column, str(value))


def _fits_number(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int | decimal.Decimal) and abs(float(value)) < _EXACT_DIGITS


def _fits_time(value: object) -> bool:
    """A sheet has no time zones and no dates before 1900."""
    return getattr(value, "tzinfo", None) is None and getattr(value, "year", 1901) > 1900
