"""The rule for labelled scores of two classes: thresholds on the score, in each group."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lpdecide.core.block import Block
from lpdecide.model.sample import Sample
from lpdecide.rules import stored, words
from lpdecide.rules.base import Job
from lpdecide.rules.scores import ScoreRule
from lpdecide.util import notebook
from lpdecide.util.arrays import Array
from lpdecide.util.text import cut_off, shown


def second_score(sample: Sample) -> Array:
    """The score of the second class, from scores that may miss 1 by their rounding."""
    first, second = np.asarray(sample.scores, float).T
    return np.maximum(second / (first + second), 0)


def rows_by_group(sample: Sample) -> list[Any]:
    """For each group, an index of its rows."""
    if sample.groups is None:
        return [slice(None)]
    index, count = sample.groups.index, len(sample.groups.names)
    order = np.argsort(index.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.bincount(index, minlength=count).cumsum()[:-1])


@dataclass(frozen=True, eq=False)
class Steps:
    """One group's rule. ``shares`` is (thresholds + 1, actions), from the lowest scores up.

    ``calibration`` is (2, points): scores, and the second class's frequency at each.
    """

    thresholds: Array
    shares: Array
    calibration: Array

    def at(self, scores: Array) -> Array:
        return self.shares.T.take(np.searchsorted(self.thresholds, scores), axis=1)

    def calibrated(self, scores: Array) -> Array:
        # A trace of the score keeps the rows in order where the calibration is flat.
        second = 0.999 * np.interp(scores, *self.calibration) + 0.001 * scores
        return np.stack([1 - second, second])


@dataclass(frozen=True, eq=False, repr=False)
class StepRule(ScoreRule):
    """Thresholds on the score of the second class. ``steps`` has an entry for each group."""

    kind = "thresholds"
    steps: tuple[Steps, ...]

    def _by_group(self, read: Sample, size: int, use: Callable[[Steps, Array], Array]) -> Array:
        scores, result = second_score(read), np.empty((size, len(read)))
        for steps, rows in zip(self.steps, rows_by_group(read), strict=True):
            for whole, own in zip(result, use(steps, scores[rows]), strict=True):
                whole[rows] = own
        return result

    def shares(self, read: Sample) -> Array:
        return self._by_group(read, len(self.actions), Steps.at)

    def evidence(self, read: Sample) -> Block:
        return replace(read, weights=None).block(self._by_group(read, 2, Steps.calibrated).T)

    def describe(self) -> list[str]:
        groups = [f"in {shown(name)}, " for name in self.job.groups] or [""]
        lines = [
            group + line
            for group, steps in zip(groups, self.steps, strict=True)
            for line in words.intervals(
                self.terms()[1], steps.thresholds, steps.shares, self.actions
            )
        ]
        return words.shortened(lines, "the saved rule")

    def columns(self) -> notebook.Columns:
        groups = [f"{shown(name)}: " for name in self.job.groups] or [""]
        spans = [
            f"{group}{cut_off(low)} to {cut_off(high)}"
            for group, steps in zip(groups, self.steps, strict=True)
            for low, high in zip([0, *steps.thresholds], [*steps.thresholds, 1], strict=True)
        ]
        shares = np.vstack([steps.shares for steps in self.steps])
        return notebook.titled(self.terms()[1], spans, self.actions, shares.T)

    def fields(self) -> dict[str, Any]:
        return {"steps": [vars(steps) for steps in self.steps]}

    @classmethod
    def from_fields(cls, job: Job, priced: Array, fields: Mapping[str, Any]) -> Self:
        def read(steps: Any) -> Steps:
            cuts = stored.ascending(steps["thresholds"])
            shares = stored.probabilities(steps["shares"], len(cuts) + 1, len(job.payoff.actions))
            return Steps(cuts, shares, stored.array(steps["calibration"], 2, -1))

        steps = tuple(map(read, fields["steps"]))
        if (len(steps), 2) != job.shape[:2] or not all(part.calibration.size for part in steps):
            raise ValueError("the thresholds do not fit the groups and classes")
        return cls(job, priced, steps)
