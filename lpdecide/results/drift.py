"""What rows without labels say of a rule.

Shares and totals are counted. The rest is estimated on the assumption that only the prior has
moved: the fitted tally is reweighted to the new prior, and each action's counted rows are split
among the classes in its proportions. Segments that the rule was not fitted on differ as their rows'
scores do: what the scores expect in each is raked to those proportions.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.model.features import Axis, Features
from lpdecide.model.problem import Problem
from lpdecide.model.profile import Shift
from lpdecide.results.moved_columns import MovedColumn
from lpdecide.rules.parts import placing
from lpdecide.rules.rule import Rule
from lpdecide.rules.spec import same_names
from lpdecide.util.arrays import Array
from lpdecide.util.text import joined, match_name, match_names, shown

_MOST_CLASSES = 8
_MOST_RAKINGS = 1_000

Basis = Literal["estimate", "scores", "none"]


@dataclass(frozen=True, eq=False)
class Drift:
    """``basis`` says where the figures that depend on the class come from, if from anywhere."""

    rule: Rule
    shift: Shift | None
    basis: Basis
    moved: tuple[MovedColumn, ...] = ()

    @staticmethod
    def of(rule: Rule, features: Features, cells: Any) -> Drift:
        """``features`` are what the goal needs, and ``cells`` is from `profile.counted`."""
        fitted = rule.fitted
        has_scores = rule.reader.reads_scores and not rule.spec.inputs.raw
        if fitted is None:
            return Drift(rule, None, "scores" if has_scores else "none")
        shift = fitted.profile.compared(cells[0], cells[1], rule.spec.prior)
        if not (fitted.labelled or shift.shifted):
            return Drift(rule, shift, "scores")
        if shift.prior is not None and set(features.factors) <= set(rule.spec.features.factors):
            return Drift(rule, shift, "estimate")
        return Drift(rule, shift, "scores" if has_scores else "none")

    @property
    def are_fitted_rows(self) -> bool:
        """Whether these rows fill the bands exactly as the unlabelled ones that made the rule."""
        return (
            self.basis == "scores" and self.shift is not None and self.shift.distance < tol.PRINTED
        )

    @property
    def prior(self) -> dict[Any, float] | None:
        if self.shift is None or self.shift.prior is None:
            return None
        return dict(zip(self.rule.classes, self.shift.prior.tolist(), strict=True))

    def fields(self) -> dict[str, Any]:
        if self.shift is None:
            return {}
        shift: dict[str, Any] = {"shifted": self.shift.shifted, "distance": self.shift.distance}
        if self.moved:
            shift["columns"] = [column._asdict() for column in self.moved]
        if self.prior is None:
            return {"shift": shift}
        return {
            "shift": {**shift, "only_the_prior": self.shift.fits},
            "estimated_prior": self.prior,
        }

    def lines(self) -> list[str]:
        shift, found = self.shift, list(map(str, self.moved))
        if shift is not None and shift.shifted:
            found.append(
                f"The scores have shifted since the rule was fitted: "
                f"{shift.distance:.1%} of the rows would have to move to match the old spread."
            )
        elif shift is not None:
            found.append("The scores show no shift beyond chance since the rule was fitted.")
        if (
            shift is not None
            and self.prior is not None
            and (shift.shifted or self.basis != "scores")
        ):
            found.append(
                "Estimated prior, assuming that only the prior has moved: "
                f"{self._prior_words(shift)}."
            )
        if shift is not None and shift.shifted and not shift.fits:
            found.append("A new prior alone does not explain these scores, so check with labels.")
        return [*found, _BASES[self.basis]]

    def _prior_words(self, shift: Shift) -> str:
        assert shift.prior is not None
        assert shift.errors is not None
        assert self.rule.fitted is not None
        sizes = self.rule.fitted.profile.counts.sum(axis=0)
        stated = self.rule.spec.prior
        before = sizes / sizes.sum() if stated is None else stated
        moved = np.sort(np.argsort(-np.abs(shift.prior - before), kind="stable")[:_MOST_CLASSES])
        parts = [
            f"{shown(self.rule.classes[at])} {100 * shift.prior[at]:.1f}% "
            f"(standard error {100 * shift.errors[at]:.1f}; it was {100 * before[at]:.1f}%)"
            for at in moved
        ]
        return joined(parts, len(before))

    def estimated(self, problem: Problem, tally: Array, by_scores: Array) -> Array:
        """The counted tally, with each entry split anew among the classes.

        ``by_scores`` is the tally as each row's own probabilities would have it.
        """
        rule, features = self.rule, problem.features
        assert rule.fitted is not None
        prior = np.array([*(self.prior or {}).values()])
        fitted, classes = rule.spec.features, features.classes
        old = rule.fitted.tally.reshape(fitted.strata, -1, classes, len(rule.actions))
        sizes = old[:, 0].sum(axis=(0, 2))
        old = old * (prior / np.where(sizes > 0, sizes, 1))[:, None]
        old = old[:, :, np.argsort(same_names(rule.classes, problem.classes, "classes"))]
        old, pool = _in_strata(old @ placing(rule, problem), fitted, problem)
        old = old[:, [((), *fitted.factors).index(factor) for factor in ((), *features.factors)]]
        # Where the fitted rows show nothing, or amounts of both signs, a coarser split is used.
        split = np.ones(()) / classes
        for finer in (
            old[:, :1].sum(axis=(0, 3), keepdims=True),
            old[:, :1].sum(0),
            old[:, :1],
            old,
        ):
            totals = finer.sum(axis=-2, keepdims=True)
            is_known = (totals != 0) & (finer * totals >= 0).all(axis=-2, keepdims=True)
            split = np.where(is_known, finer / np.where(is_known, totals, 1), split)
        counted = tally.reshape(old.shape).sum(axis=2, keepdims=True)
        return _raked(counted * split, by_scores.reshape(old.shape), pool).reshape(tally.shape)


_BASES = {
    "estimate": "These rows have no labels. Figures marked as estimated rest on that assumption: "
    "that each class's scores are spread as they were.",
    "scores": "These rows have no labels, so the figures that depend on the class take the scores "
    "as true. They may be far off, above all if the prior has moved.",
    "none": "These rows have no labels, so only what does not depend on the class is counted.",
}


def _in_strata(table: Array, fitted: Features, problem: Problem) -> tuple[Array, Array]:
    """A table by the rule's strata as one by the problem's, and the *pool* of each of those.

    A stratum gets the sum of the fitted ones that it overlaps. The strata of a pool get the same.
    """
    features, source = problem.features, problem.source
    places = np.indices(features.grid.shape).reshape(len(features.axes), features.strata)
    table = table.reshape(*fitted.grid.shape, *table.shape[1:])
    index = np.zeros((len(fitted.axes), features.strata), np.intp)
    for at, axis in enumerate(fitted.axes):
        theirs = match_name(axis.column, features.groups)
        if theirs is None and len(fitted.axes) == 1 and axis.column not in source.names:
            theirs = match_name(source.group, features.groups)
        overlap = np.ones((1, len(axis)))
        if theirs is not None:
            overlap, which = np.unique(
                _overlap(features.axes[theirs], axis), return_inverse=True, axis=0
            )
            index[at] = which.ravel()[places[theirs]]
        table = np.moveaxis(np.tensordot(overlap, table, (1, at)), 0, at)
    pools = table.shape[: len(fitted.axes)]
    pool = np.broadcast_to(np.arange(math.prod(pools)).reshape(pools)[*index], features.strata)
    return table.reshape(-1, *table.shape[len(pools) :])[pool], pool


def _overlap(new: Axis, fitted: Axis) -> Array:
    """1 where an entry of the one may hold rows of an entry of the other: (new, fitted)."""
    overlap = np.zeros((len(new), len(fitted)))
    for row, at in enumerate(match_names(new.values, fitted.values)):
        if at is not None or fitted.others:
            overlap[row, -1 if at is None else at] = 1
    if new.others:
        overlap[-1] = ~overlap[:-1].any(axis=0)
        overlap[-1, len(fitted.values) :] = 1
    return overlap


def _raked(even: Array, expected: Array, pool: Array) -> Array:
    """Iterative proportional fitting of ``expected`` to the margins of ``even``.

    Both are (strata, factors, classes, actions). The margins are each stratum's total over the
    classes, and each class's total over a pool. Amounts of both signs have no proportions, and so
    stay as in ``even``.
    """

    def pooled(table: Array) -> Array:
        sums = np.zeros((pool.max() + 1, *table.shape[1:]))
        np.add.at(sums, pool, table)
        return sums[pool]

    if len(set(pool.tolist())) == len(pool):
        return even
    is_signed = pooled((even < 0) | (expected < 0)).any(axis=2, keepdims=True)
    by_stratum, by_class = even.sum(axis=2, keepdims=True), pooled(even)
    # A trace of the even split lets a class in where the scores rule it out.
    table = np.where(is_signed, 0, expected + tol.PRINTED * even)
    for _ in range(_MOST_RAKINGS):
        before = table
        table = table * (by_class / np.where((sums := pooled(table)) > 0, sums, np.inf))
        sums = table.sum(axis=2, keepdims=True)
        table = table * (by_stratum / np.where(sums > 0, sums, np.inf))
        if np.allclose(table, before, rtol=tol.DIFFERENCED, atol=0):
            break
    return np.where(is_signed, even, table)
