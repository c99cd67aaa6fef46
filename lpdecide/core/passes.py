"""Passes over all the rows of a source, whether a table, an array, files or a cluster."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from lpdecide.core.argmin import Link, barred
from lpdecide.core.block import Block
from lpdecide.model.sample import Sample
from lpdecide.model.sources import Scores, Source, Table
from lpdecide.rules.base import Rule
from lpdecide.rules.table import TableRule
from lpdecide.util.arrays import Array


def over_blocks(source: Source, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
    """Add up ``function`` over the rows, item by item."""
    if isinstance(source, Table):
        return function(source.block)
    assert isinstance(source, Scores)
    return source.total(partial(_on_block, function))


def _on_block(function: Callable[[Block], tuple[Any, ...]], sample: Sample) -> tuple[Any, ...]:
    return function(sample.truth())


def allowed_costs(block: Block, loss: Array, ban: Link | None) -> Array:
    """The costs, infinite for the actions that a cap of 0 rules out."""
    return barred(block.costs(loss), None if ban is None else ban.narrow(block))


def audit(source: Source, rule: Rule, loss: Array, ban: Link | None) -> tuple[Array, float]:
    """Apply the rule as a user would. Return its tally, and what it pays above the least loss."""
    groups = len(source.mass)
    if isinstance(source, Table):
        assert isinstance(rule, TableRule)
        return _audit(source.block, rule.matrix.T, groups, loss, ban)
    assert isinstance(source, Scores)
    tally, regret = source.total(partial(_audit_sample, rule, groups, loss, ban))
    return tally, regret


def _audit_sample(
    rule: Rule, groups: int, loss: Array, ban: Link | None, sample: Sample
) -> tuple[Array, float]:
    return _audit(sample.block(), rule.shares(sample), groups, loss, ban)


def _audit(
    block: Block, shares: Array, groups: int, loss: Array, ban: Link | None
) -> tuple[Array, float]:
    costs = block.costs(loss)
    costs -= barred(costs, None if ban is None else ban.narrow(block)).min(axis=0)
    costs *= shares
    return block.tally(shares, groups), float(costs.dot(block.weight).sum())
