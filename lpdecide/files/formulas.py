"""Find the formulas of an xlsx workbook that no spreadsheet has calculated.

A program that writes a formula cannot work it out. openpyxl stores no value for it; XlsxWriter
stores 0, and asks that the workbook be calculated on opening. calamine shows neither.
"""

from __future__ import annotations

import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

# The first and last row and column of some cells, counted from 0.
CellRange = tuple[range, range]

_CELL = re.compile(r"([A-Z]{1,3})\$?([0-9]{1,7})")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")


def column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def uncalculated(path: Path, sheet: str) -> Iterator[tuple[str, CellRange]]:
    """The address of each such formula in a sheet, with the cells that it fills."""
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        part = _part_of(archive, book, sheet)
        if not _FORMULA.search(archive.read(part)):
            return
        settings = book.find("{*}calcPr")
        pending = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")
        with archive.open(part) as content:
            for _, element in ElementTree.iterparse(content):
                if element.tag.endswith("}row"):
                    yield from _in_row(element, pending)
                    element.clear()


def _part_of(archive: zipfile.ZipFile, book: ElementTree.Element, sheet: str) -> str:
    entry = {entry.get("name"): entry for entry in book.iterfind("{*}sheets/{*}sheet")}[sheet]
    ids = {key.rpartition("}")[2]: value for key, value in entry.items()}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.get("Target", "") for link in links}[ids["id"]]
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _in_row(row: ElementTree.Element, pending: bool) -> Iterator[tuple[str, CellRange]]:
    for cell in row:
        if (formula := cell.find("{*}f")) is None:
            continue
        value = cell.findtext("{*}v") or ""
        no_value = not value and cell.get("t") not in ("str", "inlineStr")
        if no_value or (pending and value == "0"):
            address = cell.attrib["r"]
            filled = formula.get("ref", address) if formula.get("t") == "array" else address
            corners = [(int(n) - 1, column_number(c) - 1) for c, n in _CELL.findall(filled)]
            (top, left), (bottom, right) = corners[0], corners[-1]
            yield address, (range(top, bottom + 1), range(left, right + 1))
