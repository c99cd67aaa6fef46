"""A rule's model of the outcomes, as formulas in the user's own columns."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpdecide.model.trial import Trial
from lpdecide.rules import formula
from lpdecide.rules.additive import AdditiveModel, NumberTerms, places_of
from lpdecide.rules.outcome_model import OutcomeModel, Overlap
from lpdecide.util.arrays import Array
from lpdecide.util.text import shown


def lines(model: OutcomeModel, trial: Trial) -> list[str]:
    regression = model.regression
    if regression.weights.size > formula.MOST_NUMBERS:
        found = [
            f"OUTCOME[ACTION] is a prediction from the features; that takes "
            f"{regression.weights.size:,} numbers, and {formula.IN_FULL}"
        ]
    else:
        found = ["where each outcome is predicted under each action:"]
        found += [f"  {line}" for line in (*_predictions(model, trial), *_key(regression))]
    return [*found, *(_untried(model.overlap, trial) if model.overlap else ())]


def _untried(overlap: Overlap, trial: Trial) -> Iterator[str]:
    for action, name in overlap.names.items():
        where = [
            f"{shown(edge.column)} is {'above' if edge.is_above else 'below'} {edge.cut!r}"
            for edge in overlap.edges
            if edge.action == action
        ]
        if overlap.floors[action]:
            where.append(
                f"a model of the log gives {shown(trial.actions[action])} next to no chance"
            )
        yield f"{shown(name)} is 1 where {' or '.join(where)}, and otherwise 0"


def _predictions(model: OutcomeModel, trial: Trial) -> list[str]:
    """An outcome's first action is written out, and each other as a difference from it."""
    names, weights = _in_own_units(model.regression)
    first: dict[tuple[str, ...], int] = {}
    found = []
    for at, name in enumerate(model.names):
        base = first.setdefault(trial.potential[name].columns, at)
        pairs = list(zip(weights[:, at], names, strict=True))
        if base != at:
            changes = zip(weights[:, at] - weights[:, base], names, strict=True)
            pairs = [(1.0, shown(model.names[base])), *changes]
        found.append(f"{shown(name)} = {formula.total(pairs)}")
    return found


def _in_own_units(model: AdditiveModel) -> tuple[list[str], Array]:
    """The name of each term, and the weights, for columns that are neither centred nor scaled."""
    names, weights = [""], np.array(model.weights)
    for part, (straight, bends) in zip(model.parts, places_of(model.parts), strict=True):
        column = shown(part.column)
        gap = [f"[{column} is empty]"] * part.has_gaps
        if not isinstance(part, NumberTerms):
            names += [*(f"[{column}={shown(value)}]" for value in part.values), *gap]
            continue
        weights[[straight[0], *bends]] /= part.scale
        weights[0] -= weights[straight[0]] * part.centre
        knots = (part.centre + part.scale * knot for knot in part.knots)
        hinges = (f"max({formula.total([(1, column), (-knot, '')])}, 0)" for knot in knots)
        names += [column, *gap, *hinges]
    return names, weights


def _key(model: AdditiveModel) -> list[str]:
    numbers = [part for part in model.parts if isinstance(part, NumberTerms)]
    found = [f"an empty {shown(p.column)} counts as {p.centre:.6g}" for p in numbers if p.has_gaps]
    if found or len(numbers) < len(model.parts):
        found.append("[...] is 1 where it holds, and otherwise 0")
    return found
