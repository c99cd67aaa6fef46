"""The values that the summary and the report are made of. Each is rounded, but not laid out.

`printout` draws them as text, and ``reports/page.html`` as HTML.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lpdecide.results.intervals import Interval


@dataclass(frozen=True)
class Statistic:
    """A figure in its parts, which as text reads ``number unit (low to high); verdict``."""

    number: str
    unit: str = ""
    interval: str = ""
    verdict: str = ""

    @staticmethod
    def of(
        show: Callable[[Any], str],
        value: float | None,
        interval: Interval | None = None,
        unit: str = "",
        verdict: str = "",
    ) -> Statistic:
        """``show`` writes the value and both ends of its interval."""
        ends = f"{show(interval[0])} to {show(interval[1])}" if interval else ""
        return Statistic(show(value), unit, ends, verdict)

    @property
    def qualifiers(self) -> str:
        """All that follows the number, with the space or semicolon that joins it on."""
        unit = f" {self.unit}" if self.unit else ""
        interval = f" ({self.interval})" if self.interval else ""
        verdict = f"; {self.verdict}" if self.verdict else ""
        return unit + interval + verdict

    def __str__(self) -> str:
        return self.number + self.qualifiers


@dataclass(frozen=True)
class Tabular:
    """A table for people. Its first column names the rows.

    ``caption`` goes before it and ``footnote`` after it. ``has_prose`` says that some cells are
    phrases, which may wrap.
    """

    titles: Sequence[str]
    rows: Sequence[Sequence[Statistic | str]]
    caption: str = ""
    footnote: str = ""
    has_prose: bool = False

    def cells(self) -> list[list[str]]:
        """The titles and then each row, as text."""
        return [list(map(str, row)) for row in (self.titles, *self.rows)]
