"""A result as text: the order of its parts, and how much of each fits on a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lpdecide import tolerances as tol
from lpdecide.model.ranges import is_ranged
from lpdecide.results import before_after, incomplete_words, summary, tabulation
from lpdecide.results.elements import Tabular
from lpdecide.results.figures import Figures, LimitResult, Solved
from lpdecide.results.reading import reading_lines
from lpdecide.rules.words import shortened
from lpdecide.util.layout import as_lines
from lpdecide.util.text import figure, printable

_MOST_WORKED = 50
_MOST_CLASSES = 8
_MOST_ACTIONS = 6
_MOST_COLUMNS = 8
_BASES: dict[str | None, str] = {"estimate": "(estimated)", "scores": "(taking the scores as true)"}


def of_evaluation(result: Figures) -> list[str]:
    lines = reading_lines(result.problem)
    if warnings := incomplete_words.warnings(result):
        lines += [*warnings, ""]
    if not result.problem.inputs.has_scores:
        lines.append("As they were decided, with 95% intervals")
    elif result.problem.labelled:
        lines.append(f"On {result.problem.source!r}, with 95% intervals")
    lines += [*findings(result), *_spaced(before_after.tables(result))]
    if result.drift is None:
        lines += [*_spaced([incomplete_words.contrast_table(result)]), *_tables(result)]
        notes = incomplete_words.notes(result)
        return [*lines, *[""] * bool(notes), *notes, *result.goal.remarks]
    shares = result.shares or {}
    if result.knows_classes and len(shares) <= _MOST_CLASSES:
        lines.append(f"actions: {summary.share_words(shares)}")
    return [*lines, "", *result.drift.lines(), *result.goal.remarks, *_tables(result)]


def findings(result: Figures) -> list[str]:
    """The objective and the limits of an evaluation, and what they are compared with."""
    lines = [*_figures(result), *(_baseline(result) if result.drift is None else ())]
    if result.in_full and (agreement := result.agreement):
        lines.append(", ".join(f"{kind}: {figure(x, 3)}" for kind, x in agreement.items()))
    return [*lines, *(summary.constant_words(result) if result.in_full else ())]


def of_solution(solution: Solved) -> list[str]:
    problem = solution.problem
    lines = reading_lines(problem)
    if warnings := [*incomplete_words.warnings(solution), *summary.gap_warnings(solution)]:
        lines += [*shortened(warnings, "--json"), ""]
    lines += [*_part("Decision", [*solution.rule.describe(), *summary.restated(solution)]), ""]
    working = solution.shown_working
    if working is not None and (solution.goal.at or len(working.points) <= _MOST_WORKED):
        lines += [*_part(summary.working_title(solution), str(working).splitlines()), ""]
    prices = [summary.price_words(solution, index) for index in range(len(solution.limits))]
    figures = _figures(solution, prices)
    if (new := solution.held_out) is not None:
        tables = [incomplete_words.contrast_table(solution), *tabulation.by_group(new).values()]
        expected = [*_figures(new), *_baseline(solution), *_spaced(tables), *new.goal.remarks]
        lines += [*_part(f"On new rows ({summary.new_rows_method(solution)})", expected), ""]
    elif problem.is_learned:
        lines += ["There are too few rows to estimate how this rule does on new ones.", ""]
    if problem.source.has_columns:
        given = "scores" if problem.classes else "values"
        rows = "fitted rows" if problem.source.labelled else f"rows, taking their {given} as true"
        figures = _part(f"On the {problem.source.rows:,} {rows}", figures)
    lines += figures
    if new is None:
        lines += _baseline(solution)
    lines += [*summary.comparisons(solution), *_spaced(before_after.tables(solution))]
    lines += [*_tables(solution, with_groups=new is None), ""]
    return [
        *lines,
        *incomplete_words.notes(solution),
        *solution.notes,
        summary.proof_words(solution),
    ]


def _part(heading: str, body: Sequence[str]) -> list[str]:
    return [heading, *(f"  {line}".rstrip() for line in body)]


def _figures(result: Figures, prices: Sequence[str] = ()) -> list[str]:
    """A line for the objective, and one for each limit."""
    name, basis = summary.objective_name(result), result.basis(result.goal.objective.measure)
    if basis == "none":
        line = f"{name}: it takes labels to count"
    else:
        line = f"{name}: {replace(summary.objective_statistic(result), unit=_BASES.get(basis, ''))}"
    return [*[line] * result.has_objective, *_limit_lines(result, prices)]


def _limit_lines(result: Figures, prices: Sequence[str] = ()) -> list[str]:
    lines = [
        f"{printable(limit.limit)}: {_limit_words(result, limit, prices[at] if prices else '')}"
        for at, limit in enumerate(result.limits)
    ]
    return shortened(lines, "--json")


def _limit_words(result: Figures, limit: LimitResult, price: str) -> str:
    basis = result.basis(limit.limit.measure)
    if basis == "none":
        return "it takes labels to count"
    statistic = replace(summary.limit_statistic(limit), unit=_BASES.get(basis, ""))
    if limit.value is None:
        words = "undefined, since no row counts towards it" + replace(statistic, unit="").qualifiers
    elif basis == "estimate":  # With no labels, neither a breach nor sampling error can be shown.
        words = f"at {replace(statistic, verdict='' if limit.met else 'beyond the bound')}"
    elif _is_widened(result, limit):
        words = f"at {statistic}, which includes the chance differences between groups"
    elif is_ranged(result.problem, result.goal, limit.limit):
        unit = f"{statistic.unit} under the prior that is worst for it".lstrip()
        words = f"at {replace(statistic, unit=unit)}"
    else:
        words = f"at {statistic}"
    return f"{words}; {price}" if price else words


def _is_widened(result: Figures, limit: LimitResult) -> bool:
    """Whether a gap that holds on new rows is beyond its bound as counted on the fitted ones."""
    is_held = any(gap.limit == limit.limit for gap in result.gaps)
    return isinstance(result, Solved) and is_held and (limit.slack or 0) < -tol.LIMIT


def _baseline(solution: Figures) -> list[str]:
    if (baseline := solution.baseline) is None:
        return []
    value = f" {summary.objective_statistic(baseline)}" if baseline.has_objective else ""
    heading = f"the baseline rule:{value}"
    lines = _part(heading, _limit_lines(baseline))
    if savings := summary.savings(solution):
        lines.append(f"saving: {', or '.join(map(str, savings))}")
    return lines


def _tables(result: Figures, with_groups: bool = True) -> list[str]:
    groups = tabulation.by_group(result).values() if with_groups else ()
    lines = [*_spaced([tabulation.by_quantity(result), *groups]), ""]
    if not result.knows_classes:
        return [*lines, *shortened(as_lines(tabulation.by_action(result).cells()), "--json")]
    classes = tabulation.classes_with_actions(result, _MOST_CLASSES, _MOST_ACTIONS)
    lines += as_lines(classes.cells())
    return [*lines, classes.footnote] if classes.footnote else lines


def _spaced(tables: Iterable[Tabular | None]) -> list[str]:
    """Each table after an empty line, cut to fit."""
    lines = []
    for table in filter(None, tables):
        head, *body = as_lines([row[:_MOST_COLUMNS] for row in table.cells()])
        lines += ["", head, *shortened(body, "--json")]
        if len(table.titles) > _MOST_COLUMNS:
            lines.append(f"(--json has {len(table.titles) - _MOST_COLUMNS:,} more columns)")
    return lines
