"""Grow a tree from the root, asking at each node the question that leaves the least entropy."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from lpdecide.classifiers.base import Floats, Ints
from lpdecide.classifiers.kernels import purest_cut
from lpdecide.classifiers.tree.nodes import Node, Question, SingleFeature
from lpdecide.classifiers.tree.splitters import RULES, NodeSample

# Entropies are whole multiples of 1 / _BIT bits.
_BIT = 2**28
# Computed scores closer than this share of their range differ by rounding only.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Growth:
    """The node rule and the stopping rules. `DecisionTree` describes each."""

    split: str
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    min_gain: float
    purity: float
    ridge: float
    parameter_cost: float


class Grower:
    """Grows one tree on ``rows`` (rows, features) with class numbers ``labels`` (rows,)."""

    def __init__(self, rows: Floats, labels: Ints, growth: Growth) -> None:
        self.rows = rows
        self.labels = labels
        self.growth = growth
        self.columns = np.ascontiguousarray(rows.T)
        self.spreads = np.maximum(self.columns.std(axis=1), np.finfo(float).tiny)
        sizes = np.arange(len(rows) + 1)
        self.n_log_n = np.round(xlogy(sizes, sizes) / np.log(2) * _BIT).astype(np.int64)

    def grow(self) -> list[Node]:
        """Return the nodes, level by level."""
        classes = self.labels.max() + 1
        nodes: list[Node] = []
        waiting = deque([(np.arange(len(self.rows)), 0)])
        while waiting:
            members, depth = waiting.popleft()
            labels = self.labels[members]
            counts = np.bincount(labels, minlength=classes)
            stops = self._stops(counts, len(members), depth)
            question = None if stops else self._choose(members, labels, counts)
            sides = question.divide(self.rows, members) if question else ()
            first = len(nodes) + len(waiting) + 1
            nodes.append(Node(counts, depth, question, tuple(range(first, first + len(sides)))))
            waiting.extend((side, depth + 1) for side in sides)
        return nodes

    def _stops(self, counts: Ints, size: int, depth: int) -> bool:
        growth = self.growth
        return (
            depth == growth.max_depth
            or size < max(growth.min_samples_split, 2 * growth.min_samples_leaf)
            or counts.max() / size >= growth.purity
        )

    def _choose(self, members: Ints, labels: Ints, counts: Ints) -> Question | None:
        """Return the best question among those that gain enough, if there is one."""
        split = self.growth.split
        offers: list[tuple[float, Question]] = []
        if split != "threshold":
            offers += self._polynomial_offers(members, labels, counts)
        # A threshold is used instead when the rule has no cut to offer, as when two means coincide.
        if split == "best" or not offers:
            columns = self.columns.take(members, axis=1)
            if found := self._cut(columns, labels, counts, 0.0, self.spreads):
                bits, feature, cut = found
                question = Question("threshold", SingleFeature(feature), cut)
                offers.insert(0, (bits + self.growth.parameter_cost, question))
        return min(offers, key=lambda offer: offer[0])[1] if offers else None

    def _polynomial_offers(
        self, members: Ints, labels: Ints, counts: Ints
    ) -> list[tuple[float, Question]]:
        """Return each allowed rule's best question, with its cost in bits."""
        sample = NodeSample(self.rows[members], labels, self.growth.ridge)
        if not sample.features.size:
            return []
        offers = []
        for name, rule in RULES.items():
            if self.growth.split not in (name, "best"):
                continue
            candidates = rule.propose(sample)
            scores = np.array([each.of_standardised(sample.z) for each in candidates])
            if found := self._cut(scores, labels, counts, _ROUNDING, np.ptp(scores, axis=1)):
                bits, winner, cut = found
                # A rule with more parameters fits the training rows better by chance alone.
                charge = self.growth.parameter_cost * rule.parameters(len(sample.features))
                offers.append((bits + charge, Question(name, candidates[winner], cut)))
        return offers

    def _cut(
        self, scores: Floats, labels: Ints, counts: Ints, least_gap: float, spreads: Floats
    ) -> tuple[float, int, float] | None:
        """Return the bits left, the candidate and the cut, unless no cut gains enough."""
        order = scores.argsort(axis=1)
        least_leaf = self.growth.min_samples_leaf
        entropy, candidate, cut = purest_cut(
            scores, order, labels, counts, self.n_log_n, least_leaf, least_gap, spreads
        )
        if candidate < 0:
            return None
        # Without a minimum, a cut that gains nothing is allowed: the next may gain, as in XOR.
        if self.growth.min_gain > 0:
            before = self.n_log_n[len(labels)] - self.n_log_n[counts].sum()
            if (before - entropy) / _BIT < self.growth.min_gain * len(labels):
                return None
        return entropy / _BIT, candidate, cut
