"""Solve the program on rows in memory: directly if they are few, else by refining a partition."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lpdecide.core.argmin import TIE, barred, first_of, tied_rows
from lpdecide.core.block import Block
from lpdecide.lp.backends import Settings
from lpdecide.lp.enumeration import best_mixture
from lpdecide.lp.master import Mix, mix
from lpdecide.lp.partition import Partition
from lpdecide.lp.program import Program
from lpdecide.solvers.answer import Unsolved
from lpdecide.util.arrays import Array

DIRECT_PAIRS = 2_000
_MOST_ROUNDS, _BOXED_ROUNDS = 300, 150
# A price may move by this share of itself in a round, and by a little of its natural size.
_COLD_RADIUS, _WARM_RADIUS, _WIDEST_RADIUS, _NARROWEST_RADIUS = 0.7, 0.1, 4.0, 1e-4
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
        constant = program.rows @ block.tally(shares, program.shape[0]).ravel()
        block, allowed = block[free], allowed[:, free]
    if settings.backend == "enumerate":
        found, result = best_mixture(program, block, allowed, settings, constant)
        result, method = replace(result, backend="enumerate"), "every deterministic rule"
    elif np.count_nonzero(allowed) <= DIRECT_PAIRS:
        main = first_of(allowed) if settings.compact else None
        found, result = over_pairs(program, block, allowed, settings, constant, main=main)
        method = "linear program"
    else:
        restricted = None if allowed.all() else allowed
        found, result = _refine(program, block, restricted, settings, constant, start)
        method = "refinement"
    if shares is not None:
        shares[:, free], found = found, shares
    return Optimum(found, result.duals, result.feasible, result.backend, method)


def over_pairs(
    program: Program,
    block: Block,
    allowed: Array,
    settings: Settings,
    constant: Array | float = 0.0,
    *,
    main: Array | None = None,
    whole: bool = False,
    box: Array | None = None,
) -> tuple[Array, Mix]:
    """The LP with a variable for each allowed pair of a row and an action."""
    row, action = np.nonzero(allowed.T)
    current = None if main is None else action == main[row]
    columns = program.columns(block, row, action)
    result = mix(program, columns, row, settings, constant, current=current, whole=whole, box=box)
    shares = np.zeros(allowed.shape)
    shares[action, row] = result.weights
    return shares, result


def _refine(
    program: Program,
    block: Block,
    allowed: Array | None,
    settings: Settings,
    constant: Array,
    start: Array | None,
    narrow: bool = True,
) -> tuple[Array, Mix]:
    """Solve the LP over cells of rows, split the cells by its prices, and repeat.

    The LP cannot see rows' third choices, so its prices are held in a box around the best so far.
    Cells merge only after those improve, so the rounds cannot cycle. With ``narrow``, rows that
    win widely are set aside as the prices settle, and checked at the end.
    """
    warm = start is not None and start[: len(program.objective.offset)].any()
    centre = start if start is not None and warm else program.first_duals()
    radius, groups, fixed = _WARM_RADIUS if warm else _COLD_RADIUS, program.shape[0], constant
    rows = Partition(block, allowed, program.link(centre, blurred=True).costs(block, allowed))

    def bound(duals: Array, tally: Array) -> float:
        return float(duals @ (program.activity(tally) + fixed)) - program.room(duals)

    best = bound(centre, block.tally(rows.options.take(rows.cell, axis=1), groups))
    for round_ in range(_MOST_ROUNDS):
        cells = rows.split()
        reach = radius * (np.abs(centre) + _FLOOR * program.natural_duals)
        box = np.stack([centre - reach, centre + reach]) if round_ < _BOXED_ROUNDS else None
        rows.shares, result = over_pairs(
            program, cells, rows.options, settings, fixed, main=rows.main, box=box
        )
        link = program.link(result.duals, blurred=True)
        rows.costs = link.costs(rows.block, rows.allowed)
        regret, least, worst = rows.shortcomings()
        if worst <= TIE and not result.held:
            break
        if (result.held and radius >= _WIDEST_RADIUS) or not result.feasible:
            prices = program.limit_duals(result.duals)
            if _overruns(program, block, allowed, constant, prices):
                return rows.row_shares(), replace(result, duals=prices, shortfall=np.inf)
        hoped = bound(result.duals, cells.tally(rows.shares, groups)) - best
        gained = hoped - regret / program.problem.class_mass.sum()
        if result.feasible and gained > max(0.1 * hoped, 1e-14 * abs(best)):
            centre, best = result.duals, best + gained
            rows.merge()
            if result.held and gained > 0.5 * hoped:
                radius = min(radius * 2, _WIDEST_RADIUS)
            elif narrow and not result.held and (aside := rows.set_aside(_MARGIN * worst)):
                fixed = fixed + program.rows @ aside[0].tally(aside[1], groups).ravel()
        elif regret > 1e-14 * least:
            moved = np.abs(result.duals - centre) / np.maximum(reach, 1e-300)
            radius = max(radius * min(moved.max(), 1) / 3, _NARROWEST_RADIUS)
        elif result.held:
            radius *= 2
        else:
            break
    else:
        raise Unsolved(f"the refinement did not settle in {_MOST_ROUNDS} rounds")
    shares = rows.row_shares()
    if len(rows.block) < len(block):
        wrong = (shares > 1e-12) & ~link.narrow(block, allowed)
        wrong[:, rows.active] = False
        if wrong.any():
            return _refine(program, block, allowed, settings, constant, centre, narrow=False)
    return shares, result


def _overruns(
    program: Program, block: Block, allowed: Array | None, constant: Array, prices: Array
) -> bool:
    """Whether, at these prices, every rule uses clearly more than the limits allow."""
    least = barred(block.costs(program.priced(prices)), allowed).min(axis=0) @ block.weight
    used, room = least + prices @ (constant + program.offset), program.room(prices)
    return bool(used - room > 1e-11 * (abs(used) + abs(room)))
