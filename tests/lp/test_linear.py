"""The checks and repairs of a solve. Each test fails if the one that it names is switched off."""

from dataclasses import replace

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.lp import backends, linear
from tests.lp.problems import ALARM, confident_scores


def distort(monkeypatch, change):
    """Let ``change(lp, settings, solve)`` stand between the solver and scipy."""
    honest = backends.by_scipy
    monkeypatch.setattr(backends, "by_scipy", lambda lp, settings: change(lp, settings, honest))


def test_specks_of_probability_are_cleaned(monkeypatch):
    def speckled(lp, settings, solve):
        found = solve(lp, settings)
        return replace(found, x=found.x + 1e-13)

    distort(monkeypatch, speckled)
    assert np.count_nonzero(lpd.solve(ALARM, "maximin", backend="scipy").rule.matrix) == 4


def test_a_tie_is_widened_to_hold_the_rounding_in_the_duals(monkeypatch):
    def rounded(lp, settings, solve):
        found = solve(lp, settings)
        return replace(found, duals=found.duals * (1 + 3e-9))

    distort(monkeypatch, rounded)
    problem = lpd.Problem.from_scores(confident_scores(50, 2))
    solution = lpd.solve(problem, limits="share(0) <= 5%", backend="scipy")
    assert (solution.limits[0].value, "retry" in solution.path) == (pytest.approx(0.05), False)


def test_infeasible_needs_a_farkas_certificate(monkeypatch):
    def tightened(lp, settings, solve):
        return solve(replace(lp, bound=lp.bound - 2e3) if settings.compact else lp, settings)

    distort(monkeypatch, tightened)
    solution = lpd.solve(ALARM, limits="miss(alarm) <= 5%", backend="scipy")
    assert (solution.limits[0].value, "retry" in solution.path) == (pytest.approx(0.05), True)


def test_caps_of_zero_that_leave_no_action_are_refuted_without_an_lp(monkeypatch):
    distort(monkeypatch, lambda *_: backends.Vertex("scipy"))
    with pytest.raises(lpd.InfeasibleError):
        lpd.solve(ALARM, limits=["miss(alarm) <= 0", "miss(calm) <= 0"], backend="scipy")


def test_a_perfect_rule_is_proved_whatever_the_duals(monkeypatch):
    def overpriced(lp, settings, solve):
        found = solve(lp, settings)
        return replace(found, duals=found.duals + 1)

    distort(monkeypatch, overpriced)
    problem = lpd.Problem.from_joint({"a": [0.4, 0], "b": [0, 0.6]})
    assert lpd.solve(problem, limits="share(a) <= 50%", backend="scipy").gap == 0


def test_a_program_of_very_many_constraints_is_held_to_the_time_limit(monkeypatch):
    problem = lpd.Problem.from_scores(np.random.default_rng(0).dirichlet([1, 2, 3], 50))
    assert lpd.solve(problem, "maximin", time_limit=1e-9).status == "optimal"
    monkeypatch.setattr(linear, "MOST_UNTIMED", 2)
    with pytest.raises(lpd.SolverError, match="raise time_limit"):
        lpd.solve(problem, "maximin", time_limit=1e-9)
