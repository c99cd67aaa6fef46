"""The master whose columns are all the deterministic rules of a few rows."""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse

from lpdecide.core.block import Block
from lpdecide.errors import InputError
from lpdecide.lp.backends import Settings
from lpdecide.lp.master import Master, solve_master
from lpdecide.lp.program import Program
from lpdecide.util.arrays import Array

MAX_RULES = 100_000


def require_small(rows: int, actions: int) -> None:
    if rows * math.log(actions) > math.log(MAX_RULES + 0.5):
        raise InputError(
            f"enumeration: {actions} actions on {rows:,} rows make {actions}^{rows} "
            f"rules, over the limit of {MAX_RULES:,}; use another backend"
        )


def best_mixture(
    program: Program, block: Block, allowed: Array, settings: Settings, constant: Array
) -> tuple[Array, Master]:
    """The shares (actions, rows) of the best mixture of all the allowed rules."""
    choices = deterministic_rules(allowed)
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
    result = solve_master(
        program, pairs @ taken, np.zeros(len(choices), np.intp), settings, constant
    )
    shares = (taken @ result.weights).reshape(rows, actions).T
    return shares / shares.sum(axis=0), result


def deterministic_rules(allowed: Array) -> Array:
    """The action of each row under each rule: (rules, rows)."""
    choices = np.zeros((1, 0), np.intp)
    for column in allowed.T:
        options = np.flatnonzero(column)
        choices = np.column_stack(
            [np.repeat(choices, len(options), axis=0), np.tile(options, len(choices))]
        )
    return choices
