"""List every deterministic rule of a small table."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from lpdecide.errors import InputError
from lpdecide.lp.enumeration import deterministic_rules, require_small
from lpdecide.model.problem import Problem
from lpdecide.model.sources import Table
from lpdecide.util.arrays import Array, frozen


@dataclass(frozen=True, eq=False)
class Enumeration:
    """Every deterministic rule of a table.

    Attributes
    ----------
    choices : array (rules, measurements)
        The position in ``problem.actions`` of each measurement's action.
    conditional : array (rules, classes)
        Each rule's expected gain or loss given each class.
    """

    problem: Problem
    choices: Array
    conditional: Array

    def __len__(self) -> int:
        return len(self.choices)

    def __getitem__(self, index: int) -> dict[Hashable, Hashable]:
        """A rule as ``{measurement: action}``, which `lpdecide.evaluate` accepts."""
        assert isinstance(self.problem.source, Table)
        actions = (self.problem.actions[action] for action in self.choices[index])
        return dict(zip(self.problem.source.measurements, actions, strict=True))

    def __repr__(self) -> str:
        return f"<Enumeration: {len(self):,} deterministic rules>"


def enumerate_rules(problem: Problem) -> Enumeration:
    """List every deterministic rule of a table with its conditional gains, up to 100,000 rules.

    Examples
    --------
    >>> rules = enumerate_rules(Problem.from_likelihood({"a": [0.8, 0.2], "b": [0.1, 0.9]}))
    >>> rules[1], rules.conditional[1].tolist()
    ({'d1': 'a', 'd2': 'b'}, [0.8, 0.9])
    """
    if not isinstance(problem.source, Table):
        raise InputError("enumerate_rules needs a table of measurements")
    require_small(len(problem.source.block), len(problem.actions))
    likelihood = problem.source.block.x * problem.per_class
    choices = deterministic_rules(np.ones((len(problem.actions), len(likelihood)), bool))
    conditional = sum(
        problem.table.T[chosen] * row for chosen, row in zip(choices.T, likelihood, strict=True)
    )
    return Enumeration(problem, choices, frozen(conditional))
