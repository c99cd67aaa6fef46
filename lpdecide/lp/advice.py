"""What to tell the user when no attempt passes the check."""

from __future__ import annotations

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core import passes
from lpdecide.core.block import Block
from lpdecide.lp.program import Program
from lpdecide.util.arrays import Array


def advice(program: Program, rows: passes.Rows) -> str:
    """Extreme numbers are blamed only where they occur."""
    if (span := _span(program, rows)) < tol.EXTREME_SPAN:
        return "try another backend, or move a bound slightly"
    return (
        f"the numbers span {np.log10(span):.0f} orders of magnitude, so round the tiniest to 0 "
        "and turn huge penalties into limits"
    )


def _span(program: Program, rows: passes.Rows) -> float:
    """The widest ratio among the features, among the losses, or of a limit's use to its bound."""
    (features,) = passes.total(rows, _feature_ends)
    ends = [_ends(np.array(features)), _ends(program.objective.matrix.data)]
    for term in program.limits:
        if term.size:
            ends.append((term.size, np.abs(term.matrix.data).max(initial=0) * program.unit))
    return max(float(largest) / max(float(least), tol.TINY) for least, largest in ends)


def _feature_ends(block: Block) -> tuple[list[float]]:
    return ([end for end in _ends(block.x) if np.isfinite(end)],)


def _ends(numbers: Array) -> tuple[float, float]:
    """The smallest size but 0, and the largest."""
    sizes = np.abs(numbers[numbers != 0])
    return sizes.min(initial=np.inf), sizes.max(initial=0)
