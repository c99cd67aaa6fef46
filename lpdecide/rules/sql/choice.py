"""The three forms of a rule in SQL. Each step does the arithmetic of its twin in `rules.forms`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sqlglot import exp

from lpdecide.core.argmin import Argmin, Breaker, Level
from lpdecide.core.steps import Steps
from lpdecide.rules.forms import Mixture
from lpdecide.rules.sql import casts
from lpdecide.rules.sql import syntax as sql
from lpdecide.rules.sql.dialects import Dialect
from lpdecide.rules.sql.row import Row
from lpdecide.rules.sql.syntax import Names, Sql, Value
from lpdecide.util.arrays import Array

# The probability of each action that may be taken, by its position.
Shares = Mapping[int, Value]

_BARRED = 1e300


@dataclass(frozen=True)
class Chooser:
    """``actions`` are the literals to return. ``draw`` gives the row's uniform number."""

    actions: Sequence[Sql]
    names: Names
    draw: Callable[[], Sql]
    dialect: Dialect

    def of_shares(self, shares: Array) -> Sql:
        return self.drawn({int(at): float(shares[at]) for at in np.flatnonzero(shares)})

    def drawn(self, shares: Shares) -> Sql:
        """The first action whose running share is above the draw times the total."""
        if isinstance(shares, _Fixed):
            return sql.number(sql.picked(shares.index, self.actions))
        (*others, last), values = sorted(shares), [shares[at] for at in sorted(shares)]
        if not others:
            return self.actions[last]
        self.names.spend(len(values) ** 2 // 2)
        running: list[Value] = [sql.added(values[: at + 1]) for at in range(len(values))]
        if not any(isinstance(value, Sql) for value in values):
            running = np.cumsum(np.array(values, float)).tolist()
        total = running[-1]
        point = self.draw() if total == 1 else sql.binary(exp.Mul, self.draw(), self.exact(total))
        tests = (sql.binary(exp.LT, point, self.exact(end)) for end in running)
        branches = [*zip(tests, (self.actions[at] for at in others), strict=False)]
        is_draw = sql.every(
            [sql.binary(exp.GTE, self.draw(), 0), sql.binary(exp.LT, self.draw(), 1)]
        )
        return sql.case([(is_draw, sql.case(branches, self.actions[last]))])

    def exact(self, value: Value) -> Sql:
        return casts.exact(value, self.dialect)

    def share(self, value: Value) -> Sql:
        """As a float, where a database would do exact arithmetic on decimals."""
        return value if isinstance(value, Sql) else sql.as_double(self.exact(value))

    def of_steps(self, point: Sql, steps: Steps) -> Sql:
        """A point on a cut goes with the interval above."""
        self.names.spend(len(steps.matrix))
        tests = []
        for cut in steps.cuts.tolist():
            below = float(np.nextafter(cut, -np.inf))
            kind, cut = (exp.LTE, below) if len(repr(below)) < len(repr(cut)) else (exp.LT, cut)
            tests.append(sql.binary(kind, point, self.exact(cut)))
        *others, last = map(self.of_shares, steps.matrix)
        return sql.case(zip(tests, others, strict=True), last)

    def of_mixture(self, row: Row, form: Mixture) -> Sql:
        parts = [_Argmin(self, row, part.calibrated).of(part.argmin) for part in form.components]
        if len(parts) == 1:
            special, first = parts[0]
            return sql.case(
                ((test, self.drawn(own)) for test, own in special), sql.picked(first, self.actions)
            )
        self.names.spend(
            form.weights.size + len(self.actions) * sum(1 + len(own) for own, _ in parts)
        )
        weights = [
            self.names.of(sql.picked(row.stratum, [*map(self.share, own.tolist())]))
            for own in form.weights.T
        ]
        mixed = {}
        for at in range(len(self.actions)):
            shares = (
                sql.case(
                    ((test, self.share(own.get(at, 0.0))) for test, own in special), _is(first, at)
                )
                for special, first in parts
            )
            terms = (sql.binary(exp.Mul, *pair) for pair in zip(weights, shares, strict=True))
            mixed[at] = self.names.of(sql.added(terms))
        return self.drawn(_normalised(self.names, mixed))


def _is(index: Sql, at: int) -> Sql:
    return sql.case([(sql.binary(exp.EQ, index, at), 1)], 0)


def _normalised(names: Names, shares: Shares) -> Shares:
    values = [shares[at] for at in sorted(shares)]
    if not any(isinstance(value, Sql) for value in values):
        return dict(
            zip(
                sorted(shares),
                (np.array(values) / np.cumsum(np.array(values, float))[-1]).tolist(),
                strict=True,
            )
        )
    total = exp.Nullif(this=names.of(sql.added(values)), expression=sql.number(0))
    return {at: names.of(sql.binary(exp.Div, own, total)) for at, own in shares.items()}


class _Argmin:
    """As `core.argmin.Argmin`. A mapping of actions to tests says which are still allowed."""

    def __init__(self, chooser: Chooser, row: Row, calibrated: bool) -> None:
        self.chooser, self.row, self.names = chooser, row, chooser.names
        self.x = row.features(calibrated)

    def of(self, argmin: Argmin) -> tuple[list[tuple[Sql, Shares]], Sql]:
        """The rows that are listed or tied, with their shares; and the action of any other row."""
        allowed: dict[int, Sql | None] = dict.fromkeys(range(len(self.chooser.actions)))
        for level in argmin.levels:
            tests = self._narrowed(level, allowed)
            allowed = {**tests}
        special = self._listed(argmin)
        count = (
            self.names.of(sql.added(sql.case([(t, 1)], 0) for t in tests.values()))
            if argmin.ties
            else None
        )
        for (stratum, between), ways in argmin.ties.items():
            assert count is not None
            pattern = [sql.binary(exp.EQ, count, len(between)), *(tests[at] for at in between)]
            special.append(
                (sql.every([*self._in(stratum), *pattern]), self._broken(stratum, between, ways))
            )
        return special, self._first(tests)

    def _in(self, stratum: int) -> list[Sql]:
        return [] if self.row.stratum is None else [sql.binary(exp.EQ, self.row.stratum, stratum)]

    def _costs(self, tables: Array) -> Sql:
        """``tables`` is (strata, D)."""
        tables = tables[:1] if (tables == tables[0]).all() else tables
        self.names.spend(int(np.count_nonzero(tables)))
        return sql.number(
            sql.picked(
                self.row.stratum if len(tables) > 1 else None,
                [sql.linear(own, self.x) for own in tables],
            )
        )

    def _narrowed(self, level: Level, allowed: Mapping[int, Sql | None]) -> dict[int, Sql]:
        shift: Value = 0.0
        if (classes := self.row.reader.features.deciding.classes) < len(self.x):
            sizes = 2 * level.loss.max(axis=-1)[:, classes:]
            self.names.spend(sizes.size)
            below = [sql.least(own, 0) for own in self.x[classes:]]
            shift = self.names.of(
                sql.picked(self.row.stratum, [sql.linear(-own, below) for own in sizes])
            )
        costs = {}
        for at, test in allowed.items():
            cost = sql.added([self._costs(level.loss[:, :, at]), shift])
            costs[at] = self.names.of(cost if test is None else sql.case([(test, cost)], _BARRED))
        least = self.names.of(sql.least(*costs.values()))
        bound = sql.added([least, sql.times(level.tolerance, exp.Abs(this=least))])
        return {at: sql.binary(exp.LTE, cost, bound) for at, cost in costs.items()}

    def _first(self, tests: Mapping[int, Sql]) -> Sql:
        return self.names.of(sql.case((test, at) for at, test in tests.items()))

    def _broken(
        self, stratum: int, between: Sequence[int], ways: Sequence[tuple[float, Breaker]]
    ) -> Shares:
        parts: dict[int, list[Value]] = {}
        for weight, way in ways:
            if not isinstance(way, Level):
                parts.setdefault(way, []).append(weight)
                continue
            own = Level(way.loss[[stratum % len(way.loss)]], way.tolerance)
            first = self._first(self._narrowed(own, dict.fromkeys(between)))
            for at in between:
                parts.setdefault(at, []).append(
                    sql.case([(sql.binary(exp.EQ, first, at), self.chooser.share(weight))], 0)
                )
        if len(ways) == 1 and isinstance(ways[0][1], Level):
            return _Fixed(first, between)
        mixed: Shares = {
            at: self.names.of(sql.added(map(self.chooser.share, own)))
            if any(isinstance(x, Sql) for x in own)
            else float(np.cumsum(np.array(own, float))[-1])
            for at, own in parts.items()
        }
        if any(isinstance(own, Sql) for own in mixed.values()):
            mixed = {at: self.chooser.share(own) for at, own in mixed.items()}
        return _normalised(self.names, mixed)

    def _listed(self, argmin: Argmin) -> list[tuple[Sql, Shares]]:
        if argmin.exceptions is None:
            return []
        rows, actions = argmin.exceptions
        self.names.spend(rows.x.size)
        found: list[tuple[Sql, Shares]] = []
        for x, stratum, action in zip(
            rows.x.tolist(), rows.strata.tolist(), actions.tolist(), strict=True
        ):
            same = [
                sql.binary(exp.EQ, own, self.chooser.exact(value))
                for own, value in zip(self.x, x, strict=True)
            ]
            found.append((sql.every([*self._in(stratum), *same]), {action: 1.0}))
        return found


class _Fixed(dict[int, Value]):
    """Shares that give all to the action at ``index``, which takes no draw."""

    def __init__(self, index: Sql, among: Sequence[int]) -> None:
        super().__init__({at: _is(index, at) for at in among})
        self.index = index
