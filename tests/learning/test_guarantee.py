"""``confidence``, against sources whose true rates are known."""

import re

import numpy as np
import pytest
from scipy.stats import binom

import lpdecide as lpd
from lpdecide.learning.guarantees.bounds import Drawn, LimitBounds
from lpdecide.learning.guarantees.ranks import RateLaws
from lpdecide.learning.guarantees.setting import walk
from lpdecide.model.binding import bind
from tests.data import labelled, population, sample_problem, source_problem
from tests.learning.simulations import TWO_MISSES, failures, gap_failures


@pytest.mark.parametrize("classes", [2, 3])
def test_one_limit_fails_no_more_often_than_promised(classes):
    broken, slack = failures(25, 600, classes, "miss(1) <= 10%", 0.9)
    assert broken <= binom.ppf(0.99, 25, 0.1)
    assert 0.015 < slack < 0.045


def test_two_limits_hold_together():
    broken, slack = failures(8, 3000, 2, TWO_MISSES, 0.9, actions=[0, 1, "review"])
    assert broken <= binom.ppf(0.99, 8, 0.1)
    assert 0.005 < slack < 0.04


def test_the_error_among_accepted_is_guaranteed_with_many_classes():
    scores, labels = labelled(6000, 3, 0, sharpen=2)
    new_scores, new_labels = labelled(60_000, 3, 1, sharpen=2)
    actions = [0, 1, 2, "reject"]
    problem = lpd.Problem.from_scores(scores, labels=labels, actions=actions)
    solution = lpd.solve(
        problem, "minimize share(reject)", "accepted_error <= 15%", confidence=0.99
    )
    new = lpd.Problem.from_scores(new_scores, labels=new_labels, actions=actions)
    assert 0.08 < lpd.evaluate(solution.rule, new).limits[0].value <= 0.15


def test_a_gap_fails_no_more_often_than_allowed_and_is_never_refused():
    broken, value = gap_failures(12, 0.9)
    assert broken <= binom.ppf(0.95, 12, 0.1)
    assert value > 0.78


@pytest.mark.parametrize(("slope", "room"), [(1, 0.2), (1 / 0.7, 0.02)])
def test_the_chance_of_parity_is_that_of_the_beta_laws(slope, room):
    ranks, rows = np.array([20, 50, 300]), np.array([40, 90, 500])
    rates = np.random.default_rng(0).beta(ranks, rows + 1 - ranks, (200_000, 3))
    expected = (rates.max(axis=1) <= slope * rates.min(axis=1) + room).mean()
    assert RateLaws(ranks, rows).chance(slope, room) == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize("raw", [False, ["bureau"]])
def test_ranks_hold_on_scores_that_are_all_ties(raw):
    def coarse(problem_rows):
        rows = dict(problem_rows)
        rows |= {"p_1": rows["p_1"].round(), "p_0": 1 - rows["p_1"].round()}
        rows["bureau"] = 700 - 100 * rows["p_1"]
        return lpd.Problem.from_scores(rows, [0, 1], labels="label", raw=raw)

    limit = "gap(share(1), by=region) <= 4%"
    problem = coarse(population(20_000, 2, 0)[0])
    solution = lpd.solve(problem, limits=limit, confidence=0.999)
    assert lpd.evaluate(solution.rule, coarse(population(300_000, 2, 1)[0])).limits[0].met
    assert solution.value > 0.78


BOUNDED = {"quantities": {"minutes": {1: "2 + pages"}}, "bounds": {"pages": [1, 9]}}


@pytest.mark.parametrize(
    ("limit", "stakes"),
    [
        ("mean(minutes) <= 1", BOUNDED),
        ("total(minutes | region=west) <= 150", {**BOUNDED, "volume": 1_000}),
        ("recall(1, weight=pages) >= 85%", BOUNDED),
        ("fbeta(1, beta=2) >= 72%", {}),
        ("f1(0) >= 70%", {"loss": [[0, 1], [20, 0]]}),
        ("balanced_accuracy >= 68%", {"loss": [[0, 1], [20, 0]]}),
        ("share(1) <= 10%", {"prior": [0.8, 0.2]}),
    ],
)
def test_each_bound_covers_the_truth_and_is_not_idle(limit, stakes):
    rule = lpd.solve(sample_problem(3_000, 2, 99, **stakes), limits=limit).rule
    truth = lpd.evaluate(rule, source_problem(2, **stakes)).limits[0].value
    ends = []
    for seed in range(40):
        problem, goal = bind(sample_problem(2_000, 2, seed, **stakes), rule.spec.goal)
        rows, random = problem.source.sample(), np.random.default_rng(0)
        tested, shaping = (Drawn.of(x, rule.shares(x), random) for x in (rows[500:], rows[:500]))
        ends.append(LimitBounds(problem, goal.limits[0]).ends(tested, shaping, 0.2)[:, 0])
    low, high = np.transpose(ends)
    assert max((low > truth).sum(), (high < truth).sum()) <= binom.ppf(0.99, 40, 0.2)
    assert np.mean(high - low) < 0.7 * truth
    solution = lpd.solve(sample_problem(6_000, 2, 0, **stakes), limits=limit, confidence=0.99)
    assert 0 < lpd.evaluate(solution.rule, source_problem(2, **stakes)).limits[0].slack < truth / 2


def test_the_walk_hands_its_risk_on_until_a_rule_fails():
    asked = []
    passed = walk(lambda at, risk: asked.append((at, risk)) or at != 3, 8, [1, 2, 6], 0.75)
    assert (passed, asked) == ([1, 2, 6, 7], [(1, 0.25), (2, 0.5), (3, 0.5), (6, 0.25), (7, 0.25)])


@pytest.mark.parametrize("limits", [["precision(1) >= 75%"], ["miss(1) <= 9%", "miss(0) <= 60%"]])
def test_the_order_of_the_rows_does_not_matter_and_a_count_is_that_many_rows(limits):
    scores, labels = labelled(900, 2, 0)
    counts = 1 + np.arange(900) % 3
    rows = np.repeat(np.argsort(scores[:, 1]), counts[np.argsort(scores[:, 1])])
    problems = (
        lpd.Problem.from_scores(scores, labels=labels, counts=counts),
        lpd.Problem.from_scores(scores[rows], labels=labels[rows]),
    )
    one, two = (lpd.solve(x, limits=limits, confidence=0.9).rule for x in problems)
    assert 0.2 < one.probabilities(scores)[:, 1].mean() < 0.9
    assert one.probabilities(scores) == pytest.approx(two.probabilities(scores))


def test_a_batch_may_not_void_the_guarantee_of_a_saved_rule(tmp_path):
    scores, labels = labelled(3_000, 2, 0)
    problem, cap = lpd.Problem.from_scores(scores, labels=labels), "share(1) <= 80%"
    lpd.solve(problem, limits=["miss(1) <= 10%", cap], confidence=0.9).rule.save(tmp_path / "r")
    with pytest.raises(lpd.InputError, match=r"void the guarantee of miss\(1\) <= 10%"):
        lpd.load_rule(tmp_path / "r").decide(scores[:20], batch=True)
    alone = lpd.solve(problem, limits=cap, confidence=0.9).rule
    assert alone.decide(np.full(20, 0.9), batch=True).sum() == 16


def test_a_refusal_names_a_bound_that_can_be_guaranteed():
    problem = sample_problem(600, 2, 0)
    with pytest.raises(lpd.SolverError, match=r"meet precision\(1\) >= 90% on these 600") as caught:
        lpd.solve(problem, limits="precision(1) >= 90%", confidence=0.95)
    offered = re.search("ask for (.*) with confidence: 99%, which", str(caught.value))[1]
    # Five goals share the risk, and the odds of an error grow by 1.6 from each to the next.
    assert offered in [f"precision(1) >= {bound}%" for bound in (84, 77, 68, 57, 46)]
    assert 0.6 < lpd.solve(problem, limits=offered, confidence=0.99).limits[0].limit.bound < 0.9


@pytest.mark.parametrize(("ill", "misses"), [(59, 0), (92, 0), (93, 1), (124, 2)])
def test_the_misses_allowed_follow_the_binomial_bound(ill, misses):
    # Healthy rows lie between all the ill ones, so every miss that is allowed pays.
    scores = np.append(np.linspace(0.1, 0.9, ill), np.linspace(0.0101, 0.5, 4000))
    labels = ["ill"] * ill + ["healthy"] * 4000
    problem = lpd.Problem.from_scores(scores, ["healthy", "ill"], labels=labels)
    solution = lpd.solve(problem, limits="miss(ill) <= 5%", confidence="95%")
    assert solution.limits[0].value * ill == pytest.approx(misses)


def test_with_too_few_rows_a_constant_action_makes_up_the_difference():
    labels = ["ill"] * 30 + ["healthy"] * 500
    problem = lpd.Problem.from_scores(np.linspace(1, 0, 530), ["healthy", "ill"], labels=labels)
    solution = lpd.solve(problem, limits="miss(ill) <= 5%", confidence=0.95)
    expected = 0.05 / (1 - 0.05 ** (1 / 30))
    assert solution.rule.probabilities([0.1])[0, 0] == pytest.approx(expected, abs=1e-4)
    assert "at least 59 rows of the class 'ill', and there are 30" in str(solution)


@pytest.mark.parametrize(
    ("rows", "limits", "settings"),
    [
        (900, ["miss(1) <= 0"], {}),
        (12, ["miss(1) <= 50%", "miss(0) <= 50%"], {}),
        (200, [f"gap({rate}(1), by=region) <= 1%" for rate in ("recall", "false_alarm")], {}),
        (200, ["gap(share(1), by=lot) <= 1%"], {"deterministic": True}),
    ],
)
def test_nothing_is_refused_that_a_constant_rule_would_do(rows, limits, settings):
    solution = lpd.solve(sample_problem(rows, 2, 1), limits=limits, confidence=0.95, **settings)
    assert all(limit.met for limit in lpd.evaluate(solution.rule, source_problem(2)).limits)


@pytest.mark.parametrize(
    ("change", "limit", "cause"),
    [
        ({"labels": None}, "miss(1) <= 5%", "labels"),
        ({"weights": 1 + np.arange(900) % 2}, "miss(1) <= 5%", "weights; .* as count"),
        ({}, "miss(1, weight=pages) <= 5%", r"bounds: {pages: \[LOW, HIGH\]}"),
        ({"bounds": {"pages": [0, 5]}}, "miss(1, weight=pages) <= 5%", r"outside \[0, 5\]"),
    ],
)
def test_what_the_argument_does_not_cover_is_refused(change, limit, cause):
    problem = lpd.Problem.from_scores(population(900, 2, 0)[0], **{"labels": "label", **change})
    with pytest.raises(lpd.InputError, match=cause):
        lpd.solve(problem, limits=limit, confidence=0.95)


def test_the_objective_may_be_a_ratio():
    problem = sample_problem(1_500, 2, 0)
    solution = lpd.solve(problem, "maximize precision(1)", "miss(1) <= 30%", confidence=0.9)
    assert 0.2 < solution.limits[0].value < 0.3
