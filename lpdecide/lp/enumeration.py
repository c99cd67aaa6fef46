"""List every deterministic rule of a small problem, and find the best mixture of them."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lpdecide.core.block import Block
from lpdecide.errors import InputError
from lpdecide.lp.backends import Settings
from lpdecide.lp.master import Mix, mix
from lpdecide.lp.program import Program
from lpdecide.model.problem import Problem
from lpdecide.model.sources import Scores, Table
from lpdecide.util.arrays import Array, frozen

MAX_RULES = 100_000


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


def require_small(problem: Problem) -> None:
    source = problem.source
    if not isinstance(source, Table | Scores):
        raise InputError("enumeration needs a table of measurements, or a few rows of scores")
    rows, actions = (
        source.rows if isinstance(source, Scores) else len(source.block),
        problem.actions,
    )
    if rows * math.log(len(actions)) > math.log(MAX_RULES + 0.5):
        raise InputError(
            f"enumeration: {len(actions)} actions on {rows:,} rows make {len(actions)}^{rows} "
            f"rules, over the limit of {MAX_RULES:,}; use another backend"
        )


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
    require_small(problem)
    likelihood = problem.source.block.x * problem.per_class
    choices = _choices(np.ones((len(problem.actions), len(likelihood)), bool))
    conditional = sum(
        problem.payoff.table.T[chosen] * row
        for chosen, row in zip(choices.T, likelihood, strict=True)
    )
    return Enumeration(problem, choices, frozen(conditional))


def best_mixture(
    program: Program, block: Block, allowed: Array, settings: Settings, constant: Array
) -> tuple[Array, Mix]:
    """The shares (actions, rows) of the best mixture of all the allowed rules."""
    choices = _choices(allowed)
    actions, rows = allowed.shape
    pairs = program.columns(block, *np.divmod(np.arange(allowed.size), actions))
    taken = sparse.csc_array(
        (
            np.ones(choices.size),
            (actions * np.arange(rows) + choices).ravel(),
            rows * np.arange(len(choices) + 1),
        ),
        shape=(allowed.size, len(choices)),
    )
    result = mix(program, pairs @ taken, np.zeros(len(choices), np.intp), settings, constant)
    shares = (taken @ result.weights).reshape(rows, actions).T
    return shares / shares.sum(axis=0), result


def _choices(allowed: Array) -> Array:
    choices = np.zeros((1, 0), np.intp)
    for column in allowed.T:
        options = np.flatnonzero(column)
        choices = np.column_stack(
            [np.repeat(choices, len(options), axis=0), np.tile(options, len(choices))]
        )
    return choices
