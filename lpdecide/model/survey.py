"""The first pass over rows: it checks them, and finds their groups and their mass."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lpdecide.model.features import Features
from lpdecide.model.sample import UNKNOWN, Coded, Sample
from lpdecide.util.arrays import Array
from lpdecide.util.tables import Names
from lpdecide.util.text import tidy


class Survey(NamedTuple):
    """What one pass finds. Each entry is added up over the runs of rows."""

    rows: int
    labelled: int
    mass: Array
    amounts: Array
    groups: list[dict[str, dict[Hashable, bool]]]
    unscored: int
    unlabelled: int
    raw: int
    clustered: int
    weighted: int
    with_propensity: int


def surveyed_run(classes: Names, features: Features, sample: Sample) -> tuple[Any, ...]:
    sample.check(classes)
    seen = {column: _weighed(coded, sample.weights) for column, coded in sample.groups.items()}
    sample = sample.counted()
    columns = (sample.as_observed().amounts[name] for name in features.amounts)
    sums = np.array([[np.abs(column).sum(), column.min(initial=0) < 0] for column in columns])
    return Survey(
        rows=len(sample),
        labelled=sample.labels is not None or bool(sample.outcomes),
        mass=features.truth(sample).mass(1),
        amounts=sums,
        groups=[seen],
        unscored=0 if sample.unscored is None else int(sample.unscored.sum()),
        unlabelled=0 if sample.labels is None else int(np.count_nonzero(sample.labels == UNKNOWN)),
        raw=sample.raw,
        clustered=sample.clusters is not None,
        weighted=sample.weights is not None,
        with_propensity=sample.propensity is not None,
    )


def _weighed(coded: Coded, weights: Array | None) -> dict[Hashable, bool]:
    """The names that the rows show, and whether each has any weight."""
    rows = np.bincount(coded.index)
    weight = rows if weights is None else np.bincount(coded.index, weights)
    return {coded.names[at]: bool(weight[at]) for at in np.flatnonzero(rows)}


def group_values(parts: Sequence[Mapping[Hashable, bool]]) -> tuple[Names, Names]:
    """A column's values in order, and those with no weight. As in a file, " a" and "a" are one."""
    names = sorted({name for part in parts for name in part}, key=str)
    # The shortest spelling of each comes last, and so stays.
    spelt = {tidy(name): name for name in sorted(names, key=lambda name: -len(str(name)))}
    weighed = {tidy(name) for part in parts for name, has_weight in part.items() if has_weight}
    values = tuple(sorted(spelt.values(), key=str))
    return values, tuple(name for name in values if tidy(name) not in weighed)
