"""Summing the rows that lead widely changes neither a tally nor a nearby dual bound."""

import numpy as np
import pytest

from lpdecide.core.argmin import spans
from lpdecide.core.block import Block
from lpdecide.lp.leads import Leads


def least(block, table):
    return block.costs(table).min(axis=0) @ block.weight


@pytest.mark.parametrize("strata", [1, 3])
@pytest.mark.parametrize("shift", [0, 0.2])
def test_the_reduced_rows_have_the_same_least_cost_within_the_spans_and_not_beyond(strata, shift):
    random = np.random.default_rng(0)
    stratum = random.integers(strata, size=4_000) if strata > 1 else None
    block = Block(random.dirichlet([0.3] * 4, 4_000) - shift, random.random(4_000), stratum)
    lost = []
    for _ in range(20):
        table, step = random.random((2, strata, 4, 3)) * [[[[1]]], [[[0.05]]]]
        reduced = Leads.of(block, table).reduced_rows(spans(step))
        assert len(reduced) < len(block) / 2
        assert reduced.mass(strata) == pytest.approx(block.mass(strata), rel=1e-11)
        for near in (table, table + step, table - step):
            assert least(reduced, near) == pytest.approx(least(block, near), abs=1e-10)
        far = table + 40 * step
        lost.append(least(reduced, far) - least(block, far))
    assert np.median(lost) > 1
