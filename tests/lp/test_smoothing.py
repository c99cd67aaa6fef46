"""Smoothing finds duals from which one small LP is exact, or soon gives up."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import lpdecide as lpd
from lpdecide.lp import backends, smoothing
from tests.benchmarks.measure import scores


def test_capacities_take_one_small_lp_and_equal_the_assignment_problem(monkeypatch):
    sizes, solve = [], backends.by_cvxpy
    monkeypatch.setattr(
        backends, "by_cvxpy", lambda lp, how: sizes.append(len(lp.cost)) or solve(lp, how)
    )
    p = np.random.default_rng(0).dirichlet(np.linspace(0.4, 1.6, 60), 6_000)[:1_200]
    solution = lpd.solve(lpd.Problem.from_scores(p), limits=[lpd.share("*") <= 22 / 1_200])
    places = np.repeat(p, 22, axis=1)
    assert solution.value == pytest.approx(
        places[linear_sum_assignment(places, maximize=True)].mean()
    )
    assert (solution.status, solution.method) == ("optimal", "smoothing")
    assert sizes[0] < 2_000


def test_pairs_that_poor_duals_left_out_are_brought_in(monkeypatch):
    problem = lpd.Problem.from_scores(np.random.default_rng(0).dirichlet([1, 2, 3], 9_000))
    right, duals = lpd.solve(problem, "maximin"), smoothing.Smoothing.duals
    monkeypatch.setattr(
        smoothing.Smoothing, "duals", lambda *given: duals(*given) * [1.06, 0.96, 0.98]
    )
    found = lpd.solve(problem, "maximin")
    assert (found.path, found.value) == (("all rows", "smoothing"), pytest.approx(right.value))


@pytest.mark.parametrize("seed", [12, 20])
def test_rows_whose_many_other_actions_all_tie_are_still_smoothed(seed, monkeypatch):
    p = np.random.default_rng(seed).dirichlet(np.linspace(0.2, 1, 10), 20_000)
    asked = (
        lpd.Problem.from_scores(p),
        "maximize recall(0)",
        [lpd.recall(c) >= 0.1 for c in range(1, 6)],
    )
    solution = lpd.solve(*asked)
    monkeypatch.setattr(smoothing, "applies", lambda program: False)
    assert solution.value == pytest.approx(lpd.solve(*asked).value, abs=1e-10)


def test_duals_that_swing_on_few_pairs_settle_on_more(monkeypatch):
    monkeypatch.setattr(smoothing, "_LEAST_DUALS", 20)  # These duals swing on 2,000 pairs.
    solution = lpd.solve(lpd.Problem.from_scores(scores(20_000, 20, 5)), "maximin")
    assert solution.path == ("all rows", "smoothing")


def test_duals_that_go_round_a_cycle_are_soon_left_to_refinement(monkeypatch):
    """On this signed quantity, every cooling is undone by the stages after it."""
    stages, stage = [], smoothing.Smoothing._stage
    monkeypatch.setattr(
        smoothing.Smoothing, "_stage", lambda *given: stages.append(given[0]) or stage(*given)
    )
    random = np.random.default_rng(0)
    frame = {f"p_{at}": p for at, p in enumerate(random.dirichlet([1] * 4, 20_000).T)}
    frame["margin"] = random.normal(size=20_000) * random.lognormal(0, 1, 20_000)
    problem = lpd.Problem.from_scores(frame, range(4), quantities={"profit": {1: "margin"}})
    solution = lpd.solve(problem, "maximize mean(profit)", "recall(*) >= 30%")
    assert (solution.status, solution.path) == ("optimal", ("all rows", "refinement"))
    # Choosing among the optimal rules is a second run, with stages of its own.
    assert stages.count(stages[0]) <= 6
