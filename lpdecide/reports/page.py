"""One self-contained HTML page for a case or a batch."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence

from lpdecide import __version__
from lpdecide.case_outcome import Outcome
from lpdecide.reports.sections import Entry, section_of
from lpdecide.reports.templates import template
from lpdecide.util.atomic import write_text

# A case takes about 3 kB in words, and 150 kB and a few seconds with its plots.
MOST_WRITTEN_OUT = 200
MOST_WITH_PLOTS = 12


def write_report(outcomes: Sequence[Outcome], path: str | os.PathLike[str]) -> None:
    """Write the page, whole or not at all.

    A batch opens with an index of all its cases. Up to 200 of them are written out, those that
    failed before the others, and the first 12 of these that have a rule get plots.

    Parameters
    ----------
    outcomes : list of Outcome
        From `lpdecide.solve_many`.
    path : path
    """
    failed_first = sorted(range(len(outcomes)), key=lambda at: not outcomes[at].exit_status)
    written = sorted(failed_first[:MOST_WRITTEN_OUT])
    solved = [at for at in written if outcomes[at].solution]
    sections = {at: section_of(outcomes[at], at in solved[:MOST_WITH_PLOTS]) for at in written}
    page = template("page.html").render(
        entries=[Entry.of(outcome) for outcome in outcomes],
        sections=sections,
        statuses=Counter(outcome.status for outcome in outcomes),
        failures=sum(bool(outcome.exit_status) for outcome in outcomes),
        plotted=MOST_WITH_PLOTS if len(solved) > MOST_WITH_PLOTS else None,
        version=__version__,
    )
    write_text(path, page)
