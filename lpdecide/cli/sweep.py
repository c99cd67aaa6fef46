"""``lpdecide sweep``."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from lpdecide.cli.output import check_target, complain, say, say_json

PICTURES = (".png", ".svg", ".pdf")


def sweep(
    case: Path,
    /,
    *,
    limit: str,
    steps: int | None = None,
    json: bool = False,
    plot: Path | None = None,
    backend: Literal["auto", "cvxpy", "scipy", "enumerate"] = "auto",
) -> int:
    """Trace the objective as one limit moves.

    Parameters
    ----------
    case
        A case file.
    limit
        The limit and its range, such as "share(review) <= 0..30%".
    steps
        The number of bounds to solve at, both ends included. By default 21.
    json
        Print a line of JSON for each step.
    plot
        Draw the curve in this .png, .svg or .pdf file.
    backend
        What solves the linear programs.
    """
    from lpdecide.files.case import load_case
    from lpdecide.sweeps.tracing import DEFAULT_STEPS
    from lpdecide.sweeps.tracing import sweep as traced

    check_target("--plot", plot, PICTURES, [case])
    count = DEFAULT_STEPS if steps is None else steps
    result = traced(load_case(case), limit, count, backend=backend)
    try:
        if json:
            for step in result.steps:
                say_json(step.to_dict())
        else:
            say(*result.lines())
    finally:  # A reader who closes the pipe still gets the picture.
        if plot:
            from lpdecide.plot import frontier, save

            save(frontier, result, plot)
            complain(f"wrote the plot to {plot}")
    statuses = {step.status for step in result.steps}
    return int("error" in statuses or statuses == {"infeasible"})
