"""Pick one option for each owner, for a rule that never draws."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from lpdecide.lp.backends import Settings
from lpdecide.lp.master import mix
from lpdecide.lp.program import Program
from lpdecide.util.arrays import Array, one_hot

# The options are only candidates, so a long search among them would prove nothing.
_MOST_SECONDS = 5.0


def best_single(program: Program, activities: Array) -> int | None:
    """The best of the rules (rules, program rows) that meet the limits, if any does."""
    allowed = np.flatnonzero(program.admits(activities, activities, tolerance=1e-10))
    return int(allowed[program.value(activities[allowed]).argmin()]) if len(allowed) else None


def pick_whole(
    program: Program,
    columns: sparse.csc_array,
    owner: Array,
    settings: Settings,
    constant: Array | float = 0.0,
) -> Array | None:
    """Weights of 0 and 1 for the options, as in `mix`; None if no choice meets the limits."""
    if not owner.any():
        best = best_single(program, columns.T.toarray() + program.offset + constant)
        return None if best is None else one_hot(np.array([best]), len(owner))[:, 0]
    brief = replace(settings, time_limit=min(settings.time_limit, _MOST_SECONDS))
    found = mix(program, columns, owner, brief, constant, whole=True)
    return found.weights if found.feasible else None
