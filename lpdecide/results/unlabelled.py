"""How much the figures owe to the rows that have no label, where they rest on the calibration."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lpdecide.model.features import Features
from lpdecide.model.goal import Goal
from lpdecide.model.objectives import objective_value
from lpdecide.model.problem import Problem
from lpdecide.model.sample import UNKNOWN, Sample
from lpdecide.results.intervals import Interval, influence
from lpdecide.rules.decider import Decider, Shares
from lpdecide.util.arrays import Array


@dataclass(frozen=True)
class Unlabelled:
    """The rows that have no label. With a propensity, only ``rows`` is given.

    Attributes
    ----------
    rows : int
    beyond : {action: float}
        How many of them the rule gives each action, of those with a score beyond all the labelled.
    beyond_range, value_range : (float, float)
        The objective on these rows if those beyond, or all with no label, had the classes that
        are worst and best for it. If the objective is not linear, it may go further still.
    """

    rows: int
    beyond: dict[Hashable, float] | None = None
    beyond_range: Interval | None = None
    value_range: Interval | None = None

    @staticmethod
    def of(rule: Decider, problem: Problem, goal: Goal, tally: Array) -> Unlabelled:
        count = problem.source.unlabelled
        if problem.scores.has_propensity:
            return Unlabelled(count)
        source, shares = rule.shares_on(problem)
        lows, highs = source.total(_labelled_ends)
        ends = np.min(lows, axis=0), np.max(highs, axis=0)
        table = influence(problem, goal, tally)
        moved = partial(
            _moved, problem.features, shares, ends, problem.loss[None] if table is None else table
        )
        beyond, changes = source.total(moved, problem.features)
        ranges = (_range(problem, goal, tally + pair) for pair in changes)
        return Unlabelled(count, dict(zip(problem.actions, beyond.tolist(), strict=True)), *ranges)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}


def _labelled_ends(sample: Sample) -> tuple[list[Array], list[Array]]:
    scores = sample.scored().with_labels().scores
    return [scores.min(axis=0, initial=np.inf)], [scores.max(axis=0, initial=-np.inf)]


def _moved(
    features: Features, shares_of: Shares, ends: tuple[Array, Array], table: Array, sample: Sample
) -> tuple[Array, Array]:
    """The decisions beyond the ends, and the tally's changes: (beyond or all, low or high, ...)."""
    rows = sample[sample.labels == UNKNOWN]
    shares, truth = shares_of(rows), features.truth(rows)
    is_beyond = ((rows.scores < ends[0]) | (rows.scores > ends[1])).any(axis=1)
    if rows.unscored is not None:
        is_beyond &= ~rows.unscored

    def with_labels(labels: Array) -> Any:
        return features.truth(replace(rows, labels=labels, imputed=None))

    each = (with_labels(np.full(len(rows), at)) for at in range(features.classes))
    worth = np.array([(block.costs(table) * shares).sum(axis=0) for block in each])
    extremes = [with_labels(worth.argmin(axis=0)), with_labels(worth.argmax(axis=0))]
    changes = [
        [
            block.tally(part, features.strata) - truth.tally(part, features.strata)
            for block in extremes
        ]
        for part in (shares * is_beyond, shares)
    ]
    counts = 1 if rows.counts is None else rows.counts
    return shares @ (is_beyond * counts), np.array(changes)


def _range(problem: Problem, goal: Goal, tallies: Array) -> Interval | None:
    values = [objective_value(problem.counted_as(t.sum(axis=2)), goal, t) for t in tallies]
    known = [value for value in values if value is not None]
    return (min(known), max(known)) if len(known) == 2 else None
