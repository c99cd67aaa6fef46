"""Order, count and split labelled rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lpdecide.model.measures import Measure, Rate
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.model.sources import Scores
from lpdecide.results.intervals import rows_per_weight, weight_sums
from lpdecide.util.arrays import Array


def sample_of(problem: Problem) -> Sample:
    assert isinstance(problem.source, Scores)
    return problem.source.sample()


def in_order(problem: Problem, sample: Sample) -> Sample:
    """Equal rows as one, in an order of their own.

    A search then finds the very same rule however the rows were ordered, and whether a row came
    twice or with a weight of 2.
    """
    assert sample.labels is not None
    features = problem.features.unweighted(sample)
    labelled = replace(features, x=np.column_stack([features.x, sample.labels]))
    _, first, same = np.unique(labelled.fingerprints(), return_index=True, return_inverse=True)
    return replace(sample[first], weights=np.bincount(same, sample.weights).astype(float))


def counts_of(sample: Sample) -> Array:
    """The weights as numbers of rows."""
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    return weights * rows_per_weight(weight_sums(weights))


def on_rows(problem: Problem, sample: Sample) -> Problem:
    """The same problem on some of its rows."""
    assert isinstance(problem.source, Scores)
    features = problem.features
    known = features, features.truth(sample).mass(features.strata)
    source = replace(problem.source, parts=[sample], load=None, rows=len(sample), known=known)
    return problem.with_source(source)


def folds_of(problem: Problem, sample: Sample, count: int) -> Array:
    """A fold for each row, with each class of each group spread evenly."""
    shuffled = np.random.default_rng(0).permutation(len(sample))
    group = problem.features.unweighted(sample).strata
    stratum = (group * sample.scores.shape[1] + sample.labels)[shuffled]
    fold = np.empty(len(sample), np.intp)
    fold[shuffled[np.argsort(stratum, kind="stable")]] = np.arange(len(sample)) % count
    return fold


def events_of(problem: Problem, measure: Measure) -> tuple[Array, Array]:
    assert isinstance(measure.base, Rate)
    return measure.base.events(problem.classes, problem.actions)
