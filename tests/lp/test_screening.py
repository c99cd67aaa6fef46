"""Screening spares passes over the rows, and never the proof."""

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.api import Solver
from lpdecide.core.argmin import Argmin, Level, regrets
from lpdecide.core.block import Block
from lpdecide.core.passes import Stream
from lpdecide.lp import smoothing
from lpdecide.lp.outcome import NoRule
from lpdecide.lp.screened import Screened
from lpdecide.model.goal import Goal, read_goal
from lpdecide.model.sources import Scores
from lpdecide.solvers.exact import AllRules, rows_of
from tests.benchmarks.measure import scores
from tests.lp.problems import confident_scores


def screened(block, table, width):
    rows = Stream(len(block), block.mass(1), lambda function: function(block), lambda: block)
    return Screened.of(rows, (Level(table),), width)


@pytest.mark.parametrize("shift", [0, 0.2])
def test_screening_is_called_safe_only_if_every_settled_row_keeps_its_action(shift):
    random, verdicts = np.random.default_rng(0), []
    block = Block(random.dirichlet([0.2] * 3, 5_000) - shift, np.ones(5_000))
    for _ in range(60):
        old = regrets(random.random((1, 3, 4)))
        new = 7 * old * np.exp(random.normal(0, random.uniform(0, 0.1), old.shape))
        found, rule = screened(block, old, 0.1), Argmin((Level(new),))
        every, close = (rows.tally(rule.shares(rows), 1) for rows in (block, found.close))
        verdicts.append((found.is_safe(rule, new), np.allclose(every, found.settled + close)))
    assert set(verdicts) == {(True, True), (False, True), (False, False)}


def test_screening_is_not_safe_for_a_certificate_whose_costs_moved():
    block = Block(scores(100, 3), np.ones(100))
    table = 1 - np.eye(3)[None]
    found, rule = screened(block, table, 0.1), Argmin((Level(table),))
    assert found.is_safe(rule, table * [1, 1, 1.05])
    assert not found.is_safe(rule, table * [1, 1, 1.15])
    assert not found.is_safe(rule, regrets(table + np.array([0, 0, 1.01])))


def test_safe_screening_spares_a_pass_and_reports_what_the_rule_does(monkeypatch):
    p, made, over_blocks = scores(200_000, 3), [], Scores.over_blocks
    monkeypatch.setattr(Scores, "over_blocks", lambda *given: made.append(1) or over_blocks(*given))
    solution = lpd.solve(lpd.Problem.from_scores(p), "maximin")
    assert (solution.status, len(made)) == ("optimal", 1)
    recalls = (p * solution.rule.probabilities(p)).sum(axis=0) / p.sum(axis=0)
    assert recalls == pytest.approx(solution.value, abs=1e-11)


def test_after_a_screen_that_was_far_too_narrow_one_wider_screen_does(monkeypatch):
    problem, duals = lpd.Problem.from_scores(scores(200_000, 3)), smoothing.Smoothing.duals
    right = lpd.solve(problem, limits="miss(0) <= 5%")

    def off_on_the_sample(self, start, last_pairs=None):
        found = duals(self, start, last_pairs)
        return found * [1, 1.4] if last_pairs else found

    monkeypatch.setattr(smoothing.Smoothing, "duals", off_on_the_sample)
    found = lpd.solve(problem, limits="miss(0) <= 5%")
    assert found.value == pytest.approx(right.value, abs=1e-12)
    assert found.path[2:] == ("screening", "smoothing")


@pytest.mark.parametrize(("above", "is_screened"), [(0.02, False), (1e-6, True)])
def test_a_wide_clash_is_proved_by_the_duals_of_the_sample(above, is_screened, monkeypatch):
    problem = lpd.Problem.from_scores(scores(100_000, 3))
    floor = lpd.solve(problem, "maximin").value + above
    goal = Goal(limits=tuple(lpd.recall(c) >= floor for c in range(3)))
    screens, screen = [], Screened.of
    monkeypatch.setattr(Screened, "of", lambda *given: screens.append(1) or screen(*given))
    with pytest.raises(NoRule):
        AllRules(problem, rows_of(problem)).fit(goal)
    assert bool(screens) == is_screened


def test_maximin_with_a_rare_class_needs_one_screening():
    p = np.random.default_rng(0).dirichlet([1, 1, 0.001], 200_000)
    solution = lpd.solve(lpd.Problem.from_scores(p), "maximin")
    assert (solution.status, solution.path) == ("optimal", ("screening", "refinement"))


def test_duals_from_the_last_solve_let_fewer_rows_be_screened():
    solver = Solver(lpd.Problem.from_scores(confident_scores(20_000, 3)))
    goals = [read_goal(Goal(), (), limits=lpd.miss(0) <= cap) for cap in (0.1, 0.101)]
    assert [solver.solve(goal).path[0] for goal in goals] == ["all rows", "screening"]
