"""Intervals, against closed forms and against sources whose values are known."""

import numpy as np
import pytest
from scipy import stats

import lpdecide as lpd
from lpdecide.learning import promise
from lpdecide.lp.outcome import NoRule
from tests.data import labelled, sample_problem, source_problem

SCORES, LABELS = labelled(400, 2, 0)
RULE = lpd.solve(lpd.Problem.from_scores(SCORES)).rule


def interval(objective="maximize recall(1)", **columns):
    problem = lpd.Problem.from_scores(SCORES, labels=LABELS, **columns)
    return lpd.evaluate(RULE, problem, objective).interval


def test_a_weighted_row_is_one_observation_and_a_counted_row_many():
    hits = RULE.decide(SCORES)[LABELS == 1]
    for columns, times in (({"weights": np.full(400, 9)}, 1), ({"counts": np.full(400, 9)}, 9)):
        exact = stats.binomtest(times * hits.sum(), times * len(hits)).proportion_ci()
        assert interval(**columns) == pytest.approx(exact)


@pytest.mark.parametrize(
    "objective",
    [
        "bayes",
        "maximize f1(1)",
        "maximize macro_f1",
        "maximize count(1 | region=west)",
        "maximize balanced_accuracy",
    ],
)
def test_an_interval_is_as_wide_as_the_estimates_vary(objective):
    values, widths = [], []
    for seed in range(150):
        weights = np.random.default_rng([seed, 1]).integers(1, 6, 3_000)
        problem = sample_problem(3_000, 2, seed, weights=weights, volume=100)
        result = lpd.evaluate(RULE, problem, objective)
        values.append(result.value)
        widths.append(np.ptp(result.interval))
    assert 0.88 < np.mean(widths) / (2 * 1.96 * np.std(values)) < 1.35


def test_heavy_tailed_amounts_are_covered():
    loss = {0: {0: 0, 1: "amount"}, 1: {0: "amount", 1: 0}}
    truth = np.exp(2) * (1 - lpd.evaluate(RULE, source_problem(2)).value)
    ends = [
        lpd.evaluate(RULE, sample_problem(500, 2, seed, loss=loss)).interval for seed in range(200)
    ]
    assert np.mean([low < truth < high for low, high in ends]) > 0.94


def test_among_many_limits_one_that_is_out_by_chance_is_not_broken():
    problem = lpd.Problem.from_scores(SCORES, labels=LABELS)
    limit = lpd.recall(1) >= interval()[1] + 0.005
    assert lpd.evaluate(RULE, problem, limits=limit).limits[0].broken
    assert not lpd.evaluate(RULE, problem, limits=[limit, *["error <= 1"] * 25]).limits[0].broken


def test_a_fold_without_a_rule_is_reported(monkeypatch):
    solution = lpd.solve(lpd.Problem.from_scores(SCORES, labels=LABELS), limits="miss(1) <= 9%")
    assert solution.one_point_looser
    learner, failures = promise.Learner, iter([True, False, True, False, False])

    def unlucky(problem):
        if next(failures):
            raise NoRule
        return learner(problem)

    monkeypatch.setattr(promise, "Learner", unlucky)
    assert "Without 2 of the 5 folds no rule was found" in str(solution)
    assert sum(sum(row.values()) for row in solution.held_out.confusion.values()) == pytest.approx(
        1
    )


def test_a_guarantee_is_described_by_the_rows_that_tested_it():
    limits = ["miss(1) <= 10%", "accuracy >= 60%"]
    solution = lpd.solve(sample_problem(3_000, 2, 0), limits=limits, confidence=0.95)
    assert 1_900 < solution.held_out.problem.source.rows < 2_100
    assert "counted on the rows that tested the rule" in str(solution)
