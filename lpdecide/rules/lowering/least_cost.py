"""The action of least cost as an expression, with the arithmetic of `core.argmin.Argmin`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lpdecide.core.argmin import Argmin, Breaker, Level
from lpdecide.rules.lowering import choice
from lpdecide.rules.lowering import expression as ex
from lpdecide.rules.lowering.expression import Expression, Value
from lpdecide.rules.lowering.row import ScoreRow
from lpdecide.util.arrays import Array

# The cost of an action that an earlier level has ruled out.
_BARRED = 1e300


class SpecialRows(NamedTuple):
    """The rows that pass ``test`` get these shares, because they are listed or their actions tie.

    Where that takes no draw, ``position`` may give that of their one action.
    """

    test: Expression
    shares: choice.ActionShares
    position: Expression | None = None


def cost_of(row: ScoreRow, features: Sequence[Value], tables: Array) -> Expression:
    """One action's, from its loss per feature in each stratum: (strata, D)."""
    tables = tables[:1] if (tables == tables[0]).all() else tables
    row.definitions.reserve(int(np.count_nonzero(tables)))
    stratum = row.stratum if len(tables) > 1 else None
    return ex.node(ex.picked(stratum, [ex.linear(table, features) for table in tables]))


class LoweredArgmin:
    """Lowers one argmin, and defines what it needs as it does so.

    Attributes
    ----------
    special : list of SpecialRows
        The first whose test holds decides a row.
    cheapest : Expression
        For any other row, the position of its action.
    """

    def __init__(self, argmin: Argmin, row: ScoreRow, calibrated: bool) -> None:
        self._row, self._definitions = row, row.definitions
        self._actions = argmin.levels[0].loss.shape[-1]
        self._features = row.features(calibrated)
        first, *later = argmin.levels
        is_least = self._narrowed(first, dict.fromkeys(range(self._actions)))
        for level in later:
            is_least = self._narrowed(level, is_least)
        self.special = [*self._listed(argmin), *self._tied(argmin, is_least)]
        self.cheapest = self._first(is_least)

    def action(self) -> Expression:
        branches = [(rows.test, self._action_of(rows)) for rows in self.special]
        return ex.when(branches, choice.action_at(self.cheapest, self._actions))

    def share(self, action: int) -> Expression:
        """The probability of the action at this position."""
        branches = [(rows.test, ex.as_float(rows.shares.get(action, 0.0))) for rows in self.special]
        return ex.when(branches, ex.indicator(ex.op("==", self.cheapest, action)))

    def _action_of(self, rows: SpecialRows) -> Expression:
        if rows.position is None:
            return choice.drawn(self._definitions, rows.shares)
        return choice.action_at(rows.position, self._actions)

    def _in_stratum(self, stratum: int) -> list[Expression]:
        return [] if self._row.stratum is None else [ex.op("==", self._row.stratum, stratum)]

    def _shift(self, level: Level) -> Value:
        """What is added to every action's cost, so that negative amounts leave none below 0."""
        classes = self._row.reader.features.deciding.classes
        if classes >= len(self._features):
            return 0.0
        sizes = 2 * level.loss.max(axis=-1)[:, classes:]
        self._definitions.reserve(sizes.size)
        negative = [ex.least(feature, 0) for feature in self._features[classes:]]
        return self._definitions.define(
            ex.picked(self._row.stratum, [ex.linear(-size, negative) for size in sizes])
        )

    def _narrowed(
        self, level: Level, allowed: Mapping[int, Expression | None]
    ) -> dict[int, Expression]:
        """For each action, whether it costs least among those whose ``allowed`` test holds."""
        shift, costs = self._shift(level), {}
        for at, test in allowed.items():
            cost = ex.added([cost_of(self._row, self._features, level.loss[:, :, at]), shift])
            cost = cost if test is None else ex.when([(test, cost)], _BARRED)
            costs[at] = self._definitions.define(cost)
        least = self._definitions.define(ex.least(*costs.values()))
        bound = ex.added([least, ex.times(level.tolerance, ex.op("abs", least))])
        return {at: ex.op("<=", cost, bound) for at, cost in costs.items()}

    def _first(self, tests: Mapping[int, Expression]) -> Expression:
        """The position of the first action whose test holds."""
        return self._definitions.define(ex.when((test, at) for at, test in tests.items()))

    def _listed(self, argmin: Argmin) -> list[SpecialRows]:
        if argmin.exceptions is None:
            return []
        rows, actions = argmin.exceptions
        self._definitions.reserve(rows.x.size)
        found = []
        for x, stratum, action in zip(
            rows.x.tolist(), rows.strata.tolist(), actions.tolist(), strict=True
        ):
            same = [
                ex.op("==", feature, ex.exact(value))
                for feature, value in zip(self._features, x, strict=True)
            ]
            found.append(SpecialRows(ex.op("and", *self._in_stratum(stratum), *same), {action: 1}))
        return found

    def _tied(self, argmin: Argmin, is_least: Mapping[int, Expression]) -> list[SpecialRows]:
        if not argmin.ties:
            return []
        count = self._definitions.define(ex.added(map(ex.indicator, is_least.values())))
        found = []
        for (stratum, between), ways in argmin.ties.items():
            pattern = [ex.op("==", count, len(between)), *(is_least[at] for at in between)]
            test = ex.op("and", *self._in_stratum(stratum), *pattern)
            found.append(self._tie_broken(test, stratum, between, ways))
        return found

    def _tie_broken(
        self,
        test: Expression,
        stratum: int,
        between: Sequence[int],
        ways: Sequence[tuple[float, Breaker]],
    ) -> SpecialRows:
        """Each way to break a tie has a weight, and is an action or a further table of losses."""
        parts: dict[int, list[Value]] = {}
        for weight, way in ways:
            if not isinstance(way, Level):
                parts.setdefault(way, []).append(weight)
                continue
            level = Level(way.loss[[stratum % len(way.loss)]], way.tolerance)
            first = self._first(self._narrowed(level, dict.fromkeys(between)))
            is_first = {at: ex.op("==", first, at) for at in between}
            if len(ways) == 1:
                return SpecialRows(test, {at: ex.indicator(is_first[at]) for at in between}, first)
            for at in between:
                parts.setdefault(at, []).append(ex.when([(is_first[at], ex.as_float(weight))], 0))
        shares = {at: self._total(weights) for at, weights in parts.items()}
        if not ex.are_numbers(shares.values()):
            shares = {at: ex.as_float(share) for at, share in shares.items()}
        return SpecialRows(test, choice.normalised(self._definitions, shares))

    def _total(self, weights: Sequence[Value]) -> Value:
        if ex.are_numbers(weights):
            return float(np.cumsum(np.array(weights, float))[-1])
        return self._definitions.define(ex.added(map(ex.as_float, weights)))
