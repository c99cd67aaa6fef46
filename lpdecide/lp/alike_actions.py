"""Actions that neither the objective nor a limit tells apart, of which a search needs only one."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy import sparse

from lpdecide.core.block import Block
from lpdecide.lp.program import Program
from lpdecide.util.arrays import Array


def one_of_each(program: Program, block: Block, allowed: Array) -> Array:
    """``allowed`` (actions, rows), but of such actions only the one later objectives prefer."""
    firsts = _first_alike(program)
    levels, kept = [program.level_of(term) for term in program.afterwards], allowed.copy()
    for first in np.unique(firsts[firsts != np.arange(len(allowed))]):
        is_alike = (firsts == first).T[:, block.strata]
        best = allowed & is_alike
        for level in levels:
            best &= level.narrow(block, best)
        kept &= ~is_alike | (best & (best.cumsum(axis=0) == 1))
    return kept


def _first_alike(program: Program) -> Array:
    """For each stratum and action, the first action with the same entries in every constraint."""
    strata, size, actions = program.shape
    entries = program.matrix.tocoo()
    stratum, feature, action = np.unravel_index(entries.col, program.shape)
    places = stratum * actions + action, entries.row.astype(np.intp) * size + feature
    shape = strata * actions, entries.shape[0] * size
    by_action = sparse.csr_array((entries.data, places), shape=shape)
    by_action.eliminate_zeros()
    seen: dict[tuple[int, bytes, bytes], int] = {}
    firsts = []
    for at, (start, end) in enumerate(pairwise(by_action.indptr)):
        own = by_action.indices[start:end].tobytes(), by_action.data[start:end].tobytes()
        firsts.append(seen.setdefault((at // actions, *own), at % actions))
    return np.reshape(firsts, (strata, actions))
