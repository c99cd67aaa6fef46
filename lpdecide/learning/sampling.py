"""Order, split and thin the rows that a rule is learned from."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lpdecide.core.block import Block
from lpdecide.model.features import Features
from lpdecide.model.problem import Problem
from lpdecide.model.profile import some_rows
from lpdecide.model.sample import UNKNOWN, Coded, Sample
from lpdecide.model.sources import Scores
from lpdecide.util.arrays import Array, one_hot

FOLDS = 5
MOST_HELD_ROWS = 2_000_000
# Propensities are refused if the rows miss what they predict by this many standard errors.
CLEAR_MISFIT = 5


def is_too_large(problem: Problem) -> bool:
    """Whether the rows are read in parts, and are too many to hold."""
    source = problem.scores
    return source.load is not None and source.rows > MOST_HELD_ROWS


def on_some_rows(problem: Problem, count: float) -> Problem:
    """The same problem on an even sample of about that many rows."""
    return on_rows(problem, some_rows(problem.scores, int(count)))


def counts_of(sample: Sample) -> Array:
    return np.ones(len(sample)) if sample.counts is None else sample.counts


def weights_of(sample: Sample) -> Array:
    return np.ones(len(sample)) if sample.weights is None else sample.weights


def numbered_clusters(sample: Sample) -> Array:
    """Each row's cluster, numbered from 0. Without clusters, each row is alone."""
    if sample.clusters is None:
        return np.arange(len(sample))
    return np.unique(sample.clusters, return_inverse=True)[1]


def cluster_size(source: Scores) -> float:
    """The rows of the cluster that a row lies in, on average. No design effect is larger."""
    if not source.clustered:
        return 1.0
    clusters, counts = map(np.concatenate, source.total(_clusters_and_counts))
    sizes = np.bincount(np.unique(clusters, return_inverse=True)[1], counts)
    return float(sizes @ sizes / sizes.sum())


def _clusters_and_counts(sample: Sample) -> tuple[list[Any], list[Array]]:
    return [sample.clusters], [counts_of(sample)]


def effective_weights(sample: Sample) -> Array:
    """The weights, scaled to sum to the number of equal rows that would tell as much."""
    return (
        np.ones(len(sample)) if sample.weights is None else sample.weights * sample.rows_per_weight
    )


def fingerprints(problem: Problem, sample: Sample) -> Array:
    features = problem.features
    names = (*features.amounts, *problem.inputs.guesses(features.groups))
    # A trial's scores follow from its other columns, but for rounding that the order may change.
    scored = problem.inputs.trial.potential if problem.inputs.trial else ()
    columns = [sample.amounts[name] for name in names if name not in scored]
    columns += sample.outcomes.values()
    optional = sample.labels, sample.unscored, sample.taken, sample.propensity
    columns += [column for column in optional if column is not None]
    columns += [_as_numbers(sample.covariates[name]) for name in problem.scores.covariates]
    columns += [
        np.ones(len(sample)) if sample.weights is None else sample.weights / counts_of(sample)
    ]
    if sample.clusters is not None:  # As many of its bits as a float holds.
        columns.insert(0, sample.clusters >> 11)
    x = np.column_stack([sample.scores, *columns]).astype(float)
    return Block(x, x[:, -1], features.stratum(sample)).fingerprints()


def _as_numbers(covariate: Any) -> Array:
    if isinstance(covariate, Coded):
        return covariate.hashed() >> 11
    return np.where(np.isnan(covariate), np.inf, covariate)


def in_order(problem: Problem, sample: Sample) -> Sample:
    """Equal rows as one, in an order of their own.

    What is learned then depends neither on the order of the rows, nor on whether a row came twice
    or with a count of 2.
    """
    prints = fingerprints(problem, sample)
    _, first, same = np.unique(prints, return_index=True, return_inverse=True)
    counts = np.bincount(same, counts_of(sample))
    weights = counts if sample.weights is None else np.bincount(same, sample.weights)
    return replace(sample[first], weights=weights, counts=counts)


def generator_of(problem: Problem, ordered: Sample) -> np.random.Generator:
    """Seeded by the rows themselves. A fixed seed would split every file at the same places."""
    return np.random.default_rng(int(fingerprints(problem, ordered).sum()))


def fold_shares(problem: Problem, ordered: Sample) -> Array:
    """The part of each row that lies in each fold: (folds, rows).

    Each class, or action taken, of each stratum is spread evenly, and a row that stands for many
    is shared out. A cluster lies in one fold.
    """
    if ordered.clusters is not None:
        cluster = numbered_clusters(ordered)
        fold = generator_of(problem, ordered).permutation(cluster.max() + 1) % FOLDS
        return one_hot(fold[cluster], FOLDS)
    random, features, counts = generator_of(problem, ordered), problem.features, counts_of(ordered)
    cell = features.truth(ordered).strata * features.classes
    cell = cell if ordered.labels is None else cell + ordered.labels
    cell = cell if ordered.taken is None else cell * len(problem.actions) + ordered.taken
    order = np.lexsort((random.random(len(cell)), cell))
    # The rows are laid end to end, and the folds take turns along that line.
    ends = np.empty(len(cell))
    ends[order] = counts[order].cumsum()

    def taken(up_to: Array) -> Array:
        return up_to // FOLDS + np.clip(up_to % FOLDS - np.arange(FOLDS)[:, None], 0, 1)

    return np.clip((taken(ends) - taken(ends - counts)) / counts, 0, 1)


def part_of(ordered: Sample, shares: Array) -> Sample:
    """That share of each row."""
    assert ordered.weights is not None
    weights, counts = ordered.weights * shares, counts_of(ordered) * shares
    return replace(ordered, weights=weights, counts=counts).counted()


def on_rows(problem: Problem, sample: Sample) -> Problem:
    """The same problem on some of its rows."""
    features = problem.features
    known = features, features.truth(sample).mass(features.strata)
    source = replace(problem.scores, parts=[sample], load=None, rows=len(sample), known=known)
    unscored = len(sample) - len(sample.scored())
    is_weighted = sample.weights is not None
    source = replace(source, unscored=unscored, is_weighted=is_weighted, incomplete=None)
    return replace(problem, source=source, stated_volume=problem.volume)


def thinned(problem: Problem, size: float, as_many: bool = False) -> Sample:
    """About that many rows, weighted to stand for all. Half go to the classes and strata alike.

    With ``as_many`` their counts stand for all the rows too, and so give the variances of all.
    """
    features = problem.features
    mass = problem.mass[:, : features.classes]
    if problem.source.unlabelled:  # The rows with no label count as one more class.
        features = replace(features, classes=features.classes + 1)
        (mass,) = problem.scores.total(partial(_mass_by_label, features))
    evenly = 1 / np.count_nonzero(mass) / np.where(mass > 0, mass, np.inf)
    chance = size / 2 * (1 / mass.sum() + evenly)
    taken = problem.scores.total(partial(_systematic, features, chance, as_many), features)
    return Sample.join(taken[0])


def _by_label(features: Features, sample: Sample) -> Block:
    if sample.labels is not None and sample.labels.min() == UNKNOWN:
        sample = replace(sample, labels=sample.labels % features.classes)
    return replace(features, factors=()).truth(replace(sample, imputed=None))


def _mass_by_label(features: Features, sample: Sample) -> tuple[Array]:
    return (_by_label(features, sample).mass(features.strata),)


def _systematic(
    features: Features, chance: Array, as_many: bool, sample: Sample
) -> tuple[list[Sample]]:
    truth = _by_label(features, sample)
    chances = np.minimum(truth.costs(chance[:, :, None])[0] * truth.weight, 1)
    ends = np.cumsum(chances)
    marks = np.arange(ends[-1] * 1e6 % 1, ends[-1])
    rows = np.unique(np.minimum(np.searchsorted(ends, marks, side="right"), len(ends) - 1))
    taken = sample[rows]
    weights = (1 if taken.weights is None else taken.weights) / chances[rows]
    counts = counts_of(taken) / chances[rows] if as_many else counts_of(taken)
    return ([replace(taken, weights=weights, counts=counts)],)
