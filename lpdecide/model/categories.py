"""The values of a categorical covariate, which may have gaps and several spellings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.sample import Coded
from lpdecide.model.sources import MAX_GROUPS
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names
from lpdecide.util.text import match_names, quoted, tidy, value_of


def positions_among(column: Coded, values: Names) -> Array:
    """Each row's position. Any other value comes after those listed, and a gap after that."""
    found = match_names(column.names, values)
    return column.recoded(
        [
            len(values) + (not tidy(name)) if at is None else at
            for name, at in zip(column.names, found, strict=True)
        ]
    )


def distinct_values(
    name: str, column: Coded, counts: Array | None
) -> tuple[list[Hashable], Array, bool]:
    """A category's values in order, the rows of each, and whether it has gaps.

    Spellings that `match_names` takes for one value are one, under the commonest of them.
    """
    rows = np.bincount(column.index, counts, len(column.names))
    spellings = defaultdict(list)
    for at in np.flatnonzero(rows):
        spellings[tidy(column.names[at]) and value_of(column.names[at])].append(at)
    has_gaps = spellings.pop("", None) is not None
    if len(spellings) > MAX_GROUPS:
        raise InputError(
            f"the column {quoted(name)} has over {MAX_GROUPS:,} values that are not numbers; if it "
            "is an id or free text, leave it out"
        )
    totals = {
        column.names[min(each, key=lambda at: (-rows[at], str(column.names[at])))]: rows[each].sum()
        for each in spellings.values()
    }
    values = sorted(totals, key=str)
    return values, np.array([totals[value] for value in values]), has_gaps
