"""The page of an evaluation. Each group's rates come first, since a gap is only their summary."""

from __future__ import annotations

import os

from lpdecide import __version__
from lpdecide.reports.templates import template
from lpdecide.results import before_after, incomplete_words, printout, tabulation
from lpdecide.results.evaluation import Evaluation
from lpdecide.results.reading import reading_lines
from lpdecide.util.atomic import write_text

_MOST_CLASSES, _MOST_ACTIONS = 50, 10


def write_audit(result: Evaluation, title: str, path: str | os.PathLike[str]) -> None:
    tables = [incomplete_words.contrast_table(result), tabulation.by_quantity(result)]
    if len(result.problem.actions) <= _MOST_CLASSES:
        tables.append(tabulation.by_action(result))
    if result.knows_classes:
        tables.append(tabulation.classes_with_actions(result, _MOST_CLASSES, _MOST_ACTIONS))
    page = template("audit.html").render(
        title=title,
        reading=" ".join(reading_lines(result.problem)).strip(),
        has_intervals=result.moments is not None,
        groups=list(tabulation.by_group(result).values()),
        findings=printout.findings(result),
        before_after=before_after.tables(result),
        rule=result.rule.describe(),
        tables=list(filter(None, tables)),
        remarks=[
            *result.remarks,
            *(result.drift.lines() if result.drift else ()),
            *result.goal.remarks,
        ],
        version=__version__,
    )
    write_text(path, page)
