"""Cuts stay exact on densities whose floats are far apart."""

import pytest
from scipy import stats

import lpdecide as lpd


@pytest.mark.parametrize("cap", [0.01, 0.3])
def test_far_from_zero_slivers_are_merged_and_cuts_nudged_to_leave_one_boundary(cap):
    problem = lpd.Problem.from_densities({"a": stats.norm(1e8), "b": stats.norm(1e8 + 1)})
    solution = lpd.solve(problem, "maximize recall(b)", lpd.miss("a") <= cap)
    assert solution.boundaries == pytest.approx([1e8 + stats.norm.isf(cap)], abs=1e-6)
