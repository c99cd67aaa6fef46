"""Counted measurements, against the Neyman-Pearson lemma and against tables."""

import numpy as np
import pytest
from scipy.stats import binom, poisson, zipf

import lpdecide as lpd


def most_powerful(a, b, alarms, **settings):
    problem = lpd.Problem.from_densities({"a": a, "b": b})
    return lpd.solve(problem, "maximize recall(b)", [lpd.false_alarm("b") <= alarms], **settings)


@pytest.mark.parametrize(
    ("a", "b", "alarms"),
    [
        (poisson(1.5), poisson(2.25), 0.1),
        (poisson(1), poisson(12), 1e-12),
        (poisson(1e5), poisson(1.005e5), 0.05),
        (zipf(3), zipf(2), 1e-3),
    ],
)
def test_exact_test_draws_on_one_count_and_decides_the_far_tail(a, b, alarms):
    found, count = most_powerful(a, b, alarms), int(a.isf(alarms))
    share = (alarms - a.sf(count)) / a.pmf(count)
    assert found.status == "optimal"
    assert found.to_dict()["rule"][count]["b"] == pytest.approx(share, abs=1e-6)
    assert found.value == pytest.approx(b.sf(count) + share * b.pmf(count), abs=1e-8)
    assert found.rule.decide([count - 1, count + 1, 10**12]).tolist() == ["a", "b", "b"]


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(
    ("objective", "limits"),
    [("maximin", []), ("bayes", ["miss(b) <= 30%"]), ("maximize precision(c)", "recall(c) >= 0.4")],
)
def test_binomials_agree_with_their_table(objective, limits, deterministic):
    densities = {"a": binom(8, 0.2), "b": binom(8, 0.45), "c": binom(8, 0.7)}
    table = {name: each.pmf(np.arange(9)) for name, each in densities.items()}
    prior = [0.5, 0.2, 0.3]
    ours, theirs = (
        lpd.solve(problem, objective, limits, deterministic=deterministic)
        for problem in (
            lpd.Problem.from_densities(densities, prior),
            lpd.Problem.from_likelihood(table, prior),
        )
    )
    assert (ours.status, ours.value) == ("optimal", pytest.approx(theirs.value, abs=1e-9))
    assert list(ours.to_dict()["rule"]) == list(range(9))


def test_rule_that_never_draws_pays_for_it():
    found = most_powerful(poisson(1.5), poisson(2.25), 0.1, deterministic=True)
    assert (found.status, found.boundaries) == ("optimal", [3.5])
    assert found.value == pytest.approx(poisson(2.25).sf(3))
    assert found.randomised_value == pytest.approx(0.245340967)
    assert str(found.rule) == "on a count of 3 or less: a\non a count of 4 or more: b"


def test_cap_of_zero_acts_only_beyond_the_support():
    found = most_powerful(binom(5, 0.5), poisson(3), 0)
    assert (found.boundaries, found.value) == ([5.5], pytest.approx(poisson(3).sf(5)))
    with pytest.raises(lpd.InputError, match=r"row 1 .* not a whole number"):
        found.rule.decide([1, 2.5])
