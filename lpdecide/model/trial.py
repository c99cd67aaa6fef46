"""A trial or a log: rows that each got one action, and show the outcomes of that action alone.

In the cell of the action a, an outcome y stands for y[a]: what y would be if the row got a. Each
such *potential outcome* is a numeric column of its own, which no row holds. A rule predicts it, and
`learning.trials` scores it for counting.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.sample import Covariate, Sample
from lpdecide.util.arrays import Array, frozen
from lpdecide.util.tables import Names
from lpdecide.util.text import find_name, fold, listing, match_name, quoted

RANDOMISED, ESTIMATE = "randomised", "estimate"
MAX_ARMS, MAX_FEATURES = 50, 1_000

_DESIGNS = {RANDOMISED: RANDOMISED, "randomized": RANDOMISED, ESTIMATE: ESTIMATE}
_PROPENSITY = (
    "randomised if the chances were fixed, the column with each row's chance of the action that "
    "it got, or estimate"
)

# As `features.Quantity`.
Tables = Mapping[tuple[str, ...], Array]


class Potential(NamedTuple):
    """The product of some outcome ``columns``, under the action at this position."""

    columns: tuple[str, ...]
    action: int


@dataclass(frozen=True, eq=False)
class Trial:
    """The columns of a trial or a log.

    Attributes
    ----------
    taken : the column of the action that each row got
    design : ``randomised``, ``estimate``, or the column with the chance of that action
    outcomes : the columns that are known only for that action
    features : the columns that are known before acting
    actions : the names that ``taken`` may hold
    potential : each potential outcome that a cell reads, by its name
    """

    taken: str
    design: str
    outcomes: tuple[str, ...]
    features: tuple[Covariate, ...] = ()
    actions: Names = ()
    potential: Mapping[str, Potential] = field(default_factory=dict)

    @property
    def propensity(self) -> str | None:
        """The column of chances, if there is one."""
        return None if self.design in (RANDOMISED, ESTIMATE) else self.design

    @property
    def products(self) -> tuple[tuple[str, ...], ...]:
        """The distinct products of outcomes that are modelled."""
        return tuple(dict.fromkeys(columns for columns, _ in self.potential.values()))

    @property
    def untried_columns(self) -> list[str]:
        """For each action, the name of the column that marks where a log never tried it."""
        return [f"untried[{action}]" for action in self.actions]

    def refuse_read(self, columns: Sequence[str], place: str) -> None:
        """Nothing that came with the action or after it may divide the rows or steer a rule."""
        later = {self.taken: "the action that was taken"}
        later |= dict.fromkeys(self.outcomes, "an outcome")
        if self.propensity is not None:
            later[self.propensity] = "the chance of the action that was taken"
        for column in columns:
            if (at := match_name(column, list(later))) is not None:
                raise InputError(
                    f"{place}: {quoted(column)} is {list(later.values())[at]}, so it is not known "
                    "before acting"
                )

    def with_potential(self, quantities: Sequence[Tables], actions: Names) -> tuple[Trial, list]:
        """The trial with the potential outcomes that these read, and the same in those terms."""
        if len(actions) > MAX_ARMS:
            raise InputError(f"actions: a trial may have at most {MAX_ARMS}, not {len(actions):,}")
        potential, rewritten = dict(self.potential), []
        for quantity in quantities:
            tables = {}
            for factor, table in quantity.items():
                came = tuple(name for name in factor if name in self.outcomes)
                if not came:
                    tables[factor] = table
                    continue
                known = [name for name in factor if name not in came]
                for action in np.flatnonzero(table.any(axis=0)).tolist():
                    name = f"{' * '.join(came)}[{actions[action]}]"
                    potential[name] = Potential(came, action)
                    is_its = np.arange(len(actions)) == action
                    tables[tuple(sorted([*known, name]))] = frozen(table * is_its)
            rewritten.append(tables)
        return replace(self, actions=actions, potential=potential), rewritten

    def reading(self, amounts: Sequence[str]) -> Trial:
        """With only the outcomes that these numeric columns stand for."""
        potential = {name: entry for name, entry in self.potential.items() if name in amounts}
        read = {column for columns, _ in potential.values() for column in columns}
        outcomes = tuple(name for name in self.outcomes if name in read)
        return replace(self, outcomes=outcomes, potential=potential)

    def joined(self, other: Trial) -> Trial:
        """With the potential outcomes of a rule that was made from other rows."""
        potential = dict(self.potential)
        for name, (columns, action) in other.potential.items():
            if (at := match_name(other.actions[action], self.actions)) is not None:
                potential.setdefault(name, Potential(columns, at))
        if len(potential) == len(self.potential):
            return self
        outcomes = tuple(dict.fromkeys([*self.outcomes, *other.outcomes]))
        return replace(self, outcomes=outcomes, potential=potential)

    def as_logged(self, sample: Sample) -> Sample:
        """With what came true in place of each potential outcome. It is right for `taken` alone."""
        came = {columns: product_of(sample, columns) for columns in self.products}
        logged = {name: came[columns] for name, (columns, _) in self.potential.items()}
        return replace(sample, amounts={**sample.amounts, **logged})


def product_of(sample: Sample, outcomes: Sequence[str]) -> Array:
    return reduce(np.multiply, (sample.outcomes[name] for name in outcomes))


def read_trial(
    columns: Sequence[str], taken: Any, propensity: Any, outcomes: Any, features: Any
) -> tuple[Trial | None, list[str]]:
    """The user's keys as a trial, if there is one, and the columns of its features."""
    given = {"propensity": propensity, "outcomes": outcomes, "features": features}
    if taken is None:
        if stray := [key for key, value in given.items() if value is not None]:
            raise InputError(f"{stray[0]}: it goes with taken, the column of the action taken")
        return None, []

    def spelt(names: Any, place: str) -> list[str]:
        listed = [] if names is None else [names] if isinstance(names, str) else list(names)
        found = (columns[find_name(name, columns, "column", place)] for name in listed)
        return list(dict.fromkeys(found))

    if not isinstance(taken, str):
        raise InputError("taken: give the name of the column with the action that each row got")
    came, known = spelt(outcomes, "outcomes"), spelt(features, "features")
    if not came:
        raise InputError("outcomes: name the columns that are known only for the action taken")
    if len(known) > MAX_FEATURES:
        raise InputError(f"features: {len(known):,} are more than the limit of {MAX_FEATURES:,}")
    trial = Trial(spelt(taken, "taken")[0], design_of(propensity, columns), tuple(came))
    if clash := {trial.taken, trial.propensity} & set(came):
        raise InputError(f"outcomes: {listing(clash)} is also given as taken or as propensity")
    trial.refuse_read(known, "features")
    return trial, known


def design_of(propensity: Any, columns: Sequence[str]) -> str:
    if not isinstance(propensity, str):
        raise InputError(f"propensity: it is never assumed; give {_PROPENSITY}")
    if fold(propensity) in _DESIGNS:
        if match_name(propensity, columns) is not None:
            raise InputError(f"propensity: {quoted(propensity)} is also a column; rename that")
        return _DESIGNS[fold(propensity)]
    if (at := match_name(propensity, columns)) is None:
        raise InputError(f"propensity: there is no column {quoted(propensity)}; give {_PROPENSITY}")
    return columns[at]
