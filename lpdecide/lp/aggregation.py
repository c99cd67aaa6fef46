"""Solve the program on rows in memory: by one LP, by `smoothing`, or by adaptive aggregation.

Aggregation, which users see as "refinement", takes over where smoothing does not apply or gives up.
Rows are summed into cells that share an action. The master over the cells gives duals y, and

    g(y) = y @ c - room(y) + sum_i w[i] min_a (Lagrangian cost of a for row i)

is a lower bound on the optimum. Where every row has its cheapest action the master's value is g(y),
and it is optimal. Otherwise the cells are split by what their rows prefer (see `partition`), which
is column generation with many columns at once. As in the boxstep method, y stays in a trust region
around the best so far; without that the duals swung for hundreds of rounds on 26 classes.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.argmin import first_of, tied_rows
from lpdecide.core.block import Block
from lpdecide.lp import smoothing
from lpdecide.lp.backends import Settings
from lpdecide.lp.certificate import is_farkas_ray
from lpdecide.lp.enumeration import best_mixture
from lpdecide.lp.master import Master, over_pairs
from lpdecide.lp.outcome import Unsolved
from lpdecide.lp.partition import Partition
from lpdecide.lp.program import Program
from lpdecide.util.arrays import Array, one_hot

# One LP takes all the pairs of row and action up to this many, or to this many for each dual.
DIRECT_PAIRS, _PAIRS_PER_DUAL = 2_000, 4
# A few pairs hardly move a limit, so their costs are scaled down too, or HiGHS's duals grow huge.
_SMALL_COSTS = 1e3
# Refinement gives up after the first number of rounds, and drops its trust region at the second.
_MOST_ROUNDS, _TRUST_ROUNDS = 300, 150
# In a round, a dual may move by the radius times itself plus `_FLOOR` of its natural size.
_COLD_RADIUS, _WARM_RADIUS, _WIDEST_RADIUS, _NARROWEST_RADIUS = 0.7, 0.1, 4.0, 0.0001
_FLOOR = 0.02
# A row is set aside if it wins by this many times the most by which any row is still wrong.
_MARGIN = 2.0


@dataclass(frozen=True, eq=False)
class Optimum:
    """``shares`` is (actions, rows). If it is not feasible, ``duals`` should prove that."""

    shares: Array
    duals: Array
    feasible: bool
    backend: str
    method: str


def optimise(
    program: Program, block: Block, allowed: Array, settings: Settings, start: Array | None = None
) -> Optimum:
    """The best shares among the ``allowed`` (actions, rows). ``start`` is a guess at the duals."""
    free = tied_rows(allowed)
    shares, constant = None, np.zeros(len(program.offset))
    if len(free) < len(block):
        shares = allowed.astype(float)
        shares[:, free] = 0
        constant = program.used_by(block, shares)
        block, allowed = block[free], allowed[:, free]
    if settings.backend == "enumerate":
        found, result = best_mixture(program, block, allowed, settings, constant)
        result, method = replace(result, backend="enumerate"), "every deterministic rule"
    elif np.count_nonzero(allowed) <= max(DIRECT_PAIRS, _PAIRS_PER_DUAL * len(program.offset)):
        main = first_of(allowed) if settings.compact else None
        found, result = over_pairs(program, block, allowed, settings, constant, main=main)
        method = "linear program"
    else:
        restricted = None if allowed.all() else allowed
        smoothed, method = None, "smoothing"
        if settings.compact and settings.smooth and smoothing.applies(program):
            soft = smoothing.Smoothing(program, block, restricted, constant, settings.near)
            smoothed, start = _smoothed(soft, settings, start)
        if smoothed is None:
            method = "refinement"
            smoothed = _refine(program, block, restricted, settings, constant, start)
        found, result = smoothed
    if shares is not None:
        shares[:, free], found = found, shares
    return Optimum(found, result.duals, result.feasible, result.backend, method)


def _smoothed(
    method: smoothing.Smoothing, settings: Settings, start: Array | None
) -> tuple[tuple[Array, Master] | None, Array | None]:
    """The optimum if smoothing finds it, and the best duals to go on from if not."""
    program = method.program
    if (duals := method.duals(start)) is None:
        return None, start
    if not duals[: len(program.objective)].any():
        shares = one_hot(method.reduced_costs(duals).best, program.shape[2])
        return (shares, Master(np.empty(0), duals, np.inf, "")), None
    with suppress(Unsolved):
        return method.optimum(duals, replace(settings, brief=True, shrink=_SMALL_COSTS)), duals
    return None, duals


def _refine(
    program: Program,
    block: Block,
    allowed: Array | None,
    settings: Settings,
    constant: Array,
    start: Array | None,
    set_aside: bool = True,
) -> tuple[Array, Master]:
    """Split the cells until every row has its cheapest action.

    Cells merge only after g improves, so the rounds cannot cycle.

    With ``set_aside``, rows that win widely leave as the duals settle, and are checked at the end.
    """
    warm = start is not None and start[: len(program.objective)].any()
    # A trust region that holds no valid duals would leave the master unbounded.
    centre = program.repaired(start) if start is not None and warm else program.first_duals()
    radius, fixed = _WARM_RADIUS if warm else _COLD_RADIUS, constant
    rows = Partition(block, allowed, program.level(centre, blurred=True).costs(block, allowed))

    def lagrangian(duals: Array, some: Block, shares: Array) -> float:
        activity = program.used_by(some, shares) + program.offset + fixed
        return float(duals @ activity) - program.room(duals)

    best = lagrangian(centre, block, rows.options.take(rows.cell, axis=1))
    state = None
    for round_ in range(_MOST_ROUNDS):
        cells = rows.split()
        reach = radius * (np.abs(centre) + _FLOOR * program.natural_duals)
        region = np.stack([centre - reach, centre + reach]) if round_ < _TRUST_ROUNDS else None
        rows.shares, result = over_pairs(
            program, cells, rows.options, settings, fixed, main=rows.main, region=region
        )
        level = program.level(result.duals, blurred=True)
        rows.costs = level.costs(rows.block, rows.allowed)
        regret, least, worst = rows.regret()
        # If a round changes nothing, what is left is too small for the LP to see.
        state, before = (len(cells), result.duals.tolist(), regret), state
        if (worst <= tol.TIE or state == before) and not result.active:
            break
        if (result.active and radius >= _WIDEST_RADIUS) or not result.feasible:
            ray = program.limit_duals(result.duals)
            if is_farkas_ray(program, block, allowed, constant, ray):
                return rows.row_shares(), replace(result, duals=ray, shortfall=np.inf)
        predicted = lagrangian(result.duals, cells, rows.shares) - best
        gained = predicted - regret / program.unit
        if result.feasible and gained > max(0.1 * predicted, tol.LAST_DIGITS * abs(best)):
            centre, best = result.duals, best + gained  # A serious step.
            rows.merge()
            if result.active and gained > 0.5 * predicted:
                radius = min(radius * 2, _WIDEST_RADIUS)
            elif set_aside and not result.active and (aside := rows.set_aside(_MARGIN * worst)):
                fixed = fixed + program.used_by(*aside)
        elif regret > tol.LAST_DIGITS * least:  # A null step.
            moved = np.abs(result.duals - centre) / np.maximum(reach, tol.TINY)
            radius = max(radius * min(moved.max(), 1) / 3, _NARROWEST_RADIUS)
        elif result.active:
            radius *= 2
        else:
            break
    else:
        raise Unsolved(f"the refinement did not settle in {_MOST_ROUNDS} rounds")
    shares = rows.row_shares()
    if len(rows.block) < len(block):
        wrong = (shares > tol.DIFFERENCED) & ~level.narrow(block, allowed)
        wrong[:, rows.active] = False
        if wrong.any():
            return _refine(program, block, allowed, settings, constant, centre, set_aside=False)
    return shares, result
