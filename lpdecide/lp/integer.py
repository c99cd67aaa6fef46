"""The best rule that never draws: found by a MILP, and proved by a search of our own."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from lpdecide.core.argmin import barred, regrets
from lpdecide.core.block import Block
from lpdecide.core.passes import audit
from lpdecide.errors import SolverError
from lpdecide.lp import certificate
from lpdecide.lp.aggregation import optimise, over_pairs
from lpdecide.lp.backends import Settings
from lpdecide.lp.branching import TooMany, best_within
from lpdecide.lp.lexicographic import open_actions
from lpdecide.lp.linear import solve_linear
from lpdecide.lp.program import Program
from lpdecide.lp.screening import whole
from lpdecide.model.sources import Scores, Table
from lpdecide.rules.base import Rule
from lpdecide.rules.priced import PricedRule, priced_shares
from lpdecide.rules.table import TableRule
from lpdecide.solvers.answer import Answer, NoRule, Unsolved
from lpdecide.util.arrays import Array, frozen, one_hot

# Of a large problem the MILP sees only the cheapest departures from the priced optimum.
_MOST_DEPARTURES = 2_000
MAX_EXCEPTIONS = 1_000


def solve_whole(program: Program, start: Array | None = None) -> Answer:
    """Proved if the search below completes, or if the rule is as good as one that may draw."""
    relaxed = solve_linear(program, start)
    source, duals = program.problem.source, relaxed.duals
    assert duals is not None
    if not _draws(relaxed.rule):
        return relaxed
    assert isinstance(source, Table | Scores)
    block = source.block if isinstance(source, Table) else whole(source)
    loss = regrets(program.priced(duals))
    costs = barred(block.costs(loss) * block.weight, open_actions(program, block))
    regret = costs - costs.min(axis=0)

    def gap_of(chosen: Array) -> float:
        tally = block.tally(one_hot(chosen, len(costs)), program.shape[0])
        if not certificate.meets_limits(program, tally):
            return np.inf
        paid = regret[chosen, np.arange(len(block))].sum()
        return certificate.optimality_gap(program, tally, duals, paid)

    chosen, backend = _by_milp(program, block, regret, relaxed.backend)
    gap = np.inf if chosen is None else gap_of(chosen)
    tolerance = certificate.negligible(program, relaxed.tally, duals)
    with suppress(TooMany):
        best = best_within(program, block, regret, duals, gap + tolerance)
        if best is None and np.isinf(gap):
            raise NoRule
        if best is not None and np.isfinite(gap_of(best)):
            chosen, gap = best, 0.0
    if chosen is None or np.isinf(gap):
        chosen = _rounded(program, block, duals)
        gap = gap_of(chosen)
    rule = _rule(relaxed.rule, block, chosen)
    tally, _ = audit(source, rule, loss, program.ban)
    if not certificate.meets_limits(program, tally):
        raise SolverError("the answer could not be certified (the rule broke a limit)")
    method = relaxed.method if backend == "enumerate" else "mixed-integer program"
    return Answer(rule, tally, gap, gap <= tolerance, backend, method)


def _draws(rule: Rule) -> bool:
    if isinstance(rule, TableRule):
        return not np.isin(rule.matrix, (0, 1)).all()
    assert isinstance(rule, PricedRule)
    return any(len(mixture) > 1 for mixture in rule.ties.values())


def _by_milp(
    program: Program, block: Block, regret: Array, backend: str
) -> tuple[Array | None, str]:
    if backend == "enumerate":
        return None, backend
    ranked = np.sort(regret[np.isfinite(regret)])
    allowed = regret <= ranked[min(len(ranked) - 1, len(block) + _MOST_DEPARTURES)]
    settings = Settings(program.goal.backend, time_limit=program.goal.time_limit)
    with suppress(Unsolved):
        shares, found = over_pairs(program, block, allowed, settings, whole=True)
        return shares.argmax(axis=0) if found.feasible else None, found.backend
    return None, backend


def _rounded(program: Program, block: Block, duals: Array) -> Array:
    """When the search runs out of time: tighten the limits until the rounded optimum meets them."""
    allowed, settings = open_actions(program, block), Settings(program.goal.backend)
    for margin in (0, *np.logspace(-6, -1, 6)):
        limits = tuple(replace(t, bound=t.bound - margin * t.size) for t in program.limits)
        with suppress(Unsolved):
            found = optimise(replace(program, limits=limits), block, allowed, settings, duals)
            chosen = found.shares.argmax(axis=0)
            tally = block.tally(one_hot(chosen, len(allowed)), program.shape[0])
            if certificate.meets_limits(program, tally):
                return chosen
    raise NoRule(proved=False)


def _rule(relaxed: Rule, block: Block, chosen: Array) -> Rule:
    if isinstance(relaxed, TableRule):
        return replace(relaxed, matrix=frozen(one_hot(chosen, len(relaxed.actions)).T))
    assert isinstance(relaxed, PricedRule)
    settled = relaxed.settled()
    differs = priced_shares(settled.links, settled.ties, block).argmax(axis=0) != chosen
    if differs.sum() > MAX_EXCEPTIONS:
        raise SolverError(
            f"a rule that never draws would have to list {differs.sum():,} rows one by one, and "
            "would not hold on new rows; let the rule draw, or give labels"
        )
    exceptions = None
    if differs.any():
        listed = block[differs]
        exceptions = (
            Block(frozen(listed.x), frozen(listed.weight), frozen(listed.group_index, np.intp)),
            frozen(chosen[differs], np.intp),
        )
    return replace(settled, exceptions=exceptions)
