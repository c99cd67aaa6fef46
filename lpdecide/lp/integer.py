"""The best rule that never draws: found by a MILP, and proved by our own branch and bound."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core import passes
from lpdecide.core.argmin import Argmin, barred, regrets
from lpdecide.core.block import Block
from lpdecide.errors import SolverError
from lpdecide.lp import certificate
from lpdecide.lp.aggregation import optimise
from lpdecide.lp.alike_actions import one_of_each
from lpdecide.lp.backends import Settings
from lpdecide.lp.branching import TooMany, best_within
from lpdecide.lp.lexicographic import open_actions
from lpdecide.lp.linear import Decision, solve_linear
from lpdecide.lp.master import over_pairs
from lpdecide.lp.outcome import NoRule, Proof, Unsolved, is_proved
from lpdecide.lp.program import Program
from lpdecide.util.arrays import Array, frozen, one_hot

# The MILP sees only some departures from the LP's optimum: so many that tie with it, and so many of
# the cheapest others. It takes tied ones at random, so the first search has none. All but the last
# search are brief, and are only for rows that stand for new ones.
_DEPARTURES: tuple[tuple[int, int], ...] = ((0, 200), (200, 200), (2_000, 2_000))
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
    allowed = one_of_each(program, block, open_actions(program, block))
    costs = barred(block.costs(loss) * block.weight, allowed)
    regret = costs - costs.min(axis=0)

    def gap_of(chosen: Array) -> float:
        tally = block.tally(one_hot(chosen, len(costs)), program.shape[0])
        paid = regret[chosen, np.arange(len(block))].sum()
        met = program.meets(tally)
        return certificate.duality_gap(program, tally, duals, paid) if met else np.inf

    used = decision.shares(block) if isinstance(decision, Argmin) else decision
    searches, enough = _DEPARTURES[-1:], 0.0
    if isinstance(rows, passes.Stream):
        # To win back a part of one row can take all the time, and does nothing for new rows.
        searches, enough = _DEPARTURES, _at_stake(program, block) / rows.count
    chosen, backend, gap = None, None, np.inf
    for counts in searches:
        among = _departures(regret, (used > 0) & allowed, counts)
        brief = replace(settings, brief=counts != searches[-1])
        found, backend = _by_milp(program, block, among, brief)
        if found is not None and (found_gap := gap_of(found)) < gap:
            chosen, gap = found, found_gap
        if gap <= enough:
            break
    path = [] if chosen is None else ["mixed-integer program"]
    tolerance = certificate.negligible(program, relaxed.tally, duals)
    # Once the gap is proof enough, the search only chooses among equally good rules.
    walk = replace(settings, brief=isinstance(rows, passes.Stream) and gap <= tolerance)
    with suppress(TooMany):
        best = best_within(program, block, regret, duals, gap + tolerance, walk)
        if best is None and np.isinf(gap):
            raise NoRule
        if best is not None and np.isfinite(gap_of(best)):
            chosen, gap, path = best, 0.0, [*path, "branch and bound"]
    if chosen is None or np.isinf(gap):
        chosen, path = _rounded(program, block, allowed, duals, settings), [*path, "rounding"]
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


def _at_stake(program: Program, block: Block) -> float:
    """How much the rows' actions can change the objective, or on average each of its parts."""
    parts = len(program.objective)
    table = replace(program, limits=()).lagrangian(np.full(parts, 1 / parts))
    return float(np.ptp(block.costs(table), axis=0) @ block.weight)


def _departures(regret: Array, used: Array, counts: tuple[int, int]) -> Array:
    """The actions in use, so many that tie with them, and so many of the cheapest others."""
    kept = used.copy()  # Of alike actions, the one in use may not be the one that was kept.
    kept[regret.argmin(axis=0), np.arange(kept.shape[1])] |= ~used.any(axis=0)
    is_tied = regret <= tol.TIE * np.where(np.isfinite(regret), regret, 0).max(axis=0)
    for is_among, count in zip((is_tied, ~is_tied & np.isfinite(regret)), counts, strict=True):
        pairs = np.flatnonzero(is_among & ~kept)
        kept.flat[pairs[np.argsort(regret.flat[pairs], kind="stable")[:count]]] = True
    return kept


def _by_milp(
    program: Program, block: Block, allowed: Array, settings: Settings
) -> tuple[Array | None, str | None]:
    if settings.backend == "enumerate":
        return None, None
    with suppress(Unsolved):
        shares, found = over_pairs(program, block, allowed, settings, integer=True)
        return shares.argmax(axis=0) if found.feasible else None, found.backend
    return None, None


def _rounded(
    program: Program, block: Block, allowed: Array, duals: Array, settings: Settings
) -> Array:
    """When the search runs out of time: tighten the limits until the rounded optimum meets them."""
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
