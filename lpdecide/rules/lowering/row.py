"""What a reader reads of a row, as expressions: its scores, amounts and stratum, and features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from itertools import product
from math import prod, sqrt
from typing import Any

from lpdecide import tolerances as tol
from lpdecide.rules.calibration import Calibration, Input, Logits, from_scores
from lpdecide.rules.lowering import covariates
from lpdecide.rules.lowering import expression as ex
from lpdecide.rules.lowering.definitions import Definitions
from lpdecide.rules.lowering.expression import (
    ActionAt,
    Expression,
    IsAbsent,
    IsNumber,
    NumberIn,
    PositionIn,
    Switch,
    Value,
)
from lpdecide.util.arrays import Array
from lpdecide.util.text import match_name

# Some targets stop at an underflow, so a probability that is not 0 is kept from getting smaller.
_LEAST_PROBABILITY, _LEAST_EXPONENT = 1e-250, -570.0


class LoweredRow:
    """A row as a form sees it. Its attributes use no variable.

    Attributes
    ----------
    definitions : Definitions
        Where a form puts the values that it works out.
    point : Expression
        The one number that cut-offs are on, or the position of a named measurement.
    checks : list of Expression
        What must hold for the form to decide the row.
    inline_stratum : Expression or None
        None if no column divides the rows.
    fallbacks : list of (test, action)
        For rows that fail the checks, and get an action all the same.
    """

    def __init__(
        self, definitions: Definitions, point: Expression, checks: Sequence[Expression] = ()
    ) -> None:
        self.definitions, self.point, self.checks = definitions, point, list(checks)
        self.inline_stratum: Expression | None = None
        self.fallbacks: list[tuple[Expression, Expression]] = []


class ScoreRow(LoweredRow):
    """``titles`` has the column of each score, or None for the one that two classes leave out."""

    def __init__(self, reader: Any, titles: Sequence[str | None], definitions: Definitions) -> None:
        self.reader, self._titles = reader, titles
        self._axes, self._predicted = reader.features.visible.axes, reader.inputs.predicted
        self._positions = [PositionIn(a.column, tuple(a.values), a.others) for a in self._axes]
        self._features: dict[bool, list[Value]] = {}
        super().__init__(definitions, self._point(), self._checks())
        self.inline_stratum = self._stratum_of(self._positions)
        if reader.missing is not None and self._score_columns:
            self.fallbacks = [(self._is_unscored(), ActionAt(reader.missing))]

    @cached_property
    def stratum(self) -> Expression | None:
        """As a variable; None if no column divides the rows."""
        stratum = self._stratum_of(self._position_variables)
        return None if stratum is None else self.definitions.define(stratum)

    def features(self, calibrated: bool) -> list[Value]:
        """As `Features.unweighted` has them: the class weights, and those times each factor."""
        model = self.reader.calibration if calibrated else None
        if (key := model is not None) not in self._features:
            self._features[key] = self._features_under(model)
        return self._features[key]

    def evidence(self) -> list[Value]:
        """As `ScoreReader.evidence`."""
        if not self.reader.curves:
            return self.features(calibrated=True)
        point = self.definitions.define(self.point)
        self.definitions.reserve(sum(curve.size for curve in self.reader.rising_curves))
        along = [_interpolated(point, *curve.tolist()) for curve in self.reader.rising_curves]
        second = self.definitions.define(ex.picked(self.stratum, along))
        return self._times_factors([ex.op("-", 1, second), second])

    def number(self, column: str) -> Expression:
        """A variable for the number in a column."""
        return self.definitions.read(NumberIn(column))

    def score(self, at: int) -> Expression:
        """One of the scores as it is given, in place."""
        return self._scores(NumberIn, ex.node)[at]

    @property
    def _score_columns(self) -> list[str]:
        """The columns of numbers that the scores are made from."""
        if self._predicted:
            return [self._predicted[1]]
        return [title for title in self._titles if title is not None]

    @cached_property
    def _predicted_class(self) -> Expression:
        """Its position among the classes."""
        assert self._predicted is not None
        classes, codes = self.reader.classes, self.reader.inputs.codes
        uncoded = [name for name in classes if match_name(name, list(codes)) is None]
        meant = [ex.node(classes.index(name)) for name in (*codes.values(), *uncoded)]
        return Switch(PositionIn(self._predicted[0], (*codes, *uncoded)), tuple(enumerate(meant)))

    def _is_unscored(self) -> Expression:
        """Whether a score is absent, and every other is absent or a number."""
        columns = self._score_columns
        if len(columns) == 1:
            return IsAbsent(columns[0])
        readable = [ex.op("or", IsNumber(column), IsAbsent(column)) for column in columns]
        return ex.op("and", ex.op("or", *map(IsAbsent, columns)), *readable)

    def _checks(self) -> list[Expression]:
        amounts = [IsNumber(column) for column in self.reader.columns[0]]
        groups = [ex.op("known", position) for position in self._positions]
        others = covariates.checks(self.reader.covariates)
        return [*self._score_checks(), *amounts, *groups, *others]

    def _score_checks(self) -> list[Expression]:
        columns = self._score_columns
        if self._predicted:
            return [IsNumber(columns[0], 0, 1), ex.op("known", self._predicted_class)]
        if self.reader.raw or not columns:
            return [IsNumber(column) for column in columns]
        if len(columns) == 1:
            return [IsNumber(columns[0], -tol.DIFFERENCED, 1 + tol.DIFFERENCED)]
        room = min(0.05 * len(columns) + tol.TYPED_SUM, 0.9)
        each = [IsNumber(column, -tol.DIFFERENCED, 1 + room) for column in columns]
        return [*each, ex.op("between", ex.added(map(NumberIn, columns)), 1 - room, 1 + room)]

    @cached_property
    def _position_variables(self) -> list[Expression]:
        return list(map(self.definitions.read, self._positions))

    def _stratum_of(self, positions: Sequence[Expression]) -> Expression | None:
        strides = [prod(map(len, self._axes[at + 1 :])) for at in range(len(self._axes))]
        return ex.linear(strides, positions) if self._axes else None

    def _point(self) -> Expression:
        """As `readers.only_score`. Values have no score, and are cut along their one amount."""
        if not self._titles:
            amounts = self.reader.features.amounts
            return NumberIn(amounts[0]) if amounts else ex.node(1)
        return self._normalised(self._scores(NumberIn, ex.node), ex.node)[-1]

    def _scores(
        self, number: Callable[[str], Expression], read: Callable[[Expression], Expression]
    ) -> list[Expression]:
        """``number`` and ``read`` give a value of the row either in place or as a variable."""
        if self._predicted:
            certainty, count = number(self._predicted[1]), len(self.reader.classes)
            rest = ex.op("/", ex.op("-", 1, certainty), count - 1)
            chosen = read(self._predicted_class)
            return [Switch(chosen, ((at, certainty),), rest) for at in range(count)]
        return [
            ex.op("-", 1, number(self._score_columns[0])) if title is None else number(title)
            for title in self._titles
        ]

    def _normalised(
        self, scores: list[Expression], define: Callable[[Expression], Expression]
    ) -> list[Expression]:
        if self.reader.raw or None in self._titles or not self._titles:
            return scores
        total = ex.op("nonzero", define(ex.added(scores)))
        return [ex.op("/", score, total) for score in scores]

    @cached_property
    def _given_scores(self) -> list[Expression]:
        return self._scores(self.number, self.definitions.read)

    @cached_property
    def _normalised_scores(self) -> list[Expression]:
        return self._normalised(self._given_scores, self.definitions.define)

    def _features_under(self, model: Calibration | None) -> list[Value]:
        return self._times_factors(
            self._calibrated(model) if model else [*map(_floored, self._given_scores)]
        )

    def _times_factors(self, chances: Sequence[Expression]) -> list[Value]:
        define = self.definitions.define
        weights = [define(chance) for chance in chances]
        factors = [
            reduce(partial(ex.op, "*"), map(self.number, factor))
            for factor in self.reader.features.factors
        ]
        if not weights:  # Values have no classes, so a row's one weight is 1.
            return [1.0, *map(define, factors)]
        products = [ex.op("*", weight, factor) for factor in factors for weight in weights]
        return [*weights, *map(define, products)]

    def _calibrated(self, model: Calibration) -> list[Expression]:
        """As `Calibration.probabilities`."""
        define = self.definitions.define
        inputs = [define(self._input(entry)) for entry in model.inputs]
        hinges = [
            define(ex.greatest(ex.op("-", z, knot), 0))
            for entry, z in zip(model.inputs, inputs, strict=True)
            for knot in entry.knots
        ]
        design: list[Value] = [1.0, *inputs, *hinges]
        scored = from_scores(model.inputs)
        by_group = [
            self._softmax(model.classes, design, scored, hidden)
            if model.classes
            else [*map(_floored, self._normalised_scores)]
            for hidden in product(*(range(len(axis)) for axis in self.reader.features.blind.axes))
        ]
        if model.groups is None:
            return by_group[0]
        # A product of two probabilities must not underflow either.
        floor = sqrt(_LEAST_PROBABILITY)
        chances = self._softmax(model.groups, design, scored, ())
        groups = [define(ex.greatest(g, floor)) for g in chances]
        if not by_group[0]:
            return groups
        return [
            ex.op("*", g, ex.when([(ex.op(">", p, 0), ex.greatest(p, floor))], 0))
            for g, classes in zip(groups, by_group, strict=True)
            for p in classes
        ]

    def _input(self, entry: Input) -> Expression:
        """As `Input.of`."""
        source = entry.source
        value = self.number(source) if isinstance(source, str) else self._normalised_scores[source]
        if entry.scale == "plain":
            return value
        if entry.scale == "log":
            return _log(value, entry.floor)
        if entry.scale == "signed_log":
            return ex.op("-", _log(value, entry.floor), _log(ex.op("-", 0, value), entry.floor))
        p = self.definitions.define(ex.least(ex.greatest(value, 0), 1))
        odds = ex.op("/", ex.added([p, entry.floor]), ex.added([ex.op("-", 1, p), entry.floor]))
        return ex.op("log", odds)

    def _softmax(
        self, logits: Logits, design: list[Value], scored: Array, hidden: Sequence[int]
    ) -> list[Expression]:
        """As `Logits.probabilities`, with the blind groups at the positions ``hidden``."""
        define = self.definitions.define
        self.definitions.reserve(logits.size)
        if logits.slopes:
            slope = define(ex.added([1.0, *self._by_group(logits.slopes, hidden)]))
            design = [
                define(ex.op("*", term, slope)) if is_scored else term
                for term, is_scored in zip(design, scored, strict=True)
            ]
        sums = []
        for at, weights in enumerate(logits.weights.T):
            effects = self._by_group([table[:, at] for table in logits.effects], hidden)
            sums.append(define(ex.added([ex.linear(weights, design), *effects])))
        return softmax_of(sums, self.definitions)

    def _by_group(self, tables: Sequence[Array], hidden: Sequence[int]) -> list[Value]:
        """The row's entry in each axis's table."""
        seen = zip(self._position_variables, tables, strict=False)
        unseen = zip(hidden, tables[len(self._axes) :], strict=False)
        return [
            *(ex.picked(position, table.tolist()) for position, table in seen),
            *(table[place] for place, table in unseen),
        ]


def softmax_of(logits: Sequence[Expression], definitions: Definitions) -> list[Expression]:
    top = definitions.define(ex.greatest(*logits))
    exponents = [ex.greatest(ex.op("-", logit, top), _LEAST_EXPONENT) for logit in logits]
    odds = [definitions.define(ex.op("exp", exponent)) for exponent in exponents]
    total = definitions.define(ex.added(odds))
    return [ex.op("/", part, total) for part in odds]


def _interpolated(point: Expression, knots: Sequence[float], values: Sequence[float]) -> Expression:
    """As `numpy.interp`, with the piece found by halving."""

    def within(low: int, high: int) -> Expression:
        if high - low > 1:
            middle = (low + high) // 2
            return ex.when(
                [(ex.op("<", point, knots[middle]), within(low, middle))], within(middle, high)
            )
        if low < 0 or high == len(knots) or knots[low] == knots[high]:
            return ex.node(values[max(low, 0)])
        slope = (values[high] - values[low]) / (knots[high] - knots[low])
        return ex.added([values[low], ex.times(slope, ex.op("-", point, knots[low]))])

    return within(-1, len(knots))


def _log(value: Expression, floor: float) -> Expression:
    return ex.op("log", ex.added([ex.greatest(value, 0), floor]))


def _floored(score: Expression) -> Expression:
    is_tiny = ex.op("and", ex.op(">", score, 0), ex.op("<", score, _LEAST_PROBABILITY))
    return ex.when([(is_tiny, _LEAST_PROBABILITY)], score)
