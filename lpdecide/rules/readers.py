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
from lpdecide.model.frames import named_column, read_sample
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Coded, Sample, row_number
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

    def context(self, read: Any) -> Array:
        """Each row's stratum, and then its factors: (1 + factors, rows)."""
        return np.zeros((1, len(read)))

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

    def context(self, read: Sample) -> Array:
        stratum = self.features.stratum(read)
        return np.array(
            [np.zeros(len(read)) if stratum is None else stratum, *self.features.products(read)]
        )

    def on(self, form: Form, problem: Problem) -> tuple[Scores, Callable[[Sample], Array]]:
        """A problem's rows with the columns that the rule reads, and the shares for them.

        The problem may order its classes differently, and have its own name for the group column.
        """
        source, features = problem.source, self.features
        if not isinstance(source, Scores):
            raise InputError("this rule is for rows of scores or values, and the problem has none")
        order = same_names(self.classes, problem.classes, "classes")
        own, renamed = self.titles.get("group", "group"), source.group in source.groups
        axes = (
            replace(a, column=source.group)
            if renamed and a.column == own and own not in source.groups
            else a
            for a in features.axes
        )
        features = replace(features, axes=tuple(axes))
        source = source.with_columns(features.amounts, features.groups)
        return source, partial(_reordered, form, replace(self, features=features), order)

    def tally(self, form: Form, problem: Problem) -> Array:
        source, shares = self.on(form, problem)
        return source.total(partial(_tally, shares, problem.features), problem.features)[0]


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
