"""How much better a rule is than the baseline.

To first order an objective is a sum over rows of an *influence* table. Both rules are counted on
the same rows, so the saving's variance is the sum of each row's squared difference of influences.
Most rows get the same action from both and add nothing, which makes this far narrower than the two
rules' own intervals.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lpdecide.model.features import Features
from lpdecide.model.goal import Goal
from lpdecide.model.objectives import objective_value
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.results.clusters import sandwich
from lpdecide.results.imputed_moments import model_errors
from lpdecide.results.intervals import TAIL, Interval, influence, margins, with_model_error
from lpdecide.rules.decider import Decider, Shares
from lpdecide.util.arrays import Array


@dataclass(frozen=True)
class Saving:
    """How much better the objective is than under the baseline; below 0 if it is worse.

    ``interval`` is a 95% interval, on rows. ``total`` and ``total_interval`` are the same for the
    problem's volume, where the objective is a gain or loss for each row.
    """

    value: float
    interval: Interval | None = None
    total: float | None = None
    total_interval: Interval | None = None

    def to_dict(self) -> dict[str, Any]:
        totals = {"total": self.total, "total_interval": self.total_interval}
        return {
            "value": self.value,
            "interval": self.interval,
            **(totals if self.total is not None else {}),
        }


class Rival(NamedTuple):
    """What a rule is compared with, as far as a saving needs its figures."""

    rule: Decider
    tally: Array
    value: float | None
    interval: Interval | None = None


class _Judged(NamedTuple):
    """A rule on some rows, with the influence table of its objective there."""

    rule: Decider
    shares: Shares
    table: Array | None = None

    def tally(self, features: Features, sample: Sample) -> Array:
        truth = features.truth(self.rule.counted_on(sample))
        return truth.tally(self.shares(sample), features.strata)


def savings(
    fitted: Any,
    new: Any,
    rivals: Sequence[Rival],
    on_tested_rows: Callable[[Problem], Problem | None],
) -> list[Saving | None]:
    """Over each rival, from the rule's evaluation and its estimate for new rows, if there is one.

    ``on_tested_rows`` narrows a problem to the rows that tested a guarantee, if there are any.
    """
    problem, goal, new = fitted.problem, fitted.goal, new or fitted
    values: list[float | None] = [rival.value for rival in rivals]
    paired: Sequence[Array | None] = [None] * len(rivals)
    if problem.source.has_columns and new.value is not None:
        rows, judged = problem, []
        for rule in (fitted.rule, *(rival.rule for rival in rivals)):
            source, shares = rule.shares_on(rows)
            rows = rows.with_source(source)
            judged.append(_Judged(rule, shares))
        tallies = [fitted.tally, *(rival.tally for rival in rivals)]
        if (tested := on_tested_rows(rows)) is not None:
            rows, tallies = tested, _total(tested, partial(_tallies, tested.features, judged))
            on_tested = (objective_value(rows, goal, tally) for tally in tallies[1:])
            values = [old if x is None else x for old, x in zip(values, on_tested, strict=True)]
        paired = _paired(rows, goal, judged, tallies, new.instability)
    found = zip(rivals, values, paired, strict=True)
    return [_saving(fitted, new, *each) for each in found]


def _saving(
    fitted: Any, new: Any, rival: Rival, before: float | None, ends: Array | None
) -> Saving | None:
    problem, goal = fitted.problem, fitted.goal
    if new.value is None or rival.value is None or before is None:
        return None
    sign = goal.objective.sign(problem)
    if ends is None and new.interval and rival.interval and problem.source.has_columns:
        # A worst case has no influence table, so the two rules' margins are added.
        ends = np.subtract(new.interval, rival.interval[::-1]) - (new.value - rival.value)
        ends = np.sort(sign * ends)
    value = sign * (new.value - before)
    interval = None if ends is None else (value + float(ends[0]), value + float(ends[1]))
    measure, volume = goal.objective.measure, problem.volume
    if volume is None or (measure is not None and measure.kind != "mean"):
        return Saving(value + 0.0, interval)
    whole = interval and (interval[0] * volume, interval[1] * volume)
    return Saving(value + 0.0, interval, value * volume + 0.0, whole)


def _total(problem: Problem, function: Any) -> Any:
    return problem.scores.total(function, problem.features)


def _tallies(features: Features, judged: Sequence[_Judged], sample: Sample) -> tuple[Array, ...]:
    return tuple(each.tally(features, sample) for each in judged)


def _paired(
    problem: Problem,
    goal: Goal,
    judged: Sequence[_Judged],
    tallies: Sequence[Array],
    instability: float,
) -> Sequence[Array | None]:
    """The margins of the first rule's difference from each of the others."""
    tables = [influence(problem, goal, tally) for tally in tallies]
    if any(table is None for table in tables):
        return [None] * len(judged[1:])
    judged = [each._replace(table=table) for each, table in zip(judged, tables, strict=True)]
    differences = partial(_differences, problem.features, judged)
    variance, largest, parts = _total(problem, partial(_noise, differences))
    reach = np.max(largest, axis=0)
    if parts:
        ids, each_row = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
        cluster = np.unique(ids, return_inverse=True)[1]
        of_clusters, moves = sandwich(np.transpose([np.bincount(cluster, row) for row in each_row]))
        variance, reach = np.maximum(variance, of_clusters), np.maximum(reach, moves.max(axis=0))
    errors = model_errors(problem.scores, lambda sample: differences(sample).sum(axis=1))
    if errors is not None:
        variance = with_model_error(variance, (errors**2).sum(axis=0))
    return list(margins(variance + instability, np.array([reach, reach]), TAIL).T)


def _differences(features: Features, judged: Sequence[_Judged], sample: Sample) -> Array:
    """Each row's influence under the first rule, less that under each other: (others, rows)."""
    truth, influences = features.truth(sample), []
    for rule, shares, table in judged:
        counted = rule.counted_on(sample)
        block = truth if counted is sample else features.truth(counted)
        influences.append((block.costs(np.asarray(table)) * shares(sample)).sum(axis=0))
    return (influences[0] - np.array(influences[1:])) * truth.weight


def _noise(
    differences: Callable[[Sample], Array], sample: Sample
) -> tuple[Array, list[Array], list[tuple[Array, Array]]]:
    """The sums of the squared differences, and the largest that one observation makes.

    Rows in clusters also give each one's cluster and differences.
    """
    whole, counts = differences(sample), 1 if sample.counts is None else sample.counts
    parts = [] if sample.clusters is None else [(sample.clusters, whole)]
    return (whole**2 / counts).sum(axis=1), [np.abs(whole / counts).max(axis=1)], parts
