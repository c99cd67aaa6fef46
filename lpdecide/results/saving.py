"""How much better a rule is than the baseline.

To first order an objective is a sum over rows of an *influence* table. Both rules are counted on
the same rows, so the saving's variance is the sum of each row's squared difference of influences.
Most rows get the same action from both and add nothing, which makes this far narrower than the two
rules' own intervals.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lpdecide.model.features import Features
from lpdecide.model.goal import Goal
from lpdecide.model.objectives import objective_value
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.results.clusters import sandwich
from lpdecide.results.intervals import TAIL, Interval, influence, margins
from lpdecide.rules.decider import Shares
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


def saving(
    fitted: Any, new: Any, baseline: Any, on_tested_rows: Callable[[Problem], Problem | None]
) -> Saving | None:
    """From three evaluations: the rule's, its estimate for new rows if any, and the baseline's.

    ``on_tested_rows`` narrows a problem to the rows that tested a guarantee, if there are any.
    """
    problem, goal, new = fitted.problem, fitted.goal, new or fitted
    if new.value is None or baseline.value is None:
        return None
    sign = goal.objective.sign(problem)
    value, interval = sign * (new.value - baseline.value), None
    if problem.source.has_columns:
        source, ours = fitted.rule.shares_on(problem)
        source, theirs = baseline.rule.shares_on(problem.with_source(source))
        rows, tallies = problem.with_source(source), (fitted.tally, baseline.tally)
        if (tested := on_tested_rows(rows)) is not None:
            rows = tested
            tallies = _total(rows, partial(_tallies, rows.features, ours, theirs))
            if (before := objective_value(rows, goal, tallies[1])) is not None:
                value = sign * (new.value - before)
        ends = _paired(rows, goal, (ours, theirs), tallies)
        if ends is None and new.interval and baseline.interval:
            # A worst case has no influence table, so the two rules' margins are added.
            ends = np.subtract(new.interval, baseline.interval[::-1]) - (new.value - baseline.value)
            ends = np.sort(sign * ends)
        interval = None if ends is None else (value + float(ends[0]), value + float(ends[1]))
    measure, volume = goal.objective.measure, problem.volume
    if volume is None or (measure is not None and measure.kind != "mean"):
        return Saving(value + 0.0, interval)
    whole = interval and (interval[0] * volume, interval[1] * volume)
    return Saving(value + 0.0, interval, value * volume + 0.0, whole)


def _total(problem: Problem, function: Any) -> Any:
    return problem.scores.total(function, problem.features)


def _tallies(features: Features, ours: Shares, theirs: Shares, sample: Sample) -> tuple[Array, ...]:
    truth = features.truth(sample)
    return tuple(truth.tally(shares(sample), features.strata) for shares in (ours, theirs))


def _paired(
    problem: Problem, goal: Goal, shares: tuple[Shares, Shares], tallies: Any
) -> Array | None:
    tables = [table for tally in tallies if (table := influence(problem, goal, tally)) is not None]
    if len(tables) < 2:
        return None
    variance, largest, parts = _total(problem, partial(_noise, problem.features, shares, tables))
    if parts:
        ids, differences = map(np.concatenate, zip(*parts, strict=True))
        sums = np.bincount(np.unique(ids, return_inverse=True)[1], differences)
        of_clusters, reach = sandwich(sums[:, None])
        variance, largest = max(variance, of_clusters[0]), [*largest, reach.max()]
    return margins(variance, np.full(2, max(largest)), TAIL)


def _noise(
    features: Features, shares: tuple[Shares, Shares], tables: list[Array], sample: Sample
) -> tuple[float, list[float], list[tuple[Array, Array]]]:
    """The sum of the squared differences, and the largest that one observation makes.

    Rows in clusters also give each one's cluster and difference.
    """
    truth, counts = features.truth(sample), 1 if sample.counts is None else sample.counts
    ours, theirs = (
        (truth.costs(table) * shares_of(sample)).sum(axis=0)
        for table, shares_of in zip(tables, shares, strict=True)
    )
    each = (ours - theirs) * truth.weight / counts
    parts = [] if sample.clusters is None else [(sample.clusters, counts * each)]
    return float((counts * each**2).sum()), [float(np.abs(each).max())], parts
