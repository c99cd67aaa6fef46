"""Confidence bounds on a limit's measure that hold for any source and any number of rows.

A share of rows has Clopper and Pearson's bounds. Any other measure is a ratio E[n] / E[d] of
bounded values. If that ratio is at least r, then for 0 <= s < 1 / max(n - r d) the product

    W  =  prod_i (1 - s (n_i - r d_i))

has a mean of at most 1, and by Markov's inequality W >= 1 / risk rules r out. The stake s is set on
other rows. Under a stated prior, all of this is conditional on the number of rows of each class.

Where the rows come in clusters, n_i and d_i are a cluster's sums. They are bounded only if the
clusters' sizes are, so no cluster is taken to have more rows than the largest one seen. W is then
averaged over a few stakes, which keeps its mean and needs no other rows.

A doubly robust score reaches further than a true value, by the inverse of the least propensity.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lpdecide.errors import InputError
from lpdecide.learning.guarantees.clustered import largest_cluster
from lpdecide.learning.sampling import counts_of, numbered_clusters
from lpdecide.model.dependence import needs_truth
from lpdecide.model.features import Quantity
from lpdecide.model.inputs import product_range
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient, parts_of
from lpdecide.model.sample import Sample
from lpdecide.results.intervals import binomial_bounds, compared
from lpdecide.util.arrays import Array
from lpdecide.util.text import find_name, printable, quoted

_LARGEST_STAKE, _HALVINGS = 0.8, 24


@dataclass(frozen=True, eq=False)
class Drawn:
    """Rows, and how many of those that each stands for got each action: (actions, rows)."""

    sample: Sample
    taken: Array

    @staticmethod
    def of(sample: Sample, shares: Array, random: np.random.Generator) -> Drawn:
        counts = counts_of(sample)
        taken, mixed = shares * counts, shares.max(axis=0) < 1
        if largest_cluster(sample) > 1:  # Only a binomial test needs whole numbers.
            return Drawn(sample, taken)
        chances = (shares[:, mixed] / shares[:, mixed].sum(axis=0)).T
        taken[:, mixed] = random.multinomial(counts[mixed].round().astype(int), chances).T
        return Drawn(sample, taken)


class _Terms(NamedTuple):
    """For each row's action: how often it was taken, n, d, its group (-1 for none) and the row."""

    times: Array
    top: Array
    bottom: Array
    group: Array
    row: Array


class LimitBounds:
    """``is_share`` says that the measure is a share of rows, and ``is_binomial`` that those are
    also independent. It ``is_estimated`` if it is counted on doubly robust scores.
    """

    def __init__(self, problem: Problem, limit: Limit) -> None:
        self.problem, self.limit, self.measure = problem, limit, limit.measure.base
        self.counted, self.given = parts_of(self.measure, problem.classes, problem.payoff)
        self.quotient = Quotient.of(problem, limit.measure)
        self.pools_classes = self.given.any(axis=1).sum() > 1
        amounts, self.weight = problem.features.amounts, None
        if self.measure.weight is not None:
            self.weight = amounts[find_name(self.measure.weight, amounts, "column", "")]
        reweighted = self.pools_classes and problem.stated_prior is not None
        is_plain = self.measure.is_rate and self.measure.kind not in ("fbeta", "balanced_accuracy")
        self.is_share = is_plain and not (self.weight or reweighted)
        self.weighs_classes = reweighted or self.measure.kind == "balanced_accuracy"
        source = problem.scores
        self.largest_cluster = largest_cluster(source.sample()) if source.clustered else 1.0
        self.is_estimated = problem.is_incomplete and needs_truth(problem, limit.measure)
        self.is_binomial = self.is_share and self.largest_cluster == 1 and not self.is_estimated
        self.heaviest = 1.0 if self.weight is None else self._ends(self.weight)[1]
        self.scale = (problem.volume or 1) if self.quotient.is_total else 1
        self.span = self.range_under(np.eye(len(problem.actions)))

    def _ends(self, name: str) -> tuple[float, float]:
        """The bounds that the user stated for a column, which the rows must bear out."""
        trial, completion = self.problem.inputs.trial, self.problem.scores.completion
        if trial is not None and name in trial.potential:
            return product_range(map(self._ends, trial.potential[name].columns))
        if completion is not None and name in completion.untried.values():
            return 0.0, 1.0
        column = self.problem.inputs.observed.get(name, name)
        values = self.problem.scores.sample().as_observed().amounts[name]
        if column not in self.problem.inputs.bounds:
            raise InputError(
                f"confidence: to guarantee {printable(self.limit)}, state the least and the most "
                f"that {quoted(column)} could be on any row, as bounds: {{{printable(column)}: "
                f"[LOW, HIGH]}}; here it runs from {values.min():g} to {values.max():g}"
            )
        low, high = self.problem.inputs.bounds[column]
        if values.min() < low or values.max() > high:
            raise InputError(
                f"bounds, column {quoted(column)}: the rows run from {values.min():g} to "
                f"{values.max():g}, which is outside [{low:g}, {high:g}]"
            )
        return low, high

    @cached_property
    def _factor_ends(self) -> dict[tuple[str, ...], tuple[float, float]]:
        used = (factor for factor, table in self.counted.items() if table.any())
        return {factor: product_range(map(self._ends, factor)) for factor in used}

    def _least_propensity(self, tested: Sample) -> float:
        """As stated in ``bounds``, or else the least that any row shows."""
        if not self.is_estimated:
            return 1.0
        least = float(np.min(np.asarray(tested.propensity)))
        if self.problem.scores.has_propensity:
            least = float(np.min(np.asarray(self.problem.scores.sample().propensity)))
        column, bounds = propensity_column(self.problem), self.problem.inputs.bounds
        if column is None or column not in bounds:
            return least
        if not 0 < bounds[column][0] <= least:
            raise InputError(
                f"bounds, column {quoted(column)}: give a least propensity above 0, and no more "
                f"than the rows' own, which is {least:g}"
            )
        return bounds[column][0]

    def range_under(self, mixtures: Array) -> Array:
        """The least and the most that the measure can be, if each row gets one of these mixtures.

        ``mixtures`` is (actions, any number).
        """
        if self.measure.is_fractional:
            return np.array([0.0, 1.0])
        ends = np.zeros((2, len(self.given), mixtures.shape[1]))
        for factor, sizes in self._factor_ends.items():
            terms = np.multiply.outer(sizes, self.counted[factor] @ mixtures)
            ends += [terms.min(axis=0), terms.max(axis=0)]
        low, high = ends[:, self.given.any(axis=1)]
        is_part = self.quotient.is_total and (self.measure.segment or self.limit.measure.is_parity)
        start = [0.0] if is_part else []
        return self.scale * np.array([min([low.min(), *start]), max([high.max(), *start])])

    def worst(self, ends: Array) -> float:
        """The end of the measure that matters, from the bounds (2, groups)."""
        return compared(self.limit.measure.kind, *ends)[self.limit.sense == "<="]

    def holds(self, ends: Array) -> bool:
        return self.limit.slack(self.worst(ends)) >= 0

    def _per_row(self, drawn: Drawn, unit: Array) -> _Terms:
        features, sample = self.problem.features, drawn.sample.as_observed()
        action, row = np.nonzero(drawn.taken)
        label = 0 if sample.labels is None else sample.labels[row]

        def entry(table: Array) -> Array:
            if sample.imputed is None or not self.is_estimated:
                return table[label, action]
            return (sample.imputed[row] * table.T[action]).sum(axis=1)

        group_of = np.full(features.strata, -1)
        group_of[self.quotient.strata] = self.quotient.group
        stratum = features.stratum(sample)
        group = group_of[np.zeros_like(row) if stratum is None else stratum[row]]
        size = unit[group, label] * (1 if self.weight is None else sample.amounts[self.weight][row])

        def value(quantity: Quantity) -> Array:
            return size * sum(
                entry(table) * math.prod(sample.amounts[name][row] for name in factor)
                for factor, table in quantity.items()
                if table.any() or not factor
            )

        top, bottom = self.scale * value(self.counted), value({(): self.given})
        return _Terms(drawn.taken[action, row], top, bottom, group, row)

    def _class_weights(self, sample: Sample) -> Array:
        """What a row of each class weighs in each group; infinite where a class is missing."""
        problem, groups = self.problem, len(self.quotient.names)
        shape = groups, problem.features.classes
        is_balanced = self.measure.kind == "balanced_accuracy"
        if not self.weighs_classes:
            return np.ones(shape)
        rows = problem.features.truth(sample).mass(problem.features.strata)[:, : shape[1]]
        counts = np.tile(rows.sum(axis=0), (groups, 1))
        if is_balanced:
            counts = np.zeros(shape)
            np.add.at(counts, self.quotient.group, rows[self.quotient.strata])
        wanted = np.ones(shape[1]) if is_balanced else np.asarray(problem.stated_prior)
        return np.where((counts > 0) | (wanted == 0), wanted / np.maximum(counts, 1), np.inf)

    def ends(self, tested: Drawn, shaping: Drawn, risk: float) -> Array:
        """The bounds in each group: (2, groups). A pair of groups shares the risk."""
        groups, unit = len(self.quotient.names), self._class_weights(tested.sample)
        risk /= 2 if self.limit.measure.is_parity else 1
        if np.isinf(unit).any():
            return np.repeat(self.span[:, None], groups, axis=1)
        terms = self._per_row(tested, unit)
        if self.is_binomial:
            bad, given = (
                np.bincount(terms.group + 1, terms.times * (x > 0), groups + 1)[1:]
                for x in (terms.top, terms.bottom)
            )
            ends = np.array(binomial_bounds(bad, given, risk))
            # F1 rises with the share of hits among the rows that are of the class or assigned it.
            return 2 * ends / (1 + ends) if self.measure.kind == "f1" else ends
        largest = np.ptp(self.span) * self.heaviest * self.given.max() * unit.max(axis=1)
        largest = np.where(largest > 0, largest * self.largest_cluster, 1)
        largest /= self._least_propensity(tested.sample)
        each = [self._in_group(at, terms) for at in range(groups)]
        if self.largest_cluster > 1:
            cluster = numbered_clusters(tested.sample)
            each = [_by_cluster(part, cluster) for part in each]
            stakes = np.outer(1 / largest, _stakes_for_any_spread(cluster.max() + 1, risk))
        else:
            earlier, more = self._per_row(shaping, unit), tested.taken.sum() / shaping.taken.sum()
            best = [_best_stake(self._in_group(at, earlier), more, risk) for at in range(groups)]
            stakes = np.minimum(_LARGEST_STAKE / largest, best)[:, None]
        return np.array(
            [
                [
                    _bound(part, sign * stake, self.span[::sign], risk)
                    for part, stake in zip(each, stakes, strict=True)
                ]
                for sign in (-1, 1)
            ]
        )

    def _in_group(self, at: int, terms: _Terms) -> _Terms:
        """A total is over all the rows, though only the group's add to it."""
        is_member = terms.group == at
        if self.quotient.is_total:
            return terms._replace(top=np.where(is_member, terms.top, 0))
        return _Terms(*(column[is_member] for column in terms))


def propensity_column(problem: Problem) -> str | None:
    trial = problem.inputs.trial
    return problem.source.titles.get("propensity") if trial is None else trial.propensity


def _by_cluster(terms: _Terms, cluster: Array) -> _Terms:
    """One term for each cluster of a group's rows. ``cluster`` numbers each row's."""
    _, first, same = np.unique(cluster[terms.row], return_index=True, return_inverse=True)
    top, bottom = (np.bincount(same, terms.times * x) for x in (terms.top, terms.bottom))
    return _Terms(np.ones(len(first)), top, bottom, terms.group[first], terms.row[first])


def _best_stake(pilot: _Terms, more: float, risk: float) -> float:
    """The stake that gives the tightest bound on ``more`` times as many rows like these."""
    ratio = (pilot.times @ pilot.top) / (pilot.times @ pilot.bottom or 1)
    spread = more * pilot.times @ (pilot.top - ratio * pilot.bottom) ** 2
    return math.sqrt(-2 * math.log(risk) / spread) if spread else math.inf


def _stakes_for_any_spread(count: int, risk: float) -> Array:
    """For that many terms of range 1: halve the largest stake, down to the best for most spread."""
    least = math.sqrt(-2 * math.log(risk) / (count / 4))
    halvings = max(round(math.log2(_LARGEST_STAKE / least)), 0)
    return _LARGEST_STAKE / 2.0 ** np.arange(halvings + 1)


def _bound(terms: _Terms, stakes: Array, span: Array, risk: float) -> float:
    """The ratio nearest to the start of the span that the rows rule out; or else its end.

    Log W is concave in the ratio. So if the end is ruled out too, all between them are.
    """

    def is_ruled_out(ratio: float) -> bool:
        logs = np.log1p(-np.outer(stakes, terms.top - ratio * terms.bottom)) @ terms.times
        return bool(np.logaddexp.reduce(logs) >= math.log(len(stakes) / risk))

    possible, ruled_out = span
    for _ in range(_HALVINGS if is_ruled_out(ruled_out) else 0):
        middle = (possible + ruled_out) / 2
        if is_ruled_out(middle):
            ruled_out = middle
        else:
            possible = middle
    return float(ruled_out)
