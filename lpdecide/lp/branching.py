"""Branch and bound, breadth first, over the deterministic rules that could beat a known one."""

from __future__ import annotations

from dataclasses import replace
from time import monotonic

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.block import Block
from lpdecide.lp.backends import Settings
from lpdecide.lp.program import Program
from lpdecide.util.arrays import Array, one_hot

# The search is given up once it has computed this many activities; a brief one, at the second.
_MOST_NUMBERS, _BRIEF_NUMBERS = 20_000_000, 1_000_000


class TooMany(Exception):
    """The search would take too long, so it proves nothing."""


def best_within(
    program: Program, block: Block, regret: Array, duals: Array, budget: float, settings: Settings
) -> Array | None:
    """Each row's action in the best rule whose distance from the LP bound is within ``budget``.

    That distance is at least the sum of the rule's ``regret`` (actions, rows), so a partial rule
    that has overspent is dropped. So is one that can no longer meet the limits, and one whose
    activity another has too. None means that no rule is left.
    """
    allowed = (regret <= budget) & np.isfinite(regret)
    chosen = regret.argmin(axis=0)
    free = np.flatnonzero(allowed.sum(axis=0) > 1)
    free = free[np.argsort(-np.abs(block.x[free]).sum(axis=1) * block.weight[free], kind="stable")]
    # The later objectives ride along as limits without a bound, to choose among equal rules.
    later = tuple(replace(term, bound=np.inf) for term in program.afterwards)
    program = replace(program, limits=(*program.limits, *later))
    duals = np.append(duals, np.zeros(len(later)))
    most = _BRIEF_NUMBERS if settings.brief else _MOST_NUMBERS
    if allowed[:, free].sum() * len(duals) > most:
        raise TooMany
    settled = one_hot(chosen, len(regret))
    settled[:, free] = 0
    row, action = np.nonzero(allowed[:, free].T)
    columns = program.columns(block, free[row], action).T.toarray()
    starts = np.flatnonzero(np.diff(row, prepend=-1))
    lows, highs = (_still_to_come(end, columns, starts) for end in (np.minimum, np.maximum))

    states = program.activity(block.tally(settled, program.shape[0]))[None]
    spent, trail, work = np.zeros(1), [], 0
    deadline = monotonic() + settings.time_limit
    for step, pairs in enumerate(np.split(np.arange(len(row)), starts)[1:], start=1):
        work += len(states) * len(pairs) * len(duals)
        if work > most or monotonic() > deadline:
            raise TooMany
        parent, option = np.divmod(np.arange(len(states) * len(pairs)), len(pairs))
        pair = pairs[option]
        states, spent = (
            states[parent] + columns[pair],
            spent[parent] + regret[action[pair], free[row[pair]]],
        )
        low, high = states + lows[step], states + highs[step]
        alive = np.flatnonzero(
            (spent + _unused(program, duals, low, high) <= budget) & program.admits(low, high)
        )
        alive = alive[_distinct(states[alive])]
        states, spent = states[alive], spent[alive]
        trail.append((parent[alive], action[pair[alive]]))

    left = np.flatnonzero(program.admits(states, states))
    if not len(left):
        return None
    values = [program.value(states), *states[:, -len(later) :].T]
    for value in values:
        least = value[left].min()
        left = left[value[left] <= least + tol.SUMMED * abs(least)]
    state = left[0]
    for at, (parent, taken) in zip(free[::-1], trail[::-1], strict=True):
        chosen[at], state = taken[state], parent[state]
    return chosen


def _still_to_come(end: np.ufunc, columns: Array, starts: Array) -> Array:
    """The least, or most, activity that the rows from each step on can add."""
    each = end.reduceat(columns, starts, axis=0) if len(starts) else columns
    return np.vstack([each[::-1].cumsum(axis=0)[::-1], np.zeros(columns.shape[1])])


def _unused(program: Program, duals: Array, low: Array, high: Array) -> Array:
    """A floor under the priced room that a rule will leave in the limits."""
    unused = np.zeros(len(low))
    for term, most, part in program.split(np.maximum(duals * low, duals * high), duals):
        if term is not program.objective and part.any():
            unused += np.maximum(term.price(part) * term.bound - most.sum(axis=1), 0)
    return unused


def _distinct(states: Array) -> Array:
    """One row for each activity, to about 13 digits."""
    fraction, exponent = np.frexp(states)
    keys = np.ldexp(np.round(fraction * 2.0**44), exponent)
    order = np.lexsort(keys.T)
    return order[np.append(True, np.diff(keys[order], axis=0).any(axis=1))[: len(order)]]
