"""What a rule keeps of the rows that it was made from: totals and bands, and no row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpdecide.model import profile
from lpdecide.model.problem import Problem
from lpdecide.model.profile import Profile
from lpdecide.model.sample import Sample
from lpdecide.rules import stored
from lpdecide.rules.spec import RuleSpec
from lpdecide.util.arrays import Array, ReadOnly, frozen

_TYPICAL = (0.05, 0.25, 0.5, 0.75, 0.95)
_NUMBERS_IF_UNLABELLED = 200_000
_MOST_NUMBERS = 1_000_000


@dataclass(frozen=True, eq=False)
class Fitted(ReadOnly):
    """``typical`` has some round values of each numeric column, to show cut-offs at.

    ``between`` has that column's rows in each band that those values make.
    """

    profile: Profile
    typical: Mapping[str, tuple[float, ...]]
    labelled: bool
    tally: Array
    between: Mapping[str, Array]

    @staticmethod
    def sample_of(problem: Problem) -> Sample | None:
        """The rows to make it from. None where there are no classes, or too many."""
        classes = len(problem.classes)
        if not (problem.source.has_columns and 0 < classes <= profile.MAX_CLASSES):
            return None
        if np.prod(problem.shape) > _MOST_NUMBERS:
            return None
        source = problem.scores
        rows = int(np.clip(_NUMBERS_IF_UNLABELLED // classes, 20 * classes, 10_000))
        return profile.some_rows(source, *([] if source.labelled else [rows]))

    @staticmethod
    def of(problem: Problem, sample: Sample | None) -> Fitted | None:
        """With an empty tally. None without a sample."""
        if sample is None:
            return None
        classes, source = len(problem.classes), problem.scores
        typical = {
            name: tuple(sorted({float(f"{x:.2g}") for x in np.quantile(column, _TYPICAL)}))
            for name, column in sample.amounts.items()
            if name in problem.features.amounts
        }
        between = dict(zip(typical, map(frozen, rows_between(typical, sample)), strict=True))
        profile_, tally = Profile.of(sample, classes), np.zeros(problem.shape)
        return Fitted(profile_, typical, source.labelled, tally, between)

    def written(self) -> dict[str, Any]:
        return {
            "labelled": self.labelled,
            "edges": self.profile.edges,
            "counts": self.profile.counts,
            "typical": {name: list(values) for name, values in self.typical.items()},
            "tally": self.tally,
            **({"between": dict(self.between)} if self.between else {}),
        }

    @staticmethod
    def stored(fields: Any, spec: RuleSpec) -> Fitted:
        """The reverse. Raises ValueError on damage."""
        features, edges = spec.features, stored.ascending(fields["edges"])
        scores = len(spec.inputs.raw) or features.classes
        columns = 1 if scores == (1 if spec.inputs.raw else 2) else scores
        counts = stored.array(fields["counts"], columns * (len(edges) + 1) + 1, len(spec.classes))
        if counts.min(initial=0) < 0 or not counts.any():
            raise ValueError("the counts of the fitted rows are negative, or all 0")
        typical = {
            n: tuple(stored.ascending(fields["typical"][n]).tolist()) for n in features.amounts
        }
        tally = stored.array(fields["tally"], features.strata, features.size, len(spec.actions))
        between = {
            name: stored.array(rows, len(typical[name]) + 1)
            for name, rows in dict(fields.get("between", {})).items()
        }
        if any(rows.min() < 0 or not rows.any() for rows in between.values()):
            raise ValueError("the counts of the fitted amounts are negative, or all 0")
        return Fitted(Profile(edges, counts), typical, fields["labelled"] is True, tally, between)


def rows_between(typical: Mapping[str, tuple[float, ...]], sample: Sample) -> tuple[Array, ...]:
    """For each of these columns, the rows up to each of its typical values, and above the last."""
    return tuple(
        np.bincount(np.searchsorted(edges, sample.amounts[name]), sample.counts, len(edges) + 1)
        * 1.0
        for name, edges in typical.items()
    )
