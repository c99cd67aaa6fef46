"""The ties on which a rule draws, and the rule that takes one action on each in place of a draw."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lpdecide.core.argmin import candidates, patterns
from lpdecide.model.sample import Sample
from lpdecide.rules import stored
from lpdecide.rules.forms import Form, Mixture, StepFunction
from lpdecide.rules.readers import ScoreReader
from lpdecide.util.arrays import Array, rows_by_value

NOTE = (
    "This rule draws only on lone rows among those it was fitted on. Here such a row takes the "
    "side that keeps the limits, so no column of draws is needed."
)


class Tie(NamedTuple):
    """The actions that are drawn between. In a rule of cut-offs, that is on one ``interval``."""

    stratum: int
    between: tuple[int, ...]
    interval: int | None = None


# The action that each tie takes in place of a draw.
Sides = Mapping[Tie, int]


def ties_of(form: Form) -> list[Tie]:
    """In the order of the rule file. A table, or a draw between whole rules, has none."""
    if isinstance(form, StepFunction):
        return [
            Tie(stratum, tuple(np.flatnonzero(shares).tolist()), interval)
            for stratum, steps in enumerate(form.steps)
            for interval, shares in enumerate(steps.matrix)
            if np.count_nonzero(shares) > 1
        ]
    if isinstance(form, Mixture) and len(form.components) == 1:
        return [Tie(*pattern) for pattern, ways in form.argmin.ties.items() if len(ways) > 1]
    return []


def rows_on_ties(form: Form, reader: ScoreReader, sample: Sample) -> Iterator[tuple[Tie, Array]]:
    """Each of `ties_of` that some of these rows fall on, with their positions."""
    if isinstance(form, StepFunction):
        points, stratum = reader.position(sample)
        members, every = rows_by_value(stratum, len(form.steps)), np.arange(len(sample))
        for tie in ties_of(form):
            rows = every[members[tie.stratum]]
            intervals = np.searchsorted(form.steps[tie.stratum].cuts, points[rows], form.side)
            yield tie, rows[intervals == tie.interval]
    elif isinstance(form, Mixture):
        argmin, calibrated, _ = form.components[0]
        block = reader.evidence(sample) if calibrated else reader.block(sample)
        for pattern, rows in patterns(block, candidates(argmin.levels, block)):
            if len(argmin.ties.get(pattern, ())) > 1:
                yield Tie(*pattern), rows


def with_sides(form: Form, sides: Sides) -> Form:
    if isinstance(form, StepFunction):
        matrices = [np.array(steps.matrix) for steps in form.steps]
        for tie, action in sides.items():
            matrix = matrices[tie.stratum]
            matrix[tie.interval] = np.arange(matrix.shape[1]) == action
        pairs = zip(form.steps, matrices, strict=True)
        return replace(form, steps=tuple(replace(s, matrix=m).merged() for s, m in pairs))
    assert isinstance(form, Mixture)
    fixed = {(tie.stratum, tie.between): [(1.0, action)] for tie, action in sides.items()}
    argmin = replace(form.argmin, ties={**form.argmin.ties, **fixed})
    return replace(form, components=(form.components[0]._replace(argmin=argmin),))


def stored_sides(listed: Any, form: Form, actions: int) -> Sides:
    """From an action's position for each tie. Raises ValueError on damage."""
    ties = ties_of(form)
    sides = dict(zip(ties, stored.positions(listed, len(ties), actions).tolist(), strict=True))
    if not sides or any(action not in tie.between for tie, action in sides.items()):
        raise ValueError("the sides do not fit the ties on which the rule draws")
    return sides
