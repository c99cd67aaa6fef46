"""HiGHS through cvxpy or through scipy. Neither one's word is taken: see `certificate`."""

from __future__ import annotations

import math
import threading
import warnings
from copy import copy
from dataclasses import dataclass
from functools import cache
from time import monotonic
from typing import Any

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.lp.outcome import Unsolved
from lpdecide.util.arrays import Array

# cvxpy numbers its expressions from one counter that has no lock of its own.
_CVXPY = threading.Lock()
# HiGHS's presolve has crashed the process on integer programs with larger entries than this.
_STEEP_ENTRY = 1e7
_BRIEF_NODES = 200


@dataclass(frozen=True)
class Settings:
    """How one attempt at a program is made.

    Attributes
    ----------
    backend : {"auto", "cvxpy", "scipy", "enumerate"}
    presolve, interior : bool
        Whether HiGHS presolves, and whether it uses the interior-point method.
    shrink : float
        How small the optimum is taken to be, beside the largest loss. It scales the objective.
    polish : bool
        Whether later objectives choose among the optimal rules. If not, any optimal rule will do.
    compact : bool
        Whether one action of each row is substituted out. That is quicker, but less exact under
        tiny caps.
    time_limit : float
        The seconds allowed to an integer program, or to a program with very many constraints.
    whole_rows : bool
        Whether to look for an optimal rule that never draws, on a small table.
    brief : bool
        Whether a program is given up after few iterations or nodes, as the caller has another way.
    smooth : bool
        Whether smoothing may be tried. It is turned off once it has failed.
    near : bool
        Whether the starting duals are so good that smoothing can begin at its last stage.
    kinks : bool
        Whether to look for a kink at the optimum, which matters only to the limits' prices.
    deadline : float
        A time on the monotonic clock.
    """

    backend: str = "auto"
    presolve: bool = False
    shrink: float = 1.0
    interior: bool = False
    polish: bool = True
    compact: bool = False
    time_limit: float = 60.0
    whole_rows: bool = True
    brief: bool = False
    smooth: bool = True
    near: bool = False
    kinks: bool = True
    deadline: float = math.inf

    @property
    def seconds_left(self) -> float:
        return self.deadline - monotonic()


@dataclass(frozen=True, eq=False)
class LinearProgram:
    """Minimise ``cost @ x`` with ``matrix @ x <= bound``, or == in the last ``equalities`` rows.

    The first ``integers`` variables are integers.
    """

    cost: Array
    matrix: sparse.csc_array
    bound: Array
    equalities: int
    low: Array
    high: Array
    integers: int = 0

    @property
    def is_steep(self) -> bool:
        return bool(np.abs(self.matrix.data).max(initial=0) > _STEEP_ENTRY)


@dataclass(frozen=True, eq=False)
class Vertex:
    """``x`` is None if the back end calls the program infeasible. ``duals`` are at least 0."""

    backend: str
    x: Array | None = None
    duals: Array | None = None


def _options(lp: LinearProgram, settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "primal_feasibility_tolerance": tol.HIGHS_FEASIBLE,
        "dual_feasibility_tolerance": tol.HIGHS_FEASIBLE,
        "small_matrix_value": tol.HIGHS_SMALLEST,
    }
    if settings.deadline < math.inf:
        options["time_limit"] = max(settings.seconds_left, 0.001)
    if lp.integers:
        options |= {"time_limit": settings.time_limit, "mip_rel_gap": tol.HIGHS_FEASIBLE}
        options["mip_abs_gap"] = options["mip_feasibility_tolerance"] = tol.HIGHS_INTEGRAL
    if lp.integers and settings.brief:
        options["mip_max_nodes"] = _BRIEF_NODES
    return options


def _steps(lp: LinearProgram, settings: Settings) -> int:
    """Far more iterations than either method needs. On hostile numbers they can run for ever."""
    if settings.brief:
        return 1_000 + 3 * lp.matrix.shape[0]
    return 1_000 if settings.interior else 10_000 + 100 * sum(lp.matrix.shape)


@cache
def _cvxpy_chain() -> tuple[Any, dict[str, Any], Any]:
    """cvxpy's standard form of some LP, and the chain that solves such data."""
    import cvxpy

    x = cvxpy.Variable(1, bounds=[0, 1])
    problem = cvxpy.Problem(cvxpy.Minimize(x), [x <= 1])
    # Without this option, cvxpy 1.8 gives the form of a quadratic program.
    data, chain, _ = problem.get_problem_data(cvxpy.HIGHS, solver_opts={"use_quad_obj": False})
    return problem, data, chain


def by_cvxpy(lp: LinearProgram, settings: Settings) -> Vertex:
    """The LP is in standard form already, and to derive that again would take most of the time."""
    options = _options(lp, settings)
    presolve = not lp.is_steep if lp.integers else settings.presolve
    options["presolve"] = "on" if presolve else "off"
    if not lp.integers:
        options["ipm_iteration_limit"] = options["simplex_iteration_limit"] = _steps(lp, settings)
        options["solver"] = "ipm" if settings.interior else "simplex"
    with _CVXPY:
        problem, template, chain = _cvxpy_chain()
    capped, cones = len(lp.bound) - lp.equalities, copy(template["dims"])
    cones.zero, cones.nonneg = lp.equalities, capped
    order = np.roll(np.arange(len(lp.bound)), lp.equalities)  # cvxpy has the equalities first.
    data = template | {
        "c": lp.cost,
        "A": lp.matrix[order] if lp.equalities else lp.matrix,
        "b": lp.bound[order],
        "dims": cones,
        "lower_bounds": np.array(lp.low, float),
        "upper_bounds": np.array(lp.high, float),
        "int_vars_idx": list(range(lp.integers)),
    }
    found = chain.solve_via_data(problem, data, solver_opts={"highs_options": options})
    status = chain.solver.STATUS_MAP.get(found["model_status"], "unknown")
    if "infeasible" in status:
        return Vertex("cvxpy")
    if status != "optimal" and not (lp.integers and status == "user_limit"):
        raise Unsolved(f"its status was {status}")
    x, duals = found["solution"].col_value, found["solution"].row_dual[lp.equalities :]
    return Vertex("cvxpy", np.array(x), np.zeros(capped) if lp.integers else -np.array(duals))


def by_scipy(lp: LinearProgram, settings: Settings) -> Vertex:
    from scipy.optimize import linprog

    # scipy hands the options that it does not know on to HiGHS, and says so.
    warnings.filterwarnings("ignore", "Unrecognized options detected.*small_matrix_value")
    capped = len(lp.bound) - lp.equalities
    # The presolve of the HiGHS that scipy bundles has corrupted memory on hostile numbers.
    simplex = {"presolve": False, "maxiter": _steps(lp, settings)}
    result = linprog(
        lp.cost,
        lp.matrix[:capped],
        lp.bound[:capped],
        lp.matrix[capped:],
        lp.bound[capped:],
        np.column_stack([lp.low, lp.high]),
        method="highs" if lp.integers else "highs-ipm" if settings.interior else "highs-ds",
        options=_options(lp, settings)
        | ({"presolve": not lp.is_steep} if lp.integers else simplex),
        integrality=np.arange(len(lp.cost)) < lp.integers if lp.integers else None,
    )
    if result.status == 2:
        return Vertex("scipy")
    if result.x is None or (result.status != 0 and not lp.integers):
        raise Unsolved(f"scipy failed: {result.message}")
    return Vertex("scipy", result.x, np.zeros(capped) if lp.integers else -result.ineqlin.marginals)


def minimiser(
    cost: Array,
    capped: tuple[Array, Array] | None = None,
    equal: tuple[Array, Array] | None = None,
    low: Array | float = 0.0,
    high: Array | float = math.inf,
) -> Array | None:
    """The x of least ``cost @ x`` in a small dense LP, or None if none is found. It is unchecked.

    ``capped`` is (A, b) for A x <= b, and ``equal`` the same for A x == b. scipy solves it, since
    cvxpy would take longer to set it up.
    """
    nothing = np.empty((0, len(cost))), np.empty(0)
    matrices, bounds = zip(capped or nothing, equal or nothing, strict=True)
    lows, highs = np.broadcast_to(low, len(cost)), np.broadcast_to(high, len(cost))
    matrix = sparse.csc_array(np.vstack(matrices))
    lp = LinearProgram(cost, matrix, np.concatenate(bounds), len(bounds[1]), lows, highs)
    try:
        return by_scipy(lp, Settings("scipy")).x
    except Unsolved:
        return None
