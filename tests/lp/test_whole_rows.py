"""A rule that never draws is found on many rows without a long search, and lists few of them."""

import itertools

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.lp import integer


@pytest.fixture
def searches(monkeypatch):
    """Whether each MILP was brief."""
    made, by_milp = [], integer._by_milp
    monkeypatch.setattr(
        integer, "_by_milp", lambda *given: made.append(given[-1].brief) or by_milp(*given)
    )
    return made


def test_a_brief_search_is_at_least_as_good_as_the_best_threshold(searches):
    p = np.random.default_rng(3).dirichlet([0.5, 0.5], 5_000)
    found = lpd.solve(lpd.Problem.from_scores(p), limits="miss(0) <= 1%", deterministic=True)
    first = np.sort(p[:, 0])
    missed = np.searchsorted(first.cumsum(), 0.01 * first.sum())
    by_threshold = ((1 - first[:missed]).sum() + first[missed:].sum()) / len(p)
    assert searches == [True]
    assert by_threshold - 1e-12 <= found.value <= found.randomised_value
    assert found.randomised_value - found.value == pytest.approx(found.gap, abs=1e-12)


def test_the_search_goes_on_while_more_than_a_row_is_at_stake(searches):
    p = np.repeat([[0.1, 0.9], [0.4, 0.6], [0.8, 0.2]], 100, axis=0)
    found = lpd.solve(lpd.Problem.from_scores(p), limits="miss(0) <= 20%", deterministic=True)
    assert searches == [True, True, False]
    assert (found.status, found.value) == ("optimal", pytest.approx((0.9 + 0.4 + 0.8) / 3))


@pytest.mark.parametrize("slack", [[], ["miss(1) <= 99%", "miss(2) <= 99%", "miss(3) <= 99%"]])
def test_rows_on_which_actions_tie_get_what_a_rule_that_may_draw_gives_them(slack):
    p = np.random.default_rng(0).dirichlet([0.5] * 5, 5_000)
    limits = ["share(0) <= 10.003%", *slack]
    found = lpd.solve(lpd.Problem.from_scores(p), "maximize recall(0)", limits, deterministic=True)
    assert found.value == pytest.approx(np.sort(p[:, 0])[-500:].sum() / p[:, 0].sum())
    drawing = lpd.solve(lpd.Problem.from_scores(p), "maximize recall(0)", limits).rule
    is_sure = drawing.probabilities(p).max(axis=1) == 1
    assert is_sure.sum() == len(p) - 1
    assert (found.rule.decide(p) == drawing.decide(p))[is_sure].all()


def test_with_one_of_the_alike_actions_the_optimum_is_still_that_of_every_rule():
    p, groups = np.random.default_rng(1).dirichlet([1] * 3, 8), np.arange(8) % 2
    problem = lpd.Problem.from_scores(p, groups=groups)
    limits = ["miss(1) <= 30%", "false_alarm(0) <= 20%"]
    found = lpd.solve(problem, "maximize recall(0 | group=1)", limits, deterministic=True)
    rules = np.array(list(itertools.product(range(3), repeat=8)))
    own, others = p[:, 0] * groups, p[:, 1:].sum(axis=1)
    meets = (rules != 1) @ p[:, 1] <= 0.3 * p[:, 1].sum()
    meets &= (rules == 0) @ others <= 0.2 * others.sum()
    assert found.status == "optimal"
    assert found.value == pytest.approx(((rules[meets] == 0) @ own).max() / own.sum())
