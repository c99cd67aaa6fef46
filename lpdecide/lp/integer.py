"""The best rule that never draws: found by a MILP, and proved by our own branch and bound."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from lpdecide.core import passes
from lpdecide.core.argmin import Argmin, barred, regrets
from lpdecide.core.block import Block
from lpdecide.errors import SolverError
from lpdecide.lp import certificate
from lpdecide.lp.aggregation import optimise
from lpdecide.lp.backends import Settings
from lpdecide.lp.branching import TooMany, best_within
from lpdecide.lp.lexicographic import open_actions
from lpdecide.lp.linear import Decision, solve_linear
from lpdecide.lp.master import over_pairs
from lpdecide.lp.outcome import NoRule, Proof, Unsolved, is_proved
from lpdecide.lp.program import Program
from lpdecide.util.arrays import Array, frozen, one_hot

# Of a large problem the MILP sees only the cheapest departures from the LP's optimum.
_MOST_DEPARTURES = 2_000
# A rule lists at most this many rows whose action is not the one that its prices give.
MAX_EXCEPTIONS = 1_000


def solve_integer(
    program: Program, rows: passes.Rows, settings: Settings, start: Array | None = None
) -> tuple[Decision, Proof]:
    """Proved if the branch and bound completes, or if the rule is as good as one that may draw."""
    decision, relaxed = solve_linear(program, rows, settings, start)
    if not (decision.draws if isinstance(decision, Argmin) else (decision % 1).any()):
        return decision, relaxed
    duals = relaxed.duals
    block = rows if isinstance(rows, Block) else rows.load().distinct()
    loss = regrets(program.lagrangian(duals))
    costs = barred(block.costs(loss) * block.weight, open_actions(program, block))
    regret = costs - costs.min(axis=0)

    def gap_of(chosen: Array) -> float:
        tally = block.tally(one_hot(chosen, len(costs)), program.shape[0])
        paid = regret[chosen, np.arange(len(block))].sum()
        met = program.meets(tally)
        return certificate.duality_gap(program, tally, duals, paid) if met else np.inf

    chosen, backend = _by_milp(program, block, regret, settings)
    path = [] if chosen is None else ["mixed-integer program"]
    gap = np.inf if chosen is None else gap_of(chosen)
    tolerance = certificate.negligible(program, relaxed.tally, duals)
    with suppress(TooMany):
        best = best_within(program, block, regret, duals, gap + tolerance, settings.time_limit)
        if best is None and np.isinf(gap):
            raise NoRule
        if best is not None and np.isfinite(gap_of(best)):
            chosen, gap, path = best, 0.0, [*path, "branch and bound"]
    if chosen is None or np.isinf(gap):
        chosen, path = _rounded(program, block, duals, settings), [*path, "rounding"]
        gap = gap_of(chosen)
    if isinstance(decision, Argmin):
        decision = _with_exceptions(decision.without_draws(), block, chosen)
    else:
        decision = one_hot(chosen, len(costs))
    tally, _ = passes.total(rows, partial(passes.audit, decision, program.shape[0], loss, None))
    if not program.meets(tally):
        raise SolverError("the answer could not be certified (the rule broke a limit)")
    backend = backend or relaxed.backend
    method = relaxed.method if backend == "enumerate" else "mixed-integer program"
    return decision, Proof(
        tally,
        gap,
        is_proved(gap, tolerance, 1),
        backend,
        method,
        duals,
        (),
        (*relaxed.path, *path),
        True,
    )


def _by_milp(
    program: Program, block: Block, regret: Array, settings: Settings
) -> tuple[Array | None, str | None]:
    if settings.backend == "enumerate":
        return None, None
    ranked = np.sort(regret[np.isfinite(regret)])
    allowed = regret <= ranked[min(len(ranked) - 1, len(block) + _MOST_DEPARTURES)]
    with suppress(Unsolved):
        shares, found = over_pairs(program, block, allowed, settings, integer=True)
        return shares.argmax(axis=0) if found.feasible else None, found.backend
    return None, None


def _rounded(program: Program, block: Block, duals: Array, settings: Settings) -> Array:
    """When the search runs out of time: tighten the limits until the rounded optimum meets them."""
    allowed = open_actions(program, block)
    for margin in (0, *np.logspace(-6, -1, 6)):
        with suppress(Unsolved):
            found = optimise(program.loosened(-margin), block, allowed, settings, duals)
            chosen = found.shares.argmax(axis=0)
            if program.meets(block.tally(one_hot(chosen, len(allowed)), program.shape[0])):
                return chosen
    raise NoRule(proved=False)


def _with_exceptions(rule: Argmin, block: Block, chosen: Array) -> Argmin:
    differs = rule.shares(block).argmax(axis=0) != chosen
    if differs.sum() > MAX_EXCEPTIONS:
        raise SolverError(
            f"a rule that never draws would have to list {differs.sum():,} rows one by one, and "
            "would not hold on new rows; let the rule draw, or give labels"
        )
    if not differs.any():
        return rule
    listed = block[differs]
    listed = Block(frozen(listed.x), frozen(listed.weight), frozen(listed.strata, np.intp))
    return replace(rule, exceptions=(listed, frozen(chosen[differs], np.intp)))
