"""What is tried next when a whole solve fails, or one LP within it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from lpdecide.lp import backends
from lpdecide.lp.backends import LinearProgram, Settings, Vertex
from lpdecide.lp.outcome import OutOfTime, Unsolved
from lpdecide.util.parallel import interruptibly

# Each of these solves some problems that defeat those before it: the last on overconfident scores,
# and the others in the hostile benchmark.
ATTEMPTS: tuple[dict[str, Any], ...] = (
    {"compact": True},
    {},
    {"presolve": True},
    {"shrink": 1e-5},
    {"shrink": 1e-10, "presolve": True},
    {"shrink": 1e-3, "interior": True},
    {"polish": False, "presolve": True, "shrink": 1e-5},
    {"polish": False, "presolve": True, "shrink": 1e-12},
    {"polish": False, "interior": True, "shrink": 1e-8},
    {"shrink": 1e-20},
)
# An LP of up to this many entries is solved before anyone could press Ctrl-C.
_BRIEF_ENTRIES = 50_000


def attempts(settings: Settings) -> Iterator[Settings]:
    """The settings to try in turn, until an answer passes our check."""
    return (replace(settings, **changes) for changes in ATTEMPTS)


def solve_lp(lp: LinearProgram, settings: Settings) -> Vertex:
    """The simplex method may give up on a degenerate LP, and the interior one then takes over."""
    if settings.seconds_left <= 0:
        raise OutOfTime
    if lp.integers:
        return interruptibly(partial(_by_either, lp, settings))
    try:
        if lp.matrix.nnz > _BRIEF_ENTRIES:
            return interruptibly(partial(_by_either, lp, settings))
        return _by_either(lp, settings)
    except Unsolved:
        if settings.interior or (settings.brief and lp.matrix.nnz > _BRIEF_ENTRIES):
            raise
    return solve_lp(lp, replace(settings, interior=True))


def _by_either(lp: LinearProgram, settings: Settings) -> Vertex:
    if settings.backend in ("auto", "cvxpy") or (settings.presolve and settings.backend != "scipy"):
        try:
            return backends.by_cvxpy(lp, settings)
        except Exception as error:  # A broken cvxpy or HiGHS can raise anything.
            if settings.backend == "cvxpy":
                raise Unsolved(f"cvxpy failed: {error}") from error
    return backends.by_scipy(lp, settings)
