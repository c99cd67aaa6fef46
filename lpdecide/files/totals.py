"""Refuse a row of totals at the end of a table, since it would count as one more row."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from lpdecide.errors import InputError
from lpdecide.files.header import looks_like_number
from lpdecide.files.row_batch import Batch
from lpdecide.util.text import fold

TOTALS = ("total", "totals", "grand total", "sum")
_ROUNDING = 0.01  # as a share of the total


def refuse_total_row(last: Batch, read_all: Callable[[], Iterable[Batch]]) -> None:
    """Refuse a last row that is named as a total, if most of its numbers are sums.

    ``last`` is the table's last batch. The table is read again only for a row of such a name.
    """
    if not len(last):
        return
    cells = {name: str(cell) for name, cell in last.frame.row(-1, named=True).items()}
    numeric = [name for name, cell in cells.items() if looks_like_number(cell)]
    if not numeric or not any(fold(cell).rstrip(":") in TOTALS for cell in cells.values()):
        return
    sums, rows = np.zeros(len(numeric)), 0
    try:
        stated = last.numbers_or_nan(numeric)[-1]
        for batch in read_all():
            sums += np.nansum(batch.numbers_or_nan(numeric), axis=0)
            rows += len(batch)
    except InputError:  # A column with words in it has no sum.
        return
    are_sums = np.isclose(sums - stated, stated, rtol=_ROUNDING) & (stated != 0)
    if rows > 2 and are_sums.mean() >= 0.5:
        raise InputError(f"{last.place(len(last) - 1)}: this is a row of totals; delete it")
