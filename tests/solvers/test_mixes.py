"""Random mixes of the whole limit language, prices included, against the plain LP."""

import numpy as np
import pytest

import lpdecide as lpd
from tests.solvers.differential import verdict
from tests.solvers.mixes import SOURCES, mix_of

ROWS = SOURCES[1:]
# Ratios that reach 1, prices at kinks, a gap that peaks narrowly, macro_f1 under a precision, and
# a maximin value of 0.
ONCE_WRONG = (173, 216, 239, 279, 341, 952, 10_475, 11_996, 12_153, 20_142, 32_916)


def check(mix, folder, step=None, backend="auto"):
    """A rule for rows must also decide alike once it is saved, and come by way of that step."""

    def inspect(solution):
        assert step is None or step in solution.path or solution.backend == "argmax"
        if mix.job.source != "table":
            solution.rule.save(folder / "rule.json")
            rules = solution.rule, lpd.load_rule(folder / "rule.json")
            assert np.array_equal(*(rule.probabilities(mix.job.columns) for rule in rules))

    assert verdict(mix, inspect, backend=backend) == "right"


@pytest.mark.parametrize("seed", [*range(120), *ONCE_WRONG])
def test_few_rows(seed, tmp_path):
    check(mix_of(seed, 12), tmp_path, backend="scipy" if seed % 4 else "cvxpy")


@pytest.mark.parametrize("seed", [*range(20), 20_145])
def test_more_rows_than_one_lp_takes(seed, tmp_path):
    check(mix_of(seed, 900, sources=ROWS, convex=True), tmp_path)


@pytest.mark.parametrize("seed", range(100, 112))
def test_many_rows(seed, tmp_path):
    check(mix_of(seed, 900, 70, ROWS, convex=True), tmp_path, "screening")
