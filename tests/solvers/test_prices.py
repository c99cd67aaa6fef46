"""A price is the slope for loosening, also where the optimal duals are not unique."""

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.solvers import prices

REVIEW = {"good": {"good": 0, "bad": 5, "review": 1}, "bad": {"bad": 0, "good": 5, "review": 1}}


def prices_of(*arguments, **settings):
    return [result.price for result in lpd.solve(*arguments, **settings).limits]


def calls(lift):
    return lpd.Problem.from_values({"lift": lift}, gain={"none": 0, "call": "lift"})


def test_a_cap_of_0_under_maximin():
    """Each class loses 2, and a review in place of either guess costs them 1 on average."""
    table = lpd.Problem.from_likelihood(
        {"good": [0.6, 0.4], "bad": [0.4, 0.6]}, [0.5, 0.5], loss=REVIEW
    )
    assert prices_of(table, "maximin", ["share(review) <= 0"]) == pytest.approx([1])


@pytest.mark.parametrize("bound", [0, 0.2])
def test_a_limit_that_binds_at_every_prior_of_a_range(bound):
    """With nothing to go by, a guess loses 2.5 and a review 1."""
    table = lpd.Problem.from_likelihood({"good": [1], "bad": [1]}, loss=REVIEW)
    limits, ranges = [lpd.share("review") <= bound], {"bad": [0.1, 0.9]}
    assert prices_of(table, "maximin", limits, prior_range=ranges) == pytest.approx([1.5])


def test_the_constraints_for_two_priors_are_loosened_together():
    """Each alone is worth less, since the other then binds. The slope is the plain LP's."""
    loss = {"good": {"good": 5, "bad": 0, "review": 2}, "bad": {"good": 3, "bad": 5, "review": 0}}
    table = lpd.Problem.from_likelihood(
        {"good": [0.3, 0.3, 0.4], "bad": [0.2, 0.4, 0.4]}, loss=loss
    )
    found = prices_of(table, "maximin", ["share(review) <= 20%"], prior_range={"bad": [0.1, 0.9]})
    assert found == pytest.approx([3])


@pytest.mark.parametrize("rows", [5, 6_000])
@pytest.mark.parametrize("limit", ["share(call) >= 0", "share(none) <= 1", "count(call) >= 0"])
def test_a_limit_that_cannot_bind_has_no_price(limit, rows):
    assert prices_of(calls(-np.linspace(1, 2, rows)), limits=[limit]) == [0]
    assert prices_of(calls(-np.linspace(1, 2, rows)), "minimize count(call)", [limit]) == [0]


@pytest.mark.parametrize("rows", [7, 6_001, 60_001])
def test_a_limit_that_another_repeats_has_no_price(rows):
    limits = ["share(call) <= 20%", "share(none) >= 80%"]
    assert prices_of(calls(np.linspace(1, 2, rows)), limits=limits) == [0, 0]


def test_there_is_no_price_where_the_value_jumps():
    """The least room lets in the measurement of precision 90%, to be taken alone."""
    rows = {"p_a": [0.9, 0.5], "p_b": [0.1, 0.5], "site": ["x", "y"]}
    problem = lpd.Problem.from_scores(rows, ["a", "b"])
    solution = lpd.solve(problem, "maximize precision(a)", ["share(a | site=x) <= 0"])
    assert (solution.value, solution.limits[0].price) == (pytest.approx(0.5), None)


@pytest.mark.parametrize("rows", [7, 60_000])
def test_a_price_takes_no_more_solves_where_the_slopes_agree(rows, monkeypatch):
    """Among many rows, a share that ends just between two of them is no kink to speak of."""
    monkeypatch.delattr(prices, "_beyond_kink")
    found = prices_of(calls(np.linspace(1, 2, rows)), limits=["share(call) <= 50%"])
    assert found == pytest.approx([1.5], rel=1e-4)


def test_a_sweep_loosens_the_parts_of_a_star_together():
    """Under parity neither site can call more alone, and together they gain 2 for each call."""
    rows = {"lift": [1.0, 3.0], "site": ["x", "y"]}
    problem = lpd.Problem.from_values(rows, gain={"none": 0, "call": "lift"})
    limit, parity = "share(call | site=*) <= 20%", "gap(share(call), by=site) <= 0"
    assert prices_of(problem, limits=[limit, parity])[:2] == [0, 0]
    steps = lpd.sweep(problem, f"{limit}..40%", 2, limits=[parity]).steps
    assert [step.price for step in steps] == pytest.approx([2, 2])
