"""What a rule reads of a row, in SQL: its scores, amounts and stratum, and its features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from itertools import product
from math import prod

import numpy as np
from sqlglot import exp

from lpdecide import tolerances as tol
from lpdecide.rules.calibration import Calibration, Input, Logits
from lpdecide.rules.readers import ScoreReader
from lpdecide.rules.sql import casts, groups
from lpdecide.rules.sql import syntax as sql
from lpdecide.rules.sql.casts import is_number
from lpdecide.rules.sql.dialects import Dialect
from lpdecide.rules.sql.syntax import Names, Sql, Value
from lpdecide.util.text import match_name

# PostgreSQL stops at an underflow, so a probability that is not 0 is kept from getting smaller.
_LEAST_PROBABILITY, _LEAST_EXPONENT = 1e-250, -570.0


class Row:
    """``titles`` has the column of each score, or None for the one that two classes leave out."""

    def __init__(
        self, reader: ScoreReader, titles: Sequence[str | None], dialect: Dialect, names: Names
    ) -> None:
        self.reader, self.titles, self.dialect, self.names = reader, titles, dialect, names
        self.axes = reader.features.visible.axes
        self.predicted = reader.inputs.predicted
        self._features: dict[bool, list[Value]] = {}

    @property
    def _numeric(self) -> list[str]:
        """The columns of numbers that the scores are made from."""
        if self.predicted:
            return [self.predicted[1]]
        return [title for title in self.titles if title is not None]

    @cached_property
    def _predicted_class(self) -> Sql:
        """Its position among the classes, or NULL."""
        assert self.predicted is not None
        classes, codes = self.reader.classes, self.reader.inputs.codes
        uncoded = [name for name in classes if match_name(name, list(codes)) is None]
        found = groups.position(self.predicted[0], [*codes, *uncoded], self.dialect)
        meant = [classes.index(name) for name in (*codes.values(), *uncoded)]
        return sql.case(((sql.number(at), to) for at, to in enumerate(meant)), of=found)

    @property
    def is_unscored(self) -> Sql:
        """Whether a score is absent, and every other is absent or a number."""
        given = self._numeric
        absent = [casts.is_absent(title, self.dialect) for title in given]
        pairs = zip(given, absent, strict=True)
        readable = [sql.some([is_number(title, self.dialect), own]) for title, own in pairs]
        return sql.every([sql.some(absent), *readable]) if given[1:] else absent[0]

    @property
    def checks(self) -> list[Sql]:
        """What must hold for the rule to decide the row."""
        given, found = self._numeric, []
        if self.predicted:
            is_known = exp.Not(this=sql.is_null(self._predicted_class))
            found = [is_number(given[0], self.dialect, 0, 1), is_known]
        elif self.reader.raw:
            found = [is_number(title, self.dialect) for title in given]
        elif given:
            room = (
                tol.DIFFERENCED if len(given) == 1 else min(0.05 * len(given) + tol.TYPED_SUM, 0.9)
            )
            found = [is_number(title, self.dialect, -tol.DIFFERENCED, 1 + room) for title in given]
            found += (
                [sql.between(sql.added(map(self.in_table, given)), 1 - room, 1 + room)]
                if given[1:]
                else []
            )
        found += [is_number(name, self.dialect) for name in self.reader.columns[0]]
        return [*found, *(exp.Not(this=sql.is_null(own)) for own in self.positions)]

    def in_table(self, name: str) -> Sql:
        return casts.as_number(name, self.dialect)

    def _read(self, name: str) -> Sql:
        """Adding 0 turns -0 into 0, lest DISTINCT keep both and the join then give a row twice."""
        return self.names.read(sql.binary(exp.Add, self.in_table(name), 0))

    @cached_property
    def positions(self) -> list[Sql]:
        """On each axis."""
        return [groups.position(a.column, a.values, self.dialect, a.others) for a in self.axes]

    @cached_property
    def _named_positions(self) -> list[Sql]:
        return list(map(self.names.read, self.positions))

    def _stratum_of(self, positions: Sequence[Sql]) -> Sql | None:
        sizes = [prod(map(len, self.axes[at + 1 :])) for at in range(len(self.axes))]
        return sql.linear(sizes, positions) if self.axes else None

    @property
    def inline_stratum(self) -> Sql | None:
        return self._stratum_of(self.positions)

    @cached_property
    def stratum(self) -> Sql | None:
        own = self._stratum_of(self._named_positions)
        return own and self.names.of(own)

    def _scores(self, number: Callable[[str], Sql], named: Callable[[Sql], Sql]) -> list[Sql]:
        if self.predicted:
            certainty, count = number(self.predicted[1]), len(self.reader.classes)
            rest = sql.binary(exp.Div, sql.binary(exp.Sub, 1, certainty), count - 1)
            chosen = named(self._predicted_class)
            return [sql.case([(sql.number(at), certainty)], rest, of=chosen) for at in range(count)]
        given = next((title for title in self.titles if title is not None), "")
        return [
            sql.binary(exp.Sub, 1, number(given)) if title is None else number(title)
            for title in self.titles
        ]

    def _normalised(self, scores: list[Sql], named: Callable[[Sql], Sql]) -> list[Sql]:
        if self.reader.raw or None in self.titles or not self.titles:
            return scores
        total = exp.Nullif(this=named(sql.added(scores)), expression=sql.number(0))
        return [sql.binary(exp.Div, score, total) for score in scores]

    @property
    def inline_score(self) -> Sql:
        """As `readers.only_score`."""

        def unnamed(value: Sql) -> Sql:
            return value

        return self._normalised(self._scores(self.in_table, unnamed), unnamed)[-1]

    @cached_property
    def scores(self) -> list[Sql]:
        return self._scores(self._read, self.names.read)

    @cached_property
    def normalised(self) -> list[Sql]:
        return self._normalised(self.scores, self.names.of)

    def features(self, calibrated: bool) -> list[Value]:
        """As `Features.unweighted` has them."""
        model = self.reader.calibration if calibrated else None
        if (key := model is not None) not in self._features:
            weights: list[Value] = (
                self._calibrated(model) if model else [*map(self._floored, self.scores)] or [1.0]
            )
            weights = [self.names.of(w) if isinstance(w, Sql) else w for w in weights]
            factors = [
                reduce(partial(sql.binary, exp.Mul), map(self._read, f))
                for f in self.reader.features.factors
            ]
            products = (
                sql.binary(exp.Mul, w, f) if isinstance(w, Sql) else f
                for f in factors
                for w in weights
            )
            self._features[key] = [*weights, *map(self.names.of, products)]
        return self._features[key]

    def _floored(self, score: Sql) -> Sql:
        is_tiny = sql.every(
            [sql.binary(exp.GT, score, 0), sql.binary(exp.LT, score, _LEAST_PROBABILITY)]
        )
        return sql.case([(is_tiny, _LEAST_PROBABILITY)], score)

    def _calibrated(self, model: Calibration) -> list[Value]:
        """As `Calibration.probabilities`."""
        inputs = [self.names.of(self._input(own)) for own in model.inputs]
        pairs = zip(model.inputs, inputs, strict=True)
        bends = [
            sql.greatest(sql.binary(exp.Sub, z, knot), 0) for own, z in pairs for knot in own.knots
        ]
        design: list[Value] = [1.0, *inputs, *map(self.names.of, bends)]
        parts = [
            self._softmax(model.classes, design, hidden)
            if model.classes
            else [*map(self._floored, self.normalised)]
            for hidden in product(*(range(len(axis)) for axis in self.reader.features.blind.axes))
        ]
        if model.groups is None:
            return [*parts[0]]
        # A product of two probabilities must not underflow either.
        floor = np.sqrt(_LEAST_PROBABILITY)
        chances = [
            self.names.of(sql.greatest(own, floor))
            for own in self._softmax(model.groups, design, ())
        ]
        if not parts[0]:
            return [*chances]
        parts = [
            [sql.case([(sql.binary(exp.GT, p, 0), sql.greatest(p, floor))], 0) for p in part]
            for part in parts
        ]
        return [
            sql.binary(exp.Mul, g, p) for g, part in zip(chances, parts, strict=True) for p in part
        ]

    def _input(self, own: Input) -> Sql:
        value = (
            self._read(own.source) if isinstance(own.source, str) else self.normalised[own.source]
        )
        if own.scale == "plain":
            return value
        if own.scale == "log":
            return exp.Ln(this=sql.added([sql.greatest(value, 0), own.floor]))
        p = self.names.of(sql.least(sql.greatest(value, 0), 1))
        return exp.Ln(
            this=sql.binary(
                exp.Div,
                sql.added([p, own.floor]),
                sql.added([sql.binary(exp.Sub, 1, p), own.floor]),
            )
        )

    def _softmax(self, logits: Logits, design: list[Value], hidden: Sequence[int]) -> list[Sql]:
        self.names.spend(logits.weights.size + sum(own.size for own in logits.effects))
        seen, unseen = logits.effects[: len(self.axes)], logits.effects[len(self.axes) :]
        sums = []
        for at, weights in enumerate(logits.weights.T):
            effects = [
                sql.picked(p, own[:, at].tolist())
                for p, own in zip(self._named_positions, seen, strict=False)
            ]
            effects += [own[place, at] for own, place in zip(unseen, hidden, strict=False)]
            sums.append(self.names.of(sql.added([sql.linear(weights, design), *effects])))
        top = self.names.of(sql.greatest(*sums))
        odds = [
            self.names.of(
                exp.Exp(this=sql.greatest(sql.binary(exp.Sub, own, top), _LEAST_EXPONENT))
            )
            for own in sums
        ]
        total = self.names.of(sql.added(odds))
        return [sql.binary(exp.Div, own, total) for own in odds]
