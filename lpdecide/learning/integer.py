"""Pick one column of each convexity set, for a rule that never draws."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.lp.backends import Settings
from lpdecide.lp.master import solve_master
from lpdecide.lp.program import Program
from lpdecide.util.arrays import Array, one_hot

# The columns are only candidates, so a long search among them would prove nothing.
_MOST_SECONDS = 5.0


def best_single(program: Program, activities: Array) -> int | None:
    """The best of the rules (rules, constraints) that meet the limits, if any does."""
    allowed = np.flatnonzero(program.admits(activities, activities, tolerance=tol.TIE))
    return int(allowed[program.value(activities[allowed]).argmin()]) if len(allowed) else None


def pick_integer(
    program: Program,
    columns: sparse.csc_array,
    sets: Array,
    settings: Settings,
    constant: Array | float = 0.0,
) -> Array | None:
    """Weights of 0 and 1, as in `solve_master`; None if no choice meets the limits."""
    if not sets.any():
        best = best_single(program, columns.T.toarray() + program.offset + constant)
        return None if best is None else one_hot(np.array([best]), len(sets))[:, 0]
    brief = replace(settings, time_limit=min(settings.time_limit, _MOST_SECONDS))
    found = solve_master(program, columns, sets, brief, constant, integer=True)
    return found.weights if found.feasible else None
