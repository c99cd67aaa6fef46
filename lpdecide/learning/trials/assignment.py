"""How a log chose its actions: the chance of each, and where that was next to none.

A multinomial logistic regression on the features puts the rows in order for each action. Isotonic
regression then turns that order into chances, which keeps a poor fit from giving wild weights.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from lpdecide.learning.curves import round_between
from lpdecide.learning.empirical_bayes import TermSet, fit_by_evidence
from lpdecide.learning.logistic import Regression
from lpdecide.learning.sampling import effective_weights
from lpdecide.model.sample import Sample
from lpdecide.model.trial import Trial
from lpdecide.results.intervals import binomial_bounds
from lpdecide.rules.additive import AdditiveModel, Terms, places_of, terms_of
from lpdecide.rules.calibration import softmax
from lpdecide.rules.outcome_model import Edge, Overlap
from lpdecide.util.arrays import Array

# Next to no chance is under 1%, and under a tenth of the action's share of all the rows.
NO_CHANCE = 0.01
# Such rows must be enough to rule out twice that chance at 95%, or else to show a drop from their
# neighbours that chance would give this seldom.
_RISK, _BY_CHANCE = 0.05, 1e-4


def least_chance(share: Array) -> Array:
    """For actions with these shares of the rows."""
    return np.minimum(NO_CHANCE, share / 10)


@dataclass(frozen=True, eq=False)
class Assignment:
    """For each action, ``steps`` has the modelled chance that starts each step, and its level."""

    logits: AdditiveModel
    steps: tuple[tuple[Array, Array], ...]
    overlap: Overlap | None

    @staticmethod
    def of(trial: Trial, parts: tuple[Terms, ...], sample: Sample) -> Assignment:
        assert sample.taken is not None
        weight, actions = effective_weights(sample), len(trial.actions)
        logits = _logits(parts, sample, weight, actions)
        least = least_chance(np.bincount(sample.taken, weight, actions) / weight.sum())
        edges = tuple(_edges(parts, sample, weight, least))
        inside = ~Overlap({}, edges, np.zeros(actions)).barred(sample)
        steps, floors = [], np.zeros(actions)
        for at, (chances, rows) in enumerate(zip(softmax(logits(sample)), inside, strict=True)):
            # Rows with equal features may differ in their last digits.
            ranked = _Ranked.of(
                chances[rows].astype(np.float32), sample.taken[rows], weight[rows], actions
            )
            first, levels = ranked.steps(at)
            starts = np.array([0, *map(ranked.midway, first[1:])])
            steps.append((starts, np.maximum(levels, least[at])))
            if rare := ranked.rare_values(at, least[at]):
                floors[at] = ranked.midway(rare)
        barred = sorted({edge.action for edge in edges} | set(np.flatnonzero(floors).tolist()))
        names = {at: f"untried[{trial.actions[at]}]" for at in barred}
        overlap = Overlap(names, edges, floors, logits if floors.any() else None)
        return Assignment(logits, tuple(steps), overlap if names else None)

    def chances(self, sample: Sample) -> Array:
        """Each row's, of the action that it got."""
        modelled, found = softmax(self.logits(sample)), np.empty(len(sample))
        for at, (starts, levels) in enumerate(self.steps):
            rows = np.flatnonzero(sample.taken == at)
            found[rows] = levels[np.searchsorted(starts, modelled[at, rows], "right") - 1]
        return found


def _logits(parts: tuple[Terms, ...], sample: Sample, weight: Array, actions: int) -> AdditiveModel:
    """The straight terms are not shrunk, since what is left of a confounder stays in the value."""
    assert sample.taken is not None
    terms, places = terms_of(parts, sample), places_of(parts)
    none = np.zeros((len(terms), actions))
    regression = Regression(terms, np.zeros(len(terms), bool), none, none, (), sample.taken)
    straight = np.concatenate([[0], *(lines for lines, _ in places)])
    optional = [TermSet(bends, straight) for _, bends in places if len(bends)]
    return AdditiveModel.of(parts, fit_by_evidence(regression, weight, straight, optional).weights)


def _edges(parts: tuple[Terms, ...], sample: Sample, weight: Array, least: Array) -> Iterator[Edge]:
    """Logs often stop at a round number of one feature, which a smooth model would blur."""
    assert sample.taken is not None
    for part in parts:
        if part.covariate.is_category:
            continue
        values = sample.covariates[part.covariate]
        rows = ~np.isnan(values)
        if not rows.any():
            continue
        rising = _Ranked.of(values[rows], sample.taken[rows], weight[rows], len(least))
        falling = _Ranked(rising.values[::-1], rising.counts[:, ::-1])
        for ranked, at in product((rising, falling), range(len(least))):
            if rare := ranked.rare_values(at, least[at]):
                cut = round_between(*sorted(ranked.values[rare - 1 : rare + 1]))
                yield Edge(at, part.column, ranked is falling, cut)


class _Ranked(NamedTuple):
    """Distinct values in order, and the rows that got each action at each: (actions, values)."""

    values: Array
    counts: Array

    @staticmethod
    def of(values: Array, taken: Array, weight: Array, actions: int) -> _Ranked:
        distinct, same = np.unique(values, return_inverse=True)
        counts = np.bincount(taken * len(distinct) + same, weight, actions * len(distinct))
        return _Ranked(distinct.astype(float), counts.reshape(actions, -1))

    def midway(self, at: int) -> float:
        """Between the value at this position and the one before."""
        return float(self.values[at - 1] + self.values[at]) / 2

    def steps(self, action: int) -> tuple[Array, Array]:
        """The action's isotonic share: the first position of each step, and its level."""
        rows = self.counts.sum(axis=0)
        fit = isotonic_regression(self.counts[action] / rows, weights=rows)
        return fit.blocks[:-1], fit.x[fit.blocks[:-1]]

    def rare_values(self, action: int, least: float) -> int:
        """How many of the first values clearly gave the action next to no chance; mostly 0."""
        first, levels = self.steps(action)
        if not 0 < (step := np.searchsorted(levels, least)) < len(levels):
            return 0
        rare, rows, got = (
            int(first[step]),
            self.counts.sum(axis=0).cumsum(),
            self.counts[action].cumsum(),
        )
        inside, events = rows[rare - 1], got[rare - 1]
        # As many rows again are its neighbours.
        last = min(np.searchsorted(rows, 2 * inside), len(rows) - 1)
        both, share = got[last], inside / rows[last]
        is_drop = binomial_bounds(events, both, _BY_CHANCE)[1] < share
        return rare if is_drop or binomial_bounds(events, inside, _RISK)[1] < 2 * least else 0
