"""The figures beside the objective and the limits: each quantity, and a table by group."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.binding import with_measures
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Mean, Measure, Parity, Single
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient, measure_value
from lpdecide.results.intervals import Interval, Moments
from lpdecide.rules.baseline import Policy, tally_on
from lpdecide.rules.rule import Rule
from lpdecide.util.arrays import Array

# For each value of a column: its rows, and each measure there.
GroupTable = dict[Hashable, dict[Single | str, float | None]]


def quantities(
    problem: Problem, rule: Rule | Policy, tally: Array
) -> dict[str, dict[str, float | None]]:
    """Each quantity's mean and total, the gain or loss too. None without a prior or a volume."""
    payoff = problem.payoff
    if not (payoff.others or problem.stated_volume or not problem.classes):
        return {}
    names = list(payoff.others)
    if problem.source.kind == "rows" and not problem.source.has_columns:
        # Without the rows, only what the tally holds is known.
        tallied = {(), *problem.features.factors}
        names = [name for name in names if tallied >= set(payoff.others[name])]
    means = [Mean("mean", name) for name in (payoff.word, *names)]
    problem, tally = _recounted(problem, rule, tally, means)
    found = {}
    for measure in means:
        mean = None if problem.prior is None else measure_value(problem, measure, tally)
        total = None if mean is None or problem.volume is None else mean * problem.volume
        found[str(measure.name)] = {"mean": mean, "total": total}
    return found


def groups(
    problem: Problem, goal: Goal, rule: Rule | Policy, tally: Array
) -> dict[str, GroupTable]:
    """For each column that divides the rows, the measures that are limited or compared by it."""
    tables: dict[str, GroupTable] = {}
    for at, axis in enumerate(problem.features.axes):
        measures = dict.fromkeys(_by_column(problem, [*goal.tabled, *goal.measures], at))
        # Across all the values of the column, not only those that a limit names.
        compared = [Parity("gap", measure, axis.column) for measure in measures]
        wider, counted = problem, tally
        if axis.others:
            with suppress(InputError):
                wider, counted = _recounted(problem, rule, tally, compared)
        features, index = wider.features, wider.features.axis(axis.column, "")
        rows = wider.source.counts(features).sum(axis=1)[np.moveaxis(features.grid, index, 0)]
        table = tables[axis.column] = {
            value: {"rows": round(float(count.sum()), 6)}
            for value, count in zip(features.axes[index].values, rows, strict=False)
            if count.any()
        }
        for measure in compared:
            quotient = Quotient.of(wider, measure)
            for name, value in zip(
                quotient.names, quotient.by_group(counted).tolist(), strict=True
            ):
                if name in table:
                    table[name][measure.base] = None if np.isnan(value) else value + 0.0
    return tables


def intervals(
    problem: Problem, goal: Goal, tally: Array, moments: Moments
) -> dict[str, dict[Hashable, dict[str, Interval]]]:
    """An interval for each figure of `groups`, for the values that the limits name."""
    tables: dict[str, dict[Hashable, dict[str, Interval]]] = {}
    for at, axis in enumerate(problem.features.axes):
        table = tables[axis.column] = {}
        for measure in dict.fromkeys(_by_column(problem, [*goal.tabled, *goal.measures], at)):
            quotient = Quotient.of(problem, Parity("gap", measure, axis.column))
            ends = moments.by_group(quotient, tally).T.tolist()
            for name, (low, high) in zip(quotient.names, ends, strict=True):
                if not np.isnan(low):
                    table.setdefault(name, {})[str(measure)] = low, high
    return tables


def _by_column(problem: Problem, measures: Sequence[Measure], at: int) -> Any:
    features = problem.features
    for measure in measures:
        base = measure.base
        rest = tuple(pair for pair in base.segment if features.axis(pair[0], "") != at)
        by = isinstance(measure, Parity) and (measure.by or problem.source.group)
        named = len(rest) < len(base.segment) or (by and features.axis(by, "") == at)
        if named and base.is_quotient:
            yield replace(base, segment=rest)


def _recounted(
    problem: Problem, rule: Rule | Policy, tally: Array, measures: Sequence[Measure]
) -> tuple[Problem, Array]:
    """The problem and tally with the columns that these measures need, counted anew if need be."""
    if not problem.source.has_columns:
        return problem, tally
    wider = with_measures(problem, measures)
    if not wider.features.axes and set(wider.features.factors) <= set(problem.features.factors):
        return problem, tally
    return wider, tally_on(rule, wider)
