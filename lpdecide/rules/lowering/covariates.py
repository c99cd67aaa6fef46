"""A row's covariates as expressions, and the models that add up their terms."""

from __future__ import annotations

from collections.abc import Sequence

from lpdecide.model.sample import Covariate
from lpdecide.rules.additive import AdditiveModel, CategoryTerms, NumberTerms, places_of
from lpdecide.rules.lowering import expression as ex
from lpdecide.rules.lowering.definitions import Definitions
from lpdecide.rules.lowering.expression import (
    Expression,
    IsAbsent,
    IsNumber,
    NumberIn,
    PositionIn,
    Switch,
    Value,
)


def checks(covariates: Sequence[Covariate]) -> list[Expression]:
    """A numeric one must hold a number or a gap. A category may hold anything."""
    numeric = (covariate.column for covariate in covariates if not covariate.is_category)
    return [ex.op("or", IsNumber(column), IsAbsent(column)) for column in numeric]


def predictions(model: AdditiveModel, definitions: Definitions) -> list[Expression]:
    """As `AdditiveModel.__call__`: a variable for each target."""
    definitions.reserve(model.weights.size)
    sums: list[list[Value]] = [[intercept] for intercept in model.weights[0].tolist()]
    for part, places in zip(model.parts, places_of(model.parts), strict=True):
        weights = model.weights[[*places[0], *places[1]]].T.tolist()
        if isinstance(part, NumberTerms):
            terms = _number_terms(part, definitions)
            added: list[Value] = [ex.linear(row, terms) for row in weights]
        elif len(part):
            position, count = _position(part, definitions), len(part.values)
            effects = ([*row[:count], 0.0, *(row[count:] or [0.0])] for row in weights)
            added = [ex.picked(position, row) for row in effects]
        else:
            continue
        for total, more in zip(sums, added, strict=True):
            total.append(more)
    return [definitions.define(ex.added(total)) for total in sums]


def _number_terms(part: NumberTerms, definitions: Definitions) -> list[Expression]:
    has_number = IsNumber(part.column)
    # Adding 0 turns -0 into 0, so that equal inputs are one.
    number = ex.op("+", NumberIn(part.column), 0)
    filled = definitions.read(ex.when([(has_number, number)], ex.as_float(part.centre)))
    z = definitions.define(ex.op("/", ex.op("-", filled, part.centre), ex.as_float(part.scale)))
    gap = [definitions.read(ex.when([(has_number, 0)], 1))] if part.has_gaps else []
    bends = (definitions.define(ex.greatest(ex.op("-", z, knot), 0)) for knot in part.knots)
    return [z, *gap, *bends]


def _position(part: CategoryTerms, definitions: Definitions) -> Expression:
    """As `additive.positions_among`."""
    count = len(part.values)
    same = tuple((at, ex.node(at)) for at in range(count + 1))
    found = PositionIn(part.column, part.values, others=True)
    return definitions.read(Switch(found, same, ex.node(count + 1)))
