"""Readers turn the rows that users give into what a rule's form decides on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lpdecide.core.block import Block
from lpdecide.errors import InputError
from lpdecide.model.features import Features
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Coded, Sample, named_column, read_sample, row_number
from lpdecide.model.sources import Scores, Table
from lpdecide.rules.forms import Form
from lpdecide.rules.spec import RuleSpec, same_names
from lpdecide.util.arrays import Array, ReadOnly, rows_by_value
from lpdecide.util.tables import Names

# Scores are often rounded to six decimals, so a smaller one says no more than this does.
_LEAST_SCORE = 5e-7


class Reader(ReadOnly, ABC):
    @property
    def measured(self) -> tuple[str, ...]:
        """The columns of a file that hold a row's measurement."""
        return ("measurement",)

    @abstractmethod
    def read(self, rows: Any, groups: Any, amounts: Any) -> Any:
        """The user's rows as something that has a length and can be sliced."""

    def checked(self, read: Any) -> Any:
        """A run of the rows that `read` gave, once it is known to be sound."""
        return read

    @abstractmethod
    def evidence(self, read: Any) -> Block:
        """The rows' features as well as they are known, weighted so that the classes sum to 1."""

    @abstractmethod
    def tally(self, form: Form, problem: Problem) -> Array:
        """The rule's tally on a problem's source, with the actions in the rule's order."""


@dataclass(frozen=True, eq=False)
class NameReader(Reader):
    """``weights`` is the table that the rule was made from: (measurements, classes)."""

    measurements: Names
    weights: Array

    def read(self, rows: Any, groups: Any, amounts: Any) -> Array:
        column = named_column(rows, "measurement", "rows") if hasattr(rows, "columns") else rows
        return Coded.of(column, "measurements").among(self.measurements, "measurement", row_number)

    def evidence(self, read: Array) -> Block:
        totals = self.weights.sum(axis=1)
        return Block(self.weights, 1 / np.where(totals > 0, totals, 1))[read]

    def tally(self, form: Form, problem: Problem) -> Array:
        source = problem.source
        if not isinstance(source, Table):
            raise InputError("this rule is for a table of measurements, and the problem has none")
        names = Coded(source.measurements, np.arange(source.rows))
        rows = names.among(self.measurements, "measurement", lambda _: "the problem")
        return source.block.tally(form.shares(self, rows), 1)


@dataclass(frozen=True, eq=False)
class ScoreReader(Reader):
    """Reads a row's scores, groups and amounts. Labels may have given it one of two calibrations.

    ``matrix`` is a multinomial model for `recalibrated`. ``curves`` has for each stratum scores
    of the second of two classes, and its frequency at each: (2, points).
    """

    classes: Names
    features: Features
    titles: Mapping[str, str]
    matrix: Array | None = None
    curves: tuple[Array, ...] = ()

    @staticmethod
    def of(spec: RuleSpec, **calibration: Any) -> ScoreReader:
        return ScoreReader(spec.classes, spec.features, spec.titles, **calibration)

    def read(self, rows: Any, groups: Any, amounts: Any) -> Sample:
        columns = self.features.amounts, self.features.groups
        return read_sample(rows, self.classes, *columns, amounts=amounts, groups=groups)

    def checked(self, read: Sample) -> Sample:
        read.check(self.classes)
        return read

    def block(self, read: Sample) -> Block:
        return self.features.unweighted(read)

    def position(self, read: Sample) -> tuple[Array, Array | None]:
        return second_score(read), self.features.stratum(read)

    def evidence(self, read: Sample) -> Block:
        scores = None if self.matrix is None else recalibrated(read.scores, self.matrix)
        if self.curves:
            second, stratum = self.position(read)
            for curve, rows in zip(
                self.curves, rows_by_value(stratum, len(self.curves)), strict=True
            ):
                # A trace of the score keeps the rows in order where the calibration is flat.
                second[rows] = 0.999 * np.interp(second[rows], *curve) + 0.001 * second[rows]
            scores = np.column_stack([1 - second, second])
        return self.features.block(replace(read, weights=None), scores)

    def on(self, form: Form, problem: Problem) -> Callable[[Sample], Array]:
        """The shares for the rows of a problem, which may order its classes differently."""
        source, features = problem.source, self.features
        if not isinstance(source, Scores):
            raise InputError("this rule is for model scores, and the problem has none")
        if features.amounts:
            same_names(features.amounts, problem.features.amounts, "amounts")
        axes = tuple(replace(axis, column=source.group) for axis in features.axes)
        reader = replace(self, features=replace(features, axes=axes))
        return partial(
            _reordered, form, reader, same_names(self.classes, problem.classes, "classes")
        )

    def tally(self, form: Form, problem: Problem) -> Array:
        count = partial(_tally, self.on(form, problem), problem.features)
        assert isinstance(problem.source, Scores)
        return problem.source.total(count, problem.features)[0]


def _reordered(form: Form, reader: ScoreReader, classes: list[int], sample: Sample) -> Array:
    scores = sample.scores if classes == sorted(classes) else sample.scores[:, classes]
    return form.shares(reader, replace(sample, scores=scores))


def _tally(shares: Callable[[Sample], Array], features: Features, sample: Sample) -> tuple[Array]:
    return (features.truth(sample).tally(shares(sample), features.strata),)


def second_score(sample: Sample) -> Array:
    """The score of the second class, from scores that may miss 1 by their rounding."""
    first, second = np.asarray(sample.scores, float).T
    return np.maximum(second / (first + second), 0)


def log_scores(scores: Array) -> Array:
    """The inputs of the recalibration: a constant, and the logarithm of each score."""
    values = np.asarray(scores, float)
    logs = np.log(values / values.sum(axis=1, keepdims=True) + _LEAST_SCORE)
    return np.column_stack([np.ones(len(values)), logs])


def recalibrated(scores: Array, calibration: Array) -> Array:
    """Apply a multinomial model, (1 + classes, classes), to the log scores."""
    logits = log_scores(scores) @ calibration
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
