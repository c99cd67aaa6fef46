"""Multivariate normal classes, against closed forms, a grid and simulation."""

import numpy as np
import pytest
from scipy.stats import chi2, norm
from scipy.stats import multivariate_normal as normal

import lpdecide as lpd
from lpdecide.classifiers import GaussianBayes

THREE = {"a": normal([0, 0]), "b": normal([2, 0], [[2, 0.5], [0.5, 1]]), "c": normal([0, 2], 0.5)}
PRIOR = [0.5, 0.3, 0.2]


def test_equal_covariances_give_a_linear_surface():
    cov, mean = np.array([[2, 0.7], [0.7, 1]]), np.array([3.0, -2.0])
    problem = lpd.Problem.from_densities({"a": normal([0, 0], cov), "b": normal(mean, cov)})
    found = lpd.solve(problem, "maximize recall(b)", "false_alarm(b) <= 1e-6")
    direction = np.linalg.solve(cov, mean)
    distance = np.sqrt(mean @ direction)
    ((between, terms),) = found.rule.surfaces
    assert (found.status, between) == ("optimal", ("b", "a"))
    assert found.value == pytest.approx(norm.sf(norm.isf(1e-6) - distance), abs=1e-10)
    assert not terms.quadratic.any()
    assert terms.linear == pytest.approx(direction)
    assert terms.constant == pytest.approx(-distance * norm.isf(1e-6))


def test_textbook_parabola():
    densities = {"a": normal([3, 6], [0.5, 2]), "b": normal([3, -2], 2)}
    found = lpd.solve(lpd.Problem.from_densities(densities, [0.5, 0.5]))
    (surface,) = found.to_dict()["surfaces"]
    assert np.array(surface["quadratic"]) / 4 == pytest.approx(np.diag([0.1875, 0]))
    assert np.array(surface["linear"]) / 4 == pytest.approx([-1.125, -1])
    assert surface["constant"] / 4 == pytest.approx(3.514, abs=1e-3)
    assert "0.75 x1^2 - 4.5 x1 - 4 x2 + 14.0569" in str(found)
    for name, terms in found.rule.discriminants.items():
        assert terms([1, 2]) == pytest.approx(densities[name].logpdf([1, 2]) + np.log(0.5))


def test_three_spheres_are_within_the_stated_error():
    variances = np.array([1, 4, 16])
    densities = {at: normal(np.zeros(3), variance) for at, variance in enumerate(variances)}
    found = lpd.solve(lpd.Problem.from_densities(densities, [1 / 3] * 3))
    edges = np.array([0, 4 * np.log(4), 16 * np.log(4), np.inf])
    exact = np.diff(chi2(3).cdf(edges / variances[:, None]))
    assert np.abs(found.given_class - exact).max() <= found.integration_error <= 1e-4


@pytest.mark.parametrize(
    ("objective", "limits"), [("maximin", []), ("maximize recall(b)", ["false_alarm(b) <= 2%"])]
)
def test_three_classes_on_a_line_agree_with_one_dimension(objective, limits):
    means = {"a": 0, "b": 2, "c": 5}
    ours, exact = (
        lpd.solve(lpd.Problem.from_densities(densities, PRIOR), objective, limits)
        for densities in (
            {name: normal([0.6 * mean, 0.8 * mean]) for name, mean in means.items()},
            {name: norm(mean) for name, mean in means.items()},
        )
    )
    assert abs(ours.value - exact.value) <= ours.gap + ours.integration_error < 1e-3
    assert all(limit.met for limit in ours.limits)
    assert (ours.status == "optimal") == (ours.gap <= 1e-4)


def test_surfaces_separate_the_actions_that_the_rule_takes():
    rule = lpd.solve(lpd.Problem.from_densities(THREE, PRIOR)).rule
    points = np.random.default_rng(0).normal(size=(500, 2)) * 3
    chosen = rule.decide(points)
    joint = np.column_stack([each.pdf(points) for each in THREE.values()]) * PRIOR
    assert chosen.tolist() == [list(THREE)[at] for at in joint.argmax(axis=1)]
    assert len(rule.surfaces) == 3
    for (one, two), terms in rule.surfaces:
        assert (terms(points[chosen == one]) > 0).all()
        assert (terms(points[chosen == two]) < 0).all()


def test_clashing_limits_of_three_classes():
    with pytest.raises(lpd.InfeasibleError) as caught:
        lpd.solve(lpd.Problem.from_densities(THREE, PRIOR), limits="error <= 1%")
    best = 1 - lpd.solve(lpd.Problem.from_densities(THREE, PRIOR)).value
    assert caught.value.conflict[0].reachable == pytest.approx(best, abs=2e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_fitted_densities_on_very_different_scales(classes):
    labels = np.arange(600) % classes
    rows = np.random.default_rng(1).normal(size=(600, 3)) * (1 + labels[:, None] / 2)
    rows += 2 * labels[:, None]
    values = []
    for features in (rows, rows * [1e-8, 1, 1e8] + [0, 1e5, 0]):
        model = GaussianBayes().fit(features, labels)
        found = lpd.solve(lpd.Problem.from_densities(model.densities_, model.prior_))
        assert (found.rule.decide(features) == model.predict(features)).all()
        values.append(found.value)
    assert values[0] == pytest.approx(values[1], abs=1e-4)
