"""Random mixes of budgets, segments, parity and weights, against the plain LP."""

import numpy as np
import pytest

import lpdecide as lpd
from tests.solvers.mixes import figures, job_of, optimum, random_limits


def check(seed, rows, copies, folder, backend="auto"):
    random, values = np.random.default_rng(seed), seed % 3 == 0
    job = job_of(rows, random, values)
    limits = random_limits(job, random)
    columns = {name: np.repeat(column, copies) for name, column in job.columns.items()}
    make = lpd.Problem.from_values if values else lpd.Problem.from_scores
    solution = lpd.solve(
        make(columns, **job.stakes), limits=[x[0] for x in limits], backend=backend
    )
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(optimum(job, limits), rel=1e-7, abs=1e-8)
    solution.rule.save(folder / "rule.json")
    rule = lpd.load_rule(folder / "rule.json").probabilities(job.columns)
    again = [x for _, form, groups, _, _ in limits for x in figures(form, groups, rule)]
    reported = [np.nan if result.value is None else result.value for result in solution.limits]
    assert reported == pytest.approx(again, rel=1e-8, abs=1e-9, nan_ok=True)
    for result, value in zip(solution.limits, again, strict=True):
        assert result.met
        assert not result.limit.slack(value) < -1e-8 * max(1, abs(result.limit.bound))
    return solution


@pytest.mark.parametrize("seed", range(90))
def test_few_rows(seed, tmp_path):
    check(seed, 24 if seed % 2 else 600, 1, tmp_path, "scipy" if seed % 4 < 2 else "cvxpy")


@pytest.mark.parametrize("seed", range(100, 124))
def test_many_rows(seed, tmp_path):
    """Each of 1,200 rows comes 60 times, so that the plain LP stays small."""
    assert "screening" in check(seed, 1_200, 60, tmp_path).path
