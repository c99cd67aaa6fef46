"""The limits whose use by a row is known as soon as it gets its action, whatever its class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.measures import Limit
from lpdecide.model.quantities import times
from lpdecide.model.quotient import parts_of
from lpdecide.rules.spec import RuleSpec
from lpdecide.util.arrays import Array
from lpdecide.util.text import find_name, match_name, printable, quoted

# A product of amounts. The empty one is 1.
Factor = tuple[str, ...]


class RowLimit(NamedTuple):
    """A limit on a share, count, mean or total, as a sum over rows against a room.

    A row in the ``strata`` uses, under each action, its factors times their ``usage``. The room is
    ``fixed``, plus ``allowance`` times the factor ``weight`` of each row in the ``allowed`` strata.
    """

    limit: Limit
    strata: Sequence[int]
    usage: dict[Factor, Array]
    fixed: float
    allowance: float
    weight: Factor
    allowed: Sequence[int]

    def on(self, spec: RuleSpec, context: Array) -> tuple[Array, Array, float]:
        """From `Reader.context`: its rows, their use (actions, rows), and the room they all add."""
        ones = np.ones(context.shape[1])
        factors = dict(zip(((), *spec.features.factors), [ones, *context[1:]], strict=True))
        rows = np.flatnonzero(np.isin(context[0], self.strata))
        parts = [np.outer(table, factors[factor][rows]) for factor, table in self.usage.items()]
        weight = factors[self.weight][np.isin(context[0], self.allowed)].sum()
        return rows, np.add.reduce(parts), self.allowance * float(weight)


def row_limits(spec: RuleSpec, senses: Sequence[str], place: str) -> list[RowLimit]:
    """Refuses to move rows for them if that would void a guarantee. ``place`` is who would."""
    limits = spec.goal.limits
    candidates = (_row_limit(spec, limit, place) for limit in limits if limit.sense in senses)
    found = [limit for limit in candidates if limit is not None]
    held = [x.limit for x in found if x.limit.sense == "<="]
    voided = [limit for limit in limits if all(limit is not cap for cap in held)]
    if found and voided and spec.goal.guarantee:
        raise InputError(
            f"{place}: moving rows to hold {printable((held or [found[0].limit])[0])} would void "
            f"the guarantee of {printable(voided[0])}; decide without {place}, or solve with "
            "confidence: average"
        )
    return found


def _row_limit(spec: RuleSpec, limit: Limit, place: str) -> RowLimit | None:
    measure, features = limit.measure.base, spec.features.visible
    if limit.measure.kind not in ("share", "count", "mean", "total") or measure.other is not None:
        return None
    if any(match_name(column, features.groups) is None for column, _ in measure.segment):
        return None
    if spec.lacks_quantity(measure):
        raise InputError(
            f"{place}: {printable(limit)} cannot be held, since release 0.2.0 saved this rule "
            f"without {quoted(measure.name)}; solve and save it again, or decide without {place}"
        )
    quantity = parts_of(measure, spec.classes, spec.payoff)[0]
    if any((table != table[0]).any() for table in quantity.values()):
        return None
    outcomes = spec.inputs.trial.potential if spec.inputs.trial else ()
    if any(name in outcomes for factor in quantity for name in factor):
        return None
    strata, column = np.ravel(features.within(measure.segment, "")).tolist(), None
    if measure.weight is not None:
        column = features.amounts[find_name(measure.weight, features.amounts, "column", "")]
    usage = {factor: table[0] for factor, table in times(quantity, column).items()}
    weight, bound = () if column is None else (column,), limit.bound
    if measure.kind in ("share", "mean"):
        return RowLimit(limit, strata, usage, 0.0, bound, weight, strata)
    if column is None:
        return RowLimit(limit, strata, usage, bound, 0.0, weight, strata)
    every = range(features.strata)
    return RowLimit(limit, strata, usage, 0.0, bound / (spec.volume or 1), weight, every)
