"""Count rules with nearly the same prices on very many rows, for the cost of one pass.

A row's *lead* is what its second best action costs more than its best. Changing the table by D
moves that by at most |x| . range(D), with the range taken over the actions. So if no range of D is
over ``width`` times the table's own, a row with a lead of ``width`` |x| . range(table) keeps its
action, and only the other rows need be counted again.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Level, spans
from lpdecide.core.block import Block
from lpdecide.lp.reduced_costs import ReducedCosts
from lpdecide.model.features import Features
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.rules.rule import Rule
from lpdecide.rules.score_reader import ScoreReader
from lpdecide.util.arrays import Array, one_hot, slices

_MOST_SHARE, _MOST_NUMBERS = 0.1, 6_000_000


@dataclass(frozen=True, eq=False)
class CloseRows:
    """``settled`` is the tally on the labels of all the rows but the ``close`` ones."""

    features: Features
    table: Array
    width: float
    settled: Array
    close: Sample

    @staticmethod
    def of(problem: Problem, reader: ScoreReader, level: Level, model: Block) -> CloseRows | None:
        """``model`` is a sample of the rows. None if the level is a ban, or leaves many tied."""
        if not level.tolerance:
            return None
        features, source = problem.features, problem.scores
        share = min(_MOST_SHARE, _MOST_NUMBERS / (source.rows * features.size))
        leads = _leads(level.loss, model)[1]
        width = float(np.quantile(leads, share, weights=model.weight, method="inverted_cdf"))
        if not tol.WIDEST_TIE < width < np.inf:
            return None
        split = partial(_split, features, reader, level.loss, width)
        settled, close = source.with_columns(*reader.columns, reader.covariates).total(
            split, features
        )
        return CloseRows(features, level.loss, width, settled, Sample.join(close))

    def covers(self, level: Level) -> bool:
        """Whether the level gives each settled row its action, with room to spare for a tie."""
        old, new = (x - x.mean(axis=2, keepdims=True) for x in (self.table, level.loss))
        if old.shape != new.shape or (overlap := np.vdot(old, new)) <= 0:
            return False
        change = new * np.vdot(old, old) / overlap - old
        room = 0.99 * self.width - 2 * level.tolerance
        return bool((spans(change) <= room * spans(old)).all())

    def tally(self, rule: Rule) -> Array:
        tally = self.settled.copy()
        for run in slices(len(self.close), self.features.size):
            rows = self.close[run]
            tally += self.features.truth(rows).tally(rule.shares(rows), len(tally))
        return tally


def _leads(table: Array, block: Block) -> tuple[Array, Array]:
    """Each row's best action, and its lead over a size of at least |x| . range(table)."""
    reduced = ReducedCosts.of(table, block, block.absolute(), None)
    return reduced.best, reduced.leads / reduced.size


def _split(
    features: Features, reader: ScoreReader, table: Array, width: float, sample: Sample
) -> tuple[Array, list[Sample]]:
    best, leads = _leads(table, reader.evidence(sample))
    shares = one_hot(best, table.shape[2])
    shares[:, close := np.flatnonzero(leads < width)] = 0
    return features.truth(sample).tally(shares, features.strata), [sample[close]]
