"""The search against a list of every tree."""

import numpy as np
import pytest

import lpdecide as lpd
from tests.trees.enumeration import CLASSES, Small


def counted(small, solution):
    """The tree's value from its decisions alone."""
    actions = [CLASSES.index(action) for action in solution.rule.decide(small.frame)]
    return small.values(np.array([actions]))[0]


@pytest.mark.parametrize(
    ("depth", "limits", "problems"),
    [(1, 0, 20), (1, 1, 20), (1, 2, 20), (2, 0, 60), (2, 1, 80), (2, 2, 80), (3, 0, 30)],
)
def test_it_is_the_best_of_all_trees(depth, limits, problems):
    for seed in range(problems):
        small = Small(seed, limits, depth)
        if np.isinf(best := small.best()):
            with pytest.raises(lpd.InfeasibleError):
                small.solve()
            continue
        solution = small.solve()
        assert solution.status == "optimal", seed
        assert (solution.value, counted(small, solution)) == pytest.approx((best, best)), seed


@pytest.mark.parametrize("limits", [1, 2])
def test_at_depth_3_the_proved_gap_holds_the_best_tree(limits):
    reached = []
    for seed in range(25):
        small = Small(seed, limits, 3)
        if np.isfinite(best := small.best()):
            solution = small.solve()
            assert counted(small, solution) == pytest.approx(solution.value), seed
            assert solution.value - solution.gap - 1e-9 <= best <= solution.value + 1e-9, seed
            reached.append(solution.value < best + 1e-9)
    assert np.mean(reached) >= 0.7
