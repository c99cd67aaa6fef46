"""Which of a rule's amounts have moved since it was fitted: Kolmogorov and Smirnov's test."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from lpdecide.model.sources import Scores
from lpdecide.rules.fitted import Fitted, rows_between
from lpdecide.util.text import figure, shown

# The chance of naming any column when none has moved is at most this, for independent rows.
_FALSE_ALARMS = 0.001


class MovedColumn(NamedTuple):
    """The share of the rows that lie ``above`` a value, where the two differ most."""

    column: str
    above: float
    before: float
    now: float

    def __str__(self) -> str:
        return (
            f"The column {shown(self.column)} has shifted: {self.now:.1%} of the rows lie above "
            f"{figure(self.above)}, where {self.before:.1%} did."
        )


def moved_columns(fitted: Fitted, source: Scores) -> tuple[MovedColumn, ...]:
    typical = {name: fitted.typical[name] for name in fitted.between if name in source.amounts}
    if not typical:
        return ()
    found, level = [], math.log(2 * len(typical) / _FALSE_ALARMS)
    for name, new in zip(typical, source.total(partial(rows_between, typical)), strict=True):
        old = fitted.between[name]
        before, now = (1 - rows.cumsum()[:-1] / rows.sum() for rows in (old, new))
        at = int(np.abs(now - before).argmax())
        if abs(now[at] - before[at]) > math.sqrt(level / 2 * (1 / old.sum() + 1 / new.sum())):
            found.append(MovedColumn(name, typical[name][at], float(before[at]), float(now[at])))
    return tuple(found)
