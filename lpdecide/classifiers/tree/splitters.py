"""The node rules that score a row by a linear or quadratic function of all its features."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lpdecide.classifiers.base import Floats, Ints
from lpdecide.classifiers.tree.nodes import Polynomial

# Up to this many classes, every division into two groups is tried: 7 divisions for 4 classes.
_MOST_CLASSES_TO_ENUMERATE = 4
_GROUPING_AXES = 3


class Group(NamedTuple):
    """The size, mean and scatter matrix of some rows."""

    size: int
    mean: Floats
    scatter: Floats


class NodeSample:
    """The rows at a node, standardised over the features that vary there.

    ``ridge`` is the weight, in rows, of a unit covariance that is blended into each estimate.
    It keeps singular estimates invertible, and fades as the rows grow many.
    """

    def __init__(self, rows: Floats, labels: Ints, ridge: float) -> None:
        # Measured from one of the rows, a constant feature has exactly no spread.
        spread = (rows - rows[0]).std(axis=0)
        self.features = np.flatnonzero(spread > 0)
        varying = rows[:, self.features]
        self.centre, self.spread = varying.mean(axis=0), spread[self.features]
        self.z = (varying - self.centre) / self.spread
        self.labels = np.unique(labels, return_inverse=True)[1]
        self.ridge = ridge

    def score(self, linear: np.ndarray, quadratic: Floats | None = None) -> Polynomial:
        """Return the score with these coefficients on the standardised features."""
        return Polynomial(self.features, self.centre, self.spread, linear, quadratic)

    def covariance(self, scatter: Floats, size: int) -> Floats:
        """Return a positive definite estimate of the covariance of ``size`` rows."""
        return (scatter + self.ridge * np.eye(len(scatter))) / (size + self.ridge)

    @cached_property
    def groupings(self) -> list[tuple[Group, Group]]:
        """The divisions of the classes into two groups that are worth trying."""
        sides = [division[self.labels] for division in self._divisions()]
        return [(_group(self.z[side]), _group(self.z[~side])) for side in sides]

    def _divisions(self) -> np.ndarray:
        """Return a row of booleans per division, true for the classes of the first group."""
        sizes = np.bincount(self.labels)
        classes = len(sizes)
        if classes <= _MOST_CLASSES_TO_ENUMERATE:
            codes = np.arange(1, 2 ** (classes - 1))
            return (codes[:, None] >> np.arange(classes)) & 1 == 1

        # The class means differ most, against the spread within classes, along the leading
        # discriminant axes. Each axis gives one division, where it parts the means best.
        means = np.eye(classes)[self.labels].T @ self.z / sizes[:, None]
        residuals = self.z - means[self.labels]
        within = self.covariance(residuals.T @ residuals, len(self.z))
        whitened = np.linalg.solve(np.linalg.cholesky(within), means.T).T
        axes = np.linalg.svd(whitened * np.sqrt(sizes)[:, None], full_matrices=False)[2]
        return np.array([_two_means(whitened @ axis, sizes) for axis in axes[:_GROUPING_AXES]])


def _group(z: Floats) -> Group:
    mean = z.mean(axis=0)
    centred = z - mean
    return Group(len(z), mean, centred.T @ centred)


def _two_means(positions: Floats, sizes: Ints) -> np.ndarray:
    """Cut weighted positions with mean zero where the variance between the sides is largest."""
    order = np.argsort(positions)
    below = np.cumsum(sizes[order])[:-1]
    moment = np.cumsum((sizes * positions)[order])[:-1]
    last = np.argmax(moment**2 / (below * (sizes.sum() - below)))
    return np.argsort(order) <= last


def fisher(sample: NodeSample) -> list[Polynomial]:
    """Project so as to maximise (difference of the means)^2 / (sum of the two variances)."""
    scores = []
    for one, other in sample.groupings:
        summed = sum(sample.covariance(group.scatter, group.size) for group in (one, other))
        scores.append(sample.score(np.linalg.solve(summed, one.mean - other.mean)))
    return scores


def bayes_linear(sample: NodeSample) -> list[Polynomial]:
    """Take the log-likelihood ratio of two normal groups with one pooled covariance."""
    scores = []
    for one, other in sample.groupings:
        pooled = sample.covariance(one.scatter + other.scatter, one.size + other.size)
        scores.append(sample.score(np.linalg.solve(pooled, one.mean - other.mean)))
    return scores


def bayes_quadratic(sample: NodeSample) -> list[Polynomial]:
    """Take the log-likelihood ratio of two normal groups, each with its own covariance."""
    scores = []
    for one, other in sample.groupings:
        first, second = (
            np.linalg.inv(sample.covariance(group.scatter, group.size)) for group in (one, other)
        )
        scores.append(sample.score(first @ one.mean - second @ other.mean, (second - first) / 2))
    return scores


def principal(sample: NodeSample) -> list[Polynomial]:
    """Project on the direction in which the rows vary most, in the features' own units."""
    centred = sample.z * sample.spread
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    return [sample.score(axis * np.sign(axis[np.abs(axis).argmax()]) * sample.spread)]


class NodeRule(NamedTuple):
    """What a node rule proposes, and how many numbers it fits to the labels for d features."""

    propose: Callable[[NodeSample], list[Polynomial]]
    parameters: Callable[[int], float]


RULES = {
    "fisher": NodeRule(fisher, lambda d: d),
    "quadratic": NodeRule(bayes_quadratic, lambda d: d * (d + 3) / 2),
    "linear": NodeRule(bayes_linear, lambda d: d),
    "principal": NodeRule(principal, lambda d: 1),
}
