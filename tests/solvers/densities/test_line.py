"""One continuous measurement, against closed forms and quadrature."""

import json
import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.stats import beta, cauchy, laplace, norm, pareto, uniform

import lpdecide as lpd
from lpdecide.files.expect import mismatches
from tests.conftest import ROOT

CASES = sorted((ROOT / "cases" / "densities").glob("*.yaml"))
REJECT = ["a", "b", "reject"]


def problem(a, b, prior=(0.5, 0.5), **stakes):
    return lpd.Problem.from_densities({"a": a, "b": b}, list(prior), **stakes)


def near(value, tolerance=1e-9):
    return pytest.approx(value, rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_example_cases_give_their_expected_answers(path):
    case = lpd.load_case(path)
    fields = json.loads(json.dumps(lpd.solve(case).to_dict(), allow_nan=False))
    assert fields["status"] == "optimal"
    assert mismatches(case.expect, fields) == []


@pytest.mark.parametrize(
    ("a", "b", "alarms", "boundaries", "power"),
    [
        (norm(), norm(5), 1e-6, [norm.isf(1e-6)], norm.sf(norm.isf(1e-6) - 5)),
        (norm(), norm(10), 1e-30, [norm.isf(1e-30)], norm.sf(norm.isf(1e-30) - 10)),
        (norm(), stats.t(3), 1e-6, norm.interval(1 - 1e-6), 2 * stats.t(3).sf(norm.isf(5e-7))),
        (pareto(2), pareto(0.5), 1e-6, [1000], 1000**-0.5),
        (beta(0.1, 1), beta(0.05, 1), 0.01, [1e-20], 0.1),
        (norm(0, 1e3), norm(0, 2e3), 0.05, norm(0, 1e3).interval(0.95), 2 * norm.sf(0.979981992)),
        (norm(0, 1e-6), norm(5, 1e6), 0.01, norm(0, 1e-6).interval(0.99), 1),
        (uniform(), uniform(0.5), 0.1, [0.9], 0.6),
        (uniform(), uniform(0.5), 0, [1], 0.5),
        (laplace(), laplace(1), 0.05, [math.log(10)], 0.05 * math.e),
        (norm(), norm(1), 0, [], 0),
    ],
)
def test_most_powerful_test_matches_its_closed_form(a, b, alarms, boundaries, power):
    found = lpd.solve(problem(a, b), "maximize recall(b)", [lpd.false_alarm("b") <= alarms])
    assert found.status == "optimal"
    assert found.boundaries == pytest.approx(list(boundaries), rel=1e-9, abs=0)
    assert found.value == near(power)
    assert found.limits[0].value <= alarms * (1 + 1e-9)


@pytest.mark.parametrize(
    ("a", "b", "boundaries"),
    [
        (cauchy(), cauchy(1), [0.5]),
        (norm(), norm(1e6), [5e5]),
        (uniform(), uniform(2), [1.5]),
        (uniform(0.1, 0.3), uniform(0.2, 0.7), [0.4]),
        (norm(), norm(1, 1.01), np.sort(np.roots([0.0201, 2, -1 - 2.0402 * math.log(1.01)]))),
        (beta(0.5, 0.5), beta(2, 2), np.sort(np.roots([1, -1, (6 * math.pi) ** (-2 / 3)]))),
    ],
)
def test_bayes_boundaries_are_where_the_densities_cross(a, b, boundaries):
    assert lpd.solve(problem(a, b)).boundaries == near(list(boundaries))


def test_narrow_region_lies_around_the_peak_of_the_likelihood_ratio():
    found = lpd.solve(problem(cauchy(), cauchy(3)), "maximize recall(b)", "false_alarm(b) <= 1e-6")
    peak = (3 + math.sqrt(13)) / 2
    half = 0.5e-6 / cauchy.pdf(peak)
    assert found.boundaries == near([peak - half, peak + half], 1e-8)


def test_limit_is_met_where_floats_are_coarse():
    far = problem(norm(1e9), norm(1e9 + 2))
    found = lpd.solve(far, "maximize recall(b)", "false_alarm(b) <= 1%", deterministic=True)
    assert norm.sf(found.boundaries[0] - 1e9) <= 0.01
    assert 0 <= norm.sf(norm.isf(0.01) - 2) - found.value <= 1.001 * found.gap < 1e-6


def test_asymmetric_losses_match_quadrature():
    densities = {"a": stats.gamma(2), "b": norm(4, 1), "c": stats.lognorm(0.5, scale=6)}
    loss, prior = np.array([[0, 3, 9, 1], [5, 0, 2, 1], [20, 4, 0, 2]]), np.array([0.5, 0.3, 0.2])
    stakes = {"loss": loss, "actions": [*densities, "look"]}
    found = lpd.solve(lpd.Problem.from_densities(densities, prior, **stakes))
    x = np.linspace(-5, 60, 650_001)
    joint = prior * np.column_stack([each.pdf(x) for each in densities.values()])
    assert found.value == near(integrate.trapezoid((joint @ loss).min(axis=1), x), 1e-8)
    assert found.information["measurement"] == near((prior @ loss).min() - found.value)


def test_maximin_equalises_the_classes_or_stops_at_the_edge_of_the_range():
    a, b = stats.gamma(0.3), stats.gamma(2)
    cut = optimize.brentq(lambda x: a.cdf(x) - b.sf(x), 0, 9, xtol=1e-14)
    found = lpd.solve(problem(a, b), "maximin")
    assert found.boundaries == near([cut])
    assert found.worst_prior["a"] == near(b.pdf(cut) / (a.pdf(cut) + b.pdf(cut)))
    ranged = lpd.solve(problem(norm(), norm(2)), "maximin", prior_range={"a": (0.7, 0.9)})
    assert ranged.boundaries == near([1 + math.log(7 / 3) / 2])


def test_price_is_the_likelihood_ratio_at_the_boundary():
    found = lpd.solve(problem(norm(), norm(2)), "maximize recall(b)", "false_alarm(b) <= 5%")
    assert found.limits[0].price == near(math.exp(2 * norm.isf(0.05) - 2))
    capped = lpd.solve(problem(norm(), norm(2)), "maximize recall(b)", "false_alarm(b) <= 0")
    assert capped.limits[0].price is None


def test_ratios_as_limit_and_as_objective():
    pair = problem(norm(-1), norm(1), actions=REJECT)
    cut = optimize.brentq(lambda x: 99 * norm.sf(x + 1) - norm.sf(x - 1), 0, 9, xtol=1e-14)
    least = lpd.solve(pair, "minimize share(reject)", "accepted_error <= 1%")
    assert least.boundaries == near([-cut, cut])
    back = lpd.solve(pair, "minimize accepted_error", [lpd.share("reject") <= least.value])
    assert (back.status, back.value) == ("optimal", near(0.01))
    with pytest.raises(lpd.SolverError, match="add a limit"):
        lpd.solve(pair, "maximize precision(b)")


def test_identical_classes_need_no_draw():
    found = lpd.solve(problem(norm(), norm()), "maximin", deterministic=True)
    assert found.value == found.randomised_value == near(0.5)
    assert set(found.rule.form.steps[0].matrix.ravel()) == {0, 1}


def test_clash_is_judged_on_the_densities_and_not_on_a_grid():
    pair, edge = problem(norm(), norm(2)), norm.sf(1)
    assert lpd.solve(pair, limits=[lpd.miss(c) <= edge + 1e-7 for c in "ab"]).status == "optimal"
    with pytest.raises(lpd.InfeasibleError) as caught:
        lpd.solve(pair, limits=[lpd.miss(c) <= edge - 1e-7 for c in "ab"])
    reachable = norm.cdf(norm.isf(edge - 1e-7) - 2)
    assert [clash.reachable for clash in caught.value.conflict] == near([reachable] * 2)


def test_unreachable_precision_is_infeasible():
    with pytest.raises(lpd.InfeasibleError) as caught:
        lpd.solve(problem(norm(0, 2), norm()), limits="precision(b) >= 90%")
    assert caught.value.conflict[0].reachable == near(2 / 3)


@pytest.mark.parametrize(
    ("function", "support", "same"),
    [
        (lambda x: math.exp(-x * x / 2) / math.sqrt(2 * math.pi), (-math.inf, math.inf), norm()),
        (lambda x: 1 / math.pi / (1 + x * x), (-math.inf, math.inf), cauchy()),
        (lambda x: 1 / math.pi / math.sqrt(x * (1 - x)), (0, 1), beta(0.5, 0.5)),
        (lambda x: 2.0 * (0.1 < x < 0.6), (0, 1), uniform(0.1, 0.5)),
    ],
)
def test_function_agrees_with_the_same_scipy_distribution(function, support, same):
    ours = lpd.solve(problem((function, support), norm(1, 0.7)), "maximin")
    theirs = lpd.solve(problem(same, norm(1, 0.7)), "maximin")
    assert (ours.status, ours.value) == ("optimal", near(theirs.value))
    assert ours.boundaries == near(theirs.boundaries)


def test_source_gives_densities_and_a_range_to_plot():
    source = problem(cauchy(), norm(3)).source
    assert source.density([0, 3]) == near(np.array([cauchy.pdf([0, 3]), norm.pdf([3, 0])]).T)
    low, high = source.plot_range()
    assert -15 < low < -3 < 6 < high < 15


def test_family_without_a_formula_for_its_tails_is_integrated():
    class DensityOnly(stats.rv_continuous):
        def _pdf(self, x):
            return stats.norminvgauss._pdf(x, 1.25, 0.5)

    a, b = DensityOnly()(), DensityOnly()(loc=1)
    found = lpd.solve(problem(a, b), "maximize recall(b)", "false_alarm(b) <= 5%")
    low, high = found.boundaries
    assert integrate.quad(a.pdf, low, high)[0] == near(0.05)
    assert b.pdf(low) / a.pdf(low) == near(b.pdf(high) / a.pdf(high))
