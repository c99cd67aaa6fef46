"""Optima that are hard to prove, though their numbers are ordinary: ratios, and values of 0."""

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.lp import backends


def calls(rows):
    random = np.random.default_rng(rows)
    columns = {"g": random.choice([*"abc"], rows, p=[0.5, 0.3, 0.2])}
    columns["lift"] = random.normal(1, 2, rows)
    return lpd.Problem.from_values(columns, gain={"none": 0, "call": "lift"})


@pytest.mark.parametrize("rows", [1_500, 60_000])
@pytest.mark.parametrize(
    ("limits", "best"),
    [
        (["share(call) <= 20%"], 1),
        (["share(call | g=a) <= 10%", "share(call | g=b) >= 40%"], 0.25),
    ],
)
def test_the_best_ratio_on_many_rows(rows, limits, best):
    solution = lpd.solve(calls(rows), "maximize ratio(share(call), by=g)", limits)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(best, rel=1e-9))


def test_a_ratio_is_not_optimal_on_the_solvers_word(monkeypatch):
    """This back end ignores the costs, so no step of the search improves on the one before."""
    honest = backends.by_scipy

    def idle(lp, settings):
        cost = np.where(np.isinf(lp.low), 0, lp.cost)
        return honest(type(lp)(**{**vars(lp), "cost": cost}), settings)

    monkeypatch.setattr(backends, "by_scipy", idle)
    limits = ["share(call | g=a) <= 10%", "share(call | g=b) >= 40%"]
    with pytest.raises(lpd.SolverError, match="could not be certified"):
        lpd.solve(calls(30), "maximize ratio(share(call), by=g)", limits, backend="scipy")


@pytest.mark.parametrize("seed", range(12))
def test_no_regret_where_one_action_is_best_for_every_class(seed):
    random = np.random.default_rng(seed)
    count = [1, 5, 2_000][seed % 3]
    rows = {"x": random.uniform(0, 3, count), "y": random.uniform(-(seed % 2), 3, count)}
    rows["p_a"] = random.uniform(0.1, 0.9, count)
    gain = {
        "a": {"a": 0, "b": 0, "review": "1 + 0.5 * x + 0.1 * x * y"},
        "b": {"a": "-1 - x", "b": -1, "review": 6},
    }
    ranges = {"a": (0.1, 0.8), "b": (0.2, 0.8)} if seed % 4 < 2 else None
    problem = lpd.Problem.from_scores(rows, ["a", "b"], gain=gain)
    solution = lpd.solve(problem, "minimax regret", prior_range=ranges)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(0, abs=1e-13))


@pytest.mark.parametrize("seed", range(12))
def test_a_maximin_gain_of_0_by_doing_nothing(seed):
    """The first class can gain no more than 0, and the last action gives every class that."""
    likelihood = np.random.default_rng(seed).dirichlet(np.ones(2), 3)
    gain = [[-3, -2, 0], [3, 1, 0], [0, -3, 0]]
    problem = lpd.Problem.from_likelihood(dict(zip("abc", likelihood, strict=True)), gain=gain)
    solution = lpd.solve(problem, "maximin")
    assert (solution.status, solution.value) == ("optimal", pytest.approx(0, abs=1e-14))
