"""Figures as text, with as much of each part as fits on a terminal; and an evaluation's layout."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

from lpdecide import tolerances as tol
from lpdecide.model.ranges import is_ranged
from lpdecide.results import before_after, incomplete_words, summary, tabulation
from lpdecide.results.elements import Tabular
from lpdecide.results.figures import Figures, LimitResult
from lpdecide.results.objective_words import objective_name, objective_statistic
from lpdecide.results.reading import reading_lines
from lpdecide.results.solved import Solved
from lpdecide.rules.words import shortened
from lpdecide.util.layout import as_lines
from lpdecide.util.text import figure, joined, printable

_MOST_CLASSES = 8
_MOST_ACTIONS = 6
_MOST_COLUMNS = 8
_MOST_BROKEN = 3
_BASES: dict[str | None, str] = {"estimate": "(estimated)", "scores": "(taking the scores as true)"}


def of_evaluation(result: Figures) -> list[str]:
    lines = reading_lines(result.problem)
    if warnings := incomplete_words.warnings(result):
        lines += [*warnings, ""]
    if not result.problem.inputs.has_scores:
        lines.append("As they were decided, with 95% intervals")
    elif result.problem.labelled:
        lines.append(f"On {result.problem.source!r}, with 95% intervals")
    lines += [*findings(result), *spaced(before_after.tables(result))]
    if result.drift is None:
        lines += [*spaced([incomplete_words.contrast_table(result)]), *tables(result)]
        notes = incomplete_words.notes(result)
        return [*lines, *[""] * bool(notes), *notes, *result.goal.remarks]
    shares = result.shares or {}
    if result.knows_classes and len(shares) <= _MOST_CLASSES:
        lines.append(f"actions: {summary.share_words(shares)}")
    return [*lines, "", *result.drift.lines(), *result.goal.remarks, *tables(result)]


def findings(result: Figures) -> list[str]:
    """The objective and the limits of an evaluation, and what they are compared with."""
    lines = [*figures(result), *(baseline(result) if result.drift is None else ())]
    if result.in_full and (agreement := result.agreement):
        lines.append(", ".join(f"{kind}: {figure(x, 3)}" for kind, x in agreement.items()))
    return [*lines, *(summary.constant_words(result) if result.in_full else ())]


def part(heading: str, body: Sequence[str]) -> list[str]:
    return [heading, *(f"  {line}".rstrip() for line in body)]


def figures(result: Figures, prices: Sequence[str] = (), promise: str = "") -> list[str]:
    """A line for the objective, and one for each limit. ``promise`` is how those hold."""
    name, basis = objective_name(result), result.basis(result.goal.objective.measure)
    statistic = objective_statistic(result)
    unit = " ".join(filter(None, [statistic.unit, _BASES.get(basis)]))
    line = f"{name}: {replace(statistic, unit=unit)}"
    if basis == "none":
        line = f"{name}: it takes labels to count"
    return [*[line] * result.has_objective, *_limit_lines(result, prices, promise)]


def _limit_lines(result: Figures, prices: Sequence[str] = (), promise: str = "") -> list[str]:
    lines = []
    for limit, price in zip_longest(result.limits, prices):
        words = "; ".join(filter(None, [_limit_words(result, limit, promise), price]))
        lines.append(f"{printable(limit.limit)}: {words}")
    return shortened(lines, "--json")


def _limit_words(result: Figures, limit: LimitResult, promise: str) -> str:
    basis = result.basis(limit.limit.measure)
    if basis == "none":
        return "it takes labels to count"
    statistic = replace(summary.limit_statistic(limit, promise=promise), unit=_BASES.get(basis, ""))
    if limit.value is None:
        return "undefined, since no row counts towards it" + replace(statistic, unit="").qualifiers
    if basis == "estimate":  # With no labels, neither a breach nor sampling error can be shown.
        return f"at {replace(statistic, verdict='' if limit.met else 'beyond the bound')}"
    if _is_widened(result, limit):
        counted = replace(statistic, verdict="")
        return f"at {counted}, which includes the chance differences between groups"
    if is_ranged(result.problem, result.goal, limit.limit):
        unit = f"{statistic.unit} under the prior that is worst for it".lstrip()
        return f"at {replace(statistic, unit=unit)}"
    return f"at {statistic}"


def _is_widened(result: Figures, limit: LimitResult) -> bool:
    """Whether a gap that holds on new rows is beyond its bound as counted on the fitted ones."""
    is_held = any(gap.limit == limit.limit for gap in result.gaps)
    return isinstance(result, Solved) and is_held and (limit.slack or 0) < -tol.LIMIT


def baseline(result: Figures) -> list[str]:
    """Its value, each of its limits, and the saving."""
    if (before := result.baseline) is None:
        return []
    value = f" {objective_statistic(before)}" if before.has_objective else ""
    return [*part(f"the baseline rule:{value}", _limit_lines(before)), *_saving(result)]


def beside_baseline(result: Figures) -> list[str]:
    """As `baseline`, naming only the limits that it breaks."""
    if (before := result.baseline) is None:
        return []
    broken = [printable(each.limit) for each in before.limits if each.broken]
    breaks = f"; it breaks {joined(broken[:_MOST_BROKEN], len(broken))}" if broken else ""
    return [f"the baseline rule: {objective_statistic(before)}{breaks}", *_saving(result)]


def _saving(result: Figures) -> list[str]:
    savings = summary.savings(result)
    return [f"saving: {', or '.join(map(str, savings))}"] if savings else []


def tables(result: Figures, with_groups: bool = True) -> list[str]:
    groups = tabulation.by_group(result).values() if with_groups else ()
    lines = [*spaced([tabulation.by_quantity(result), *groups]), ""]
    if not result.knows_classes:
        return [*lines, *shortened(as_lines(tabulation.by_action(result).cells()), "--json")]
    classes = tabulation.classes_with_actions(result, _MOST_CLASSES, _MOST_ACTIONS)
    lines += as_lines(classes.cells())
    return [*lines, classes.footnote] if classes.footnote else lines


def spaced(some: Iterable[Tabular | None]) -> list[str]:
    """Each table after an empty line, cut to fit."""
    lines = []
    for table in filter(None, some):
        head, *body = as_lines([row[:_MOST_COLUMNS] for row in table.cells()])
        lines += ["", head, *shortened(body, "--json")]
        if len(table.titles) > _MOST_COLUMNS:
            lines.append(f"(--json has {len(table.titles) - _MOST_COLUMNS:,} more columns)")
    return lines
