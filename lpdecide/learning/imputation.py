"""The classes to count on, where only some rows have a label.

    imputed  =  m + (has a label) (label - m) / propensity,

where m is the calibrated probability of each class. With a propensity this is doubly robust: it is
right on average whatever m is. So m is then the plainest calibration, which cannot fit the labels'
noise. Without one, the propensity counts as 1, and a row with no label has m alone.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lpdecide.errors import InputError
from lpdecide.learning.calibrator import Calibrator
from lpdecide.learning.enough import LEAST_IN_GROUP
from lpdecide.learning.priced import working_rows
from lpdecide.learning.sampling import (
    CLEAR_MISFIT,
    cluster_size,
    counts_of,
    generator_of,
    numbered_clusters,
)
from lpdecide.model.completion import Completion
from lpdecide.model.features import Features
from lpdecide.model.problem import Problem
from lpdecide.model.profile import MAX_CLASSES
from lpdecide.model.sample import UNKNOWN, Sample
from lpdecide.rules.calibration import Calibration, normalised
from lpdecide.util.arrays import Array
from lpdecide.util.text import listing, quoted

# With this many refits, a standard error is known to about a sixth of itself.
_DRAWS = 20
_ROUNDING = 0.02


@dataclass(frozen=True, eq=False)
class Imputation(Completion):
    """``features`` are those that it was made for. ``unscored`` is m for a row with no score."""

    features: Features
    calibration: Calibration
    unscored: Array
    alternatives: Sequence[Completion] = ()

    @staticmethod
    def of(problem: Problem) -> Imputation:
        """For a problem whose rows are not yet completed."""
        _refuse_unfit(problem)
        seen = replace(problem, features=_all_seen(problem.features)).decided
        sample, has_propensity = working_rows(seen), problem.scores.has_propensity
        calibrator = Calibrator(seen, sample, "plain" if has_propensity else "wide")

        def imputation(shares: Array | None = None) -> Imputation:
            calibration = calibrator.calibration(shares)
            assert calibration is not None
            return Imputation(problem.features, calibration, _of_unscored(problem))

        draws = () if has_propensity else _bootstrap(seen, sample)
        return replace(imputation(), alternatives=tuple(map(imputation, draws)))

    def __call__(self, sample: Sample) -> Sample:
        chances = self.calibration.probabilities(sample, _all_seen(self.features))
        if sample.unscored is not None:
            chances = np.where(sample.unscored[:, None], self.unscored, chances)
        return _imputed(sample, chances)

    def for_test(self, rows: Sample, shaping: Any) -> Sample:
        """The scores as they are owe nothing to any label."""
        classes = self.features.classes
        return _imputed(
            rows, np.full((len(rows), classes), 1 / classes) if rows.raw else normalised(rows)
        )


def _bootstrap(problem: Problem, sample: Sample) -> Iterator[Array]:
    """The Bayesian bootstrap gives each row or cluster an exponential weight."""
    random, unit = generator_of(problem, sample), numbered_clusters(sample)
    # A row that stands for several has the mean of as many weights.
    sizes = counts_of(sample) if sample.clusters is None else np.ones(unit.max() + 1)
    for _ in range(_DRAWS):
        yield (random.gamma(sizes) / sizes)[unit]


def _of_unscored(problem: Problem) -> Array:
    """The classes of the labelled rows that have no score, and of one average labelled row."""
    source = problem.scores
    mass = problem.class_mass / (source.rows - source.unlabelled)
    if problem.fixed_tally is not None:
        mass = mass + problem.fixed_tally[:, : len(mass)].sum(axis=(0, 2))
    return mass / mass.sum()


def _all_seen(features: Features) -> Features:
    """What a rule may not see can still say what a row's class is."""
    return replace(features, axes=tuple(replace(axis, blind=False) for axis in features.axes))


def _imputed(sample: Sample, chances: Array) -> Sample:
    assert sample.labels is not None
    rows = np.flatnonzero(sample.labels != UNKNOWN)
    inverse = np.ones(len(rows)) if sample.propensity is None else 1 / sample.propensity[rows]
    imputed = np.array(chances, order="C")
    imputed[rows] *= (1 - inverse)[:, None]
    imputed[rows, sample.labels[rows]] += inverse
    return replace(sample, imputed=imputed)


def _refuse_unfit(problem: Problem) -> None:
    source, title = problem.scores, problem.scores.titles.get("label")
    place = "labels" if title is None else f"the column {quoted(title)}"
    counts = source.counts(problem.features).sum(axis=0)
    if len(problem.classes) > MAX_CLASSES:
        raise InputError(f"{place}: with some labels empty, the limit is {MAX_CLASSES} classes")
    if not counts.any():
        raise InputError(f"{place}: every label is empty; to trust the scores, give no labels")
    if np.count_nonzero(counts) < 2:
        raise InputError(
            f"{place}: every label is {listing([problem.classes[counts.argmax()]])} or empty. An "
            "empty label means that the class is not known; if it means the other class, fill it in"
        )
    if not source.has_propensity and counts.sum() < LEAST_IN_GROUP:
        raise InputError(
            f"{place}: only {counts.sum():g} rows have a label, and it takes {LEAST_IN_GROUP} to "
            "speak for those that are empty; fill those in, or delete their rows"
        )


def refuse_misfit_propensity(problem: Problem) -> None:
    """About as many rows must have a label as the chances say, which may have been rounded."""
    source = problem.scores
    if not problem.labelled:
        raise InputError("propensity: it is the chance of getting a label, so give labels too")
    found, expected, variance = source.total(_expected_labels)
    room = CLEAR_MISFIT * np.sqrt(variance * cluster_size(source))
    if abs(found - expected) > room + _ROUNDING * expected:
        raise InputError(
            f"propensity: by these chances about {expected:,.0f} rows would have a label, and "
            f"{found:,.0f} do; give each row's chance of getting one, and keep the rows that got "
            "none"
        )


def _expected_labels(sample: Sample) -> tuple[Any, ...]:
    chances, counts = np.asarray(sample.propensity), counts_of(sample)
    return counts @ (sample.labels != UNKNOWN), counts @ chances, counts @ (chances * (1 - chances))
