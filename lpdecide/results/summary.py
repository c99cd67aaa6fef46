"""A result as a short answer in the user's own names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from lpdecide.model.goal import REGRET, Goal
from lpdecide.model.problem import Problem
from lpdecide.model.ranges import is_ranged
from lpdecide.model.sources import Scores
from lpdecide.results.figures import Figures, LimitResult, Solved
from lpdecide.results.intervals import Interval
from lpdecide.results.reading import reading_lines
from lpdecide.rules.words import shortened
from lpdecide.util.layout import as_lines
from lpdecide.util.text import figure, joined, listing, percent, printable, shown

_MOST_WORKED = 50
_MOST_CLASSES = 8
_MOST_ACTIONS = 6
_BASES: dict[str | None, str] = {
    "estimate": " (estimated)",
    "scores": " (taking the scores as true)",
}


class Asked(Protocol):
    """A result or a sweep."""

    @property
    def problem(self) -> Problem: ...

    @property
    def goal(self) -> Goal: ...


def objective_name(result: Asked) -> str:
    """Such as "expected loss", or the measure."""
    objective = result.goal.objective
    if objective.measure is not None:
        return printable(objective.measure)
    word = "regret" if objective.kind == REGRET else result.problem.payoff.word
    name = "accuracy" if _is_accuracy(result) else f"expected {word}"
    return name + (" under the worst prior" if objective.is_worst_case else "")


def objective_word(result: Asked) -> str:
    """The objective as its user would say it: on losses, maximin is minimax."""
    objective = result.goal.objective
    is_minimax = objective.kind == "maximin" and result.problem.payoff.is_loss
    return "minimax" if is_minimax else printable(objective)


def is_rate(result: Asked) -> bool:
    """Whether the objective is shown as a percentage."""
    measure = result.goal.objective.measure
    return _is_accuracy(result) if measure is None else measure.is_rate


def _is_accuracy(result: Asked) -> bool:
    return result.problem.is_accuracy and result.goal.objective.kind != REGRET


def objective_figure(result: Asked, value: float | None) -> str:
    return percent(value) if is_rate(result) else figure(value)


def price_words(solution: Solved, index: int) -> str:
    """What loosening a limit is worth: by solving again where that is quick, else as a slope."""
    result, step = solution.limits[index], solution.one_point_looser.get(index)
    verb = "adds" if solution.goal.objective.sign(solution.problem) > 0 else "saves"
    if step is not None:
        return f"one point looser {verb} {_amount(solution, step)}" if step > 0 else ""
    if not result.price or solution.status != "optimal":
        return ""
    measure, volume = result.limit.measure, solution.problem.volume
    if measure.is_rate:
        return f"at the margin, loosening {verb} {_amount(solution, result.price / 100)} per point"
    worth = _amount(solution, result.price)
    if measure.base.kind != "mean" and solution.goal.objective.kind == "bayes" and volume:
        worth = f"{figure(result.price * volume, 3)} in total {solution.problem.payoff.word}"
    return f"at the margin, loosening {verb} {worth} per unit"


def _amount(solution: Solved, change: float) -> str:
    if not is_rate(solution):
        return f"{figure(change, 3)} in {objective_name(solution)}"
    points = figure(100 * change, 3)
    return f"{points} point{'' if points == '1' else 's'} of {objective_name(solution)}"


def quantity_rows(result: Figures) -> list[list[str]]:
    """A table with its titles; nothing if there are no quantities."""
    volume = result.problem.volume
    rows = [["quantity", "mean", f"total over {figure(volume, 7)}"]] if result.quantities else []
    rows += [[shown(name), *map(figure, own.values())] for name, own in result.quantities.items()]
    return [row[:2] for row in rows] if volume is None else rows


def group_rows(result: Figures) -> list[list[list[str]]]:
    """A table with its titles for each column that divides the rows."""
    tables = []
    for column, table in result.group_tables.items():
        keys = list(dict.fromkeys(key for row in table.values() for key in row))
        rows = [[shown(column), *map(printable, keys)]]
        for name, row in table.items():
            ends = result.group_intervals.get(column, {}).get(name, {})
            cells = (
                figure(row[key], 7)
                if isinstance(key, str)
                else key.shown(row.get(key)) + between(ends.get(str(key)), key.shown)
                for key in keys
            )
            rows.append([shown(name), *cells])
        tables.append(rows)
    return tables


def between(interval: Interval | None, show: Callable[[float], str]) -> str:
    return f" ({show(interval[0])} to {show(interval[1])})" if interval else ""


def _laid_out(tables: Sequence[list[list[str]]]) -> list[str]:
    lines = []
    for title, *rows in filter(None, tables):
        head, *body = as_lines([row[: 2 + _MOST_ACTIONS] for row in (title, *rows)])
        lines += ["", head, *shortened(body, "--json")]
        if len(title) > 2 + _MOST_ACTIONS:
            lines.append(f"(--json has {len(title) - 2 - _MOST_ACTIONS:,} more columns)")
    return lines


def _tables(result: Figures, with_groups: bool = True) -> list[str]:
    lines = _laid_out([quantity_rows(result), *(group_rows(result) if with_groups else ())])
    if result.knows_classes:
        return [*lines, "", *_class_table(result)]
    shares = [[shown(name), percent(share)] for name, share in (result.shares or {}).items()]
    return [*lines, "", *shortened(as_lines([["action", "share"], *shares]), "--json")]


def proof_words(solution: Solved) -> str:
    how = f"{solution.method}, by {solution.backend}"
    if solution.status == "optimal":
        within = f", to within {figure(solution.gap, 1)}" if solution.gap else ""
        return f"Proved optimal{within} ({how})."
    met = "The limits are met. " if solution.goal.limits else ""
    if solution.gap is None:
        return f"{met}Nothing proves that this rule is the best ({how})."
    return f"{met}No rule is better by more than {figure(solution.gap, 2)} ({how})."


def of_evaluation(result: Figures) -> list[str]:
    opening = reading_lines(result.problem)
    if result.problem.labelled:
        opening += [f"On {result.problem.source!r}, with 95% intervals"]
    if result.drift is None:
        return [*opening, *_figures(result), *_tables(result), *result.goal.remarks]
    shares = [f"{shown(name)} {percent(share)}" for name, share in (result.shares or {}).items()]
    taken = (
        [f"actions: {', '.join(shares)}"]
        if result.knows_classes and len(shares) <= _MOST_CLASSES
        else []
    )
    return [
        *opening,
        *_figures(result),
        *taken,
        "",
        *result.drift.lines(),
        *result.goal.remarks,
        *_tables(result),
    ]


def new_rows_method(solution: Solved) -> str:
    how = (
        "counted on the rows that tested the rule" if solution.goal.guarantee else "cross-validated"
    )
    return f"{how}, with 95% intervals"


def of_solution(solution: Solved) -> list[str]:
    lines = reading_lines(solution.problem)
    lines += ["Decision", *_indented([*solution.rule.describe(), *restated(solution)]), ""]
    working = solution.shown_working
    if working is not None and (solution.goal.at or len(working.points) <= _MOST_WORKED):
        lines += [working_title(solution), *_indented(str(working).splitlines()), ""]
    figures = _figures(solution, partial(price_words, solution))
    if (new := solution.held_out) is not None:
        expected = [*_figures(new), *baseline_lines(solution), *_laid_out(group_rows(new))]
        expected += new.goal.remarks
        lines += [f"On new rows ({new_rows_method(solution)})", *_indented(expected), ""]
    elif solution.problem.is_learned:
        lines += ["There are too few rows to estimate how this rule does on new ones.", ""]
    if isinstance(source := solution.problem.source, Scores):
        given = "scores" if solution.problem.classes else "values"
        basis = "fitted rows" if source.labelled else f"rows, taking their {given} as true"
        figures = [f"On the {source.rows:,} {basis}", *_indented(figures)]
    figures += [] if new else baseline_lines(solution)
    lines += [*figures, *comparisons(solution), *_tables(solution, new is None), ""]
    return [*lines, *solution.notes, proof_words(solution)]


def working_title(solution: Solved) -> str:
    title = "Working, under the worst prior" if solution.worst_prior else "Working"
    return f"{title}, before the prices of the limits" if solution.goal.limits else title


def restated(solution: Solved) -> list[str]:
    """The rule in the other forms that a course uses."""
    lines = []
    if ratio := solution.likelihood_ratio:
        first, *others = map(shown, ratio["actions"])
        pairs = zip(others, ratio["thresholds"], strict=True)
        above = ", ".join(f"{action} above {figure(threshold)}" for action, threshold in pairs)
        of, over = (f"p(d | {shown(ratio[key])})" for key in ("of", "over"))
        below = f"{first} below {figure(ratio['thresholds'][0])}"
        lines.append(f"by the likelihood ratio {of} / {over}: {below}, {above}")
    if parts := solution.mixture:
        each = (
            f"{percent(own['weight'])} {own['name']} "
            f"({', '.join(map(shown, own['rule'].values()))})"
            for own in parts
        )
        lines.append(f"as a mixture of deterministic rules: {' and '.join(each)}")
    return lines


def _figures(result: Figures, remark: Callable[[int], str] = lambda _: "") -> list[str]:
    line = f"{objective_name(result)}: {objective_figure(result, result.value)}"
    line += between(result.interval, partial(objective_figure, result))
    if (basis := result.basis(result.goal.objective.measure)) == "none":
        line = f"{objective_name(result)}: it takes labels to count"
    limits = [
        _limit_line(result, limit, remark(index)) for index, limit in enumerate(result.limits)
    ]
    return [line + _BASES.get(basis, ""), *shortened(limits, "--json")]


def _limit_line(result: Figures, limit: LimitResult, remark: str) -> str:
    measure = limit.limit.measure
    line = f"{printable(limit.limit)}: at {measure.shown(limit.value)}"
    if (basis := result.basis(measure)) == "none":
        return f"{printable(limit.limit)}: it takes labels to count"
    line += _BASES.get(basis, "")
    if basis == "estimate" and limit.value is not None:
        return line + ("" if limit.met else "; beyond the bound")
    if is_ranged(result.problem, result.goal, limit.limit):
        line += " under the prior that is worst for it"
    if limit.value is None:
        line = f"{printable(limit.limit)}: undefined, since no row counts towards it"
    line += between(limit.interval, measure.shown)
    if not limit.met:
        line += "; BROKEN" if limit.broken else "; beyond the bound, but within sampling error"
    return f"{line}; {remark}" if remark else line


def baseline_lines(solution: Solved) -> list[str]:
    if (baseline := solution.baseline) is None:
        return []
    head = f"the baseline rule: {objective_figure(solution, baseline.value)}"
    head += between(baseline.interval, partial(objective_figure, solution))
    words = saving_words(solution)
    return [
        head,
        *_indented(_figures(baseline)[1:]),
        *([f"saving: {', or '.join(words)}"] if words else []),
    ]


def saving_words(solution: Solved) -> list[str]:
    """In the objective's own unit, and then for the volume."""
    if (saving := solution.saving) is None:
        return []
    factor = 100 if is_rate(solution) else 1

    def show(value: float) -> str:
        return figure(factor * value, 4)

    unit = " points" if is_rate(solution) else " a row" if saving.total is not None else ""
    words = [f"{show(saving.value)}{unit}{between(saving.interval, show)}"]
    if saving.total is not None:
        right = " more right" if is_rate(solution) else ""
        whole = f"{figure(saving.total)}{right} over {figure(solution.problem.volume, 7)} rows"
        words.append(whole + between(saving.total_interval, figure))
    return words


def comparisons(solution: Solved) -> list[str]:
    lines = []
    if solution.randomised_value is not None and solution.value is not None:
        cost = objective_figure(solution, abs(solution.value - solution.randomised_value))
        drawing = objective_figure(solution, solution.randomised_value)
        lines.append(
            f"this deterministic rule is {cost} worse than a randomised one, which has {drawing}"
        )
    if worth := solution.information:
        lines.append(f"value of the measurement (EVSI): {figure(worth['measurement'])}")
        lines.append(f"value of perfect information (EVPI): {figure(worth['perfect'])}")
    if ranges := solution.worst_prior_range:
        parts = [
            f"{shown(c)} {percent(low)} to {percent(high)}" for c, (low, high) in ranges.items()
        ]
        lines.append(f"a range of priors is equally bad: {', '.join(parts)}")
    if prior := solution.worst_prior:
        heaviest = sorted(prior, key=lambda name: -prior[name])[:_MOST_CLASSES]
        parts = [f"{shown(name)} {percent(prior[name])}" for name in heaviest]
        start = "one of them: " if ranges else "the worst prior: "
        lines.append(start + joined(parts, len(prior)))
    return lines


def _class_table(result: Figures) -> list[str]:
    """For each class, what is done with it. Of many classes, those that fare worst."""
    problem, gains = result.problem, result.conditional
    rows = [index for index, name in enumerate(problem.classes) if gains[name] is not None]
    title = "true class"
    if len(rows) > _MOST_CLASSES:
        sign = -1 if problem.payoff.is_loss else 1
        rows = sorted(rows, key=lambda row: sign * gains[problem.classes[row]])[:_MOST_CLASSES]
        title = f"worst {_MOST_CLASSES} of {len(gains):,}"
    actions = list(range(len(problem.actions)))
    if len(actions) > _MOST_ACTIONS:
        # The miss rates tell of the actions that assign a class.
        used = [a for a in actions if result.given_class[:, a].any()]
        actions = [a for a in used if problem.actions[a] not in gains][:_MOST_ACTIONS]
    rates = ("miss", "false_alarm") if result.errors else ()
    header = [title, *(f"-> {shown(problem.actions[a], 20)}" for a in actions), *rates]
    table = [[*header, problem.payoff.word]]
    for row in rows:
        name = problem.classes[row]
        shares = [percent(result.given_class[row, action]) for action in actions]
        errors = [result.errors.get(name, {}).get(rate) for rate in rates]
        cells = ["-" if error is None else percent(error) for error in errors]
        table.append([shown(name, 24), *shares, *cells, figure(gains[name])])
    left_out = [name for a, name in enumerate(problem.actions) if a not in actions]
    if not left_out:
        return as_lines(table)
    return [*as_lines(table), f"(the columns for the actions {listing(left_out, 4)} are left out)"]


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}".rstrip() for line in lines]
