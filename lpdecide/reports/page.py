"""One self-contained HTML page for a case or a batch."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from lpdecide import __version__
from lpdecide.case_outcome import Outcome
from lpdecide.reports.sections import Entry, section_of
from lpdecide.util.atomic import write_text
from lpdecide.util.text import printable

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
    page = _template().render(
        entries=[Entry.of(outcome) for outcome in outcomes],
        sections=sections,
        statuses=Counter(outcome.status for outcome in outcomes),
        failures=sum(bool(outcome.exit_status) for outcome in outcomes),
        plotted=MOST_WITH_PLOTS if len(solved) > MOST_WITH_PLOTS else None,
        version=__version__,
    )
    write_text(path, page)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")


def _printable(value: object) -> object:
    """Control characters in names are spelt out. The template's own markup is left as it is."""
    return value if hasattr(value, "__html__") else printable(value)
