"""Scores of classification, regret, ranges of priors and the scans, against independent answers."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog, minimize_scalar
from sklearn import metrics

import lpdecide as lpd

RANDOM = np.random.default_rng(0)
P = RANDOM.dirichlet([2, 1, 0.5], 60)
SEX = np.resize(["f", "m"], 60)
TWO = RANDOM.beta(np.where(SEX == "f", 1, 2), 2)


@pytest.mark.parametrize(
    ("measure", "peer"),
    [
        (lpd.accuracy, metrics.accuracy_score),
        (lpd.balanced_accuracy, metrics.balanced_accuracy_score),
        (lpd.f1(2), lambda y, a, **w: metrics.f1_score(y == 2, a == 2, **w)),
        (lpd.fbeta(1, 0.5), lambda y, a, **w: metrics.fbeta_score(y == 1, a == 1, beta=0.5, **w)),
        (
            lpd.macro_f1,
            lambda *x, **w: metrics.f1_score(*x, labels=[0, 1, 2], average="macro", **w),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
def test_a_metric_is_scikit_learns_and_an_unassigned_row_is_a_missed_one(measure, peer):
    gain = np.column_stack([np.eye(3), np.full(3, 0.55)])
    stakes = {"gain": gain, "actions": ["*", 9], "groups": {"sex": SEX}, "amounts": {"x": TWO}}
    rule = lpd.solve(lpd.Problem.from_scores(P, **stakes)).rule
    y, taken, women = np.arange(60) % 3, rule.decide(P), SEX == "f"
    problem = lpd.Problem.from_scores(P, labels=y, **stakes)
    assert 9 in taken
    assert lpd.evaluate(rule, problem, lpd.maximize(measure)).value == pytest.approx(peer(y, taken))
    narrow = lpd.maximize(measure(weight="x").where(sex="f"))
    expected = peer(y[women], taken[women], sample_weight=TWO[women])
    assert lpd.evaluate(rule, problem, narrow).value == pytest.approx(expected)


def test_balanced_accuracy_is_the_bayes_gain_under_equal_priors():
    problem = lpd.Problem.from_scores(P)
    expected = (P / P.sum(axis=0)).max(axis=1).sum() / 3
    assert lpd.solve(problem, "maximize balanced_accuracy").value == pytest.approx(expected)


def test_the_best_f1_is_that_of_the_best_threshold():
    found = np.sort(TWO)[::-1].cumsum()
    best = (2 * found / (TWO.sum() + np.arange(1, 61))).max()
    solution = lpd.solve(lpd.Problem.from_scores(TWO), "maximize f1(1)")
    assert (solution.status, solution.value) == ("optimal", pytest.approx(best))


def test_macro_f1_comes_near_the_best_of_all_rules_and_beats_the_argmax():
    p = P[:8]
    rules = np.eye(3)[list(product(range(3), repeat=8))]
    scores = (2 * (rules * p).sum(axis=1) / (rules.sum(axis=1) + p.sum(axis=0))).mean(axis=1)
    problem = lpd.Problem.from_scores(p)
    solution = lpd.solve(problem, "maximize macro_f1")
    argmax = lpd.evaluate(lpd.solve(problem).rule, problem, "maximize macro_f1").value
    assert solution.status == "feasible"
    assert argmax + 0.03 < solution.value <= scores.max() + 1e-12
    assert solution.value > scores.max() - 0.02


@pytest.mark.parametrize("with_amounts", [False, True])
def test_minimax_regret_is_minimax_on_the_loss_above_the_least(with_amounts):
    random = np.random.default_rng(1)
    fixed, per = random.integers(0, 9, (2, 3, 3))
    loss = fixed + with_amounts * per * (TWO[:, None, None] - 0.3)
    regret = (loss - loss.min(axis=2, keepdims=True)) * (P / P.sum(axis=0))[:, :, None]
    rows = np.column_stack([regret.transpose(1, 0, 2).reshape(3, -1), -np.ones(3)])
    sums = np.column_stack([np.kron(np.eye(60), np.ones(3)), np.zeros(60)])
    expected = linprog(np.eye(181)[-1], rows, np.zeros(3), sums, np.ones(60)).fun
    more = {"gain_per": {"x": -per}, "amounts": TWO - 0.3} if with_amounts else {}
    solution = lpd.solve(lpd.Problem.from_scores(P, gain=-fixed, **more), "minimax regret")
    assert (solution.status, solution.value) == ("optimal", pytest.approx(expected))


def test_a_limit_is_shown_at_the_prior_that_is_worst_for_it():
    problem = lpd.Problem.from_likelihood({"a": [0.7, 0.2, 0.1], "b": [0.1, 0.3, 0.6]})
    rule, ranges = {"d1": "a", "d2": "a", "d3": "b"}, {"b": (0.05, 0.3)}
    limits = ["share(b) <= 10%", "precision(b) >= 50%"]
    share, precision = lpd.evaluate(rule, problem, "maximin", limits, prior_range=ranges).limits
    assert (share.value, share.met) == (pytest.approx(0.7 * 0.1 + 0.3 * 0.6), False)
    assert precision.value == pytest.approx(0.05 * 0.6 / (0.05 * 0.6 + 0.95 * 0.1))


def test_a_gap_holds_at_every_prior_in_the_range():
    problem = lpd.Problem.from_scores(TWO, groups=SEX)
    solution = lpd.solve(problem, "maximin", "gap(share(1)) <= 3%", prior_range={1: (0.05, 0.95)})
    taken, gaps = solution.rule.probabilities(TWO, groups=SEX)[:, 1], []
    for prior in np.linspace(0.05, 0.95, 901):
        weight = prior * TWO / TWO.sum() + (1 - prior) * (1 - TWO) / (1 - TWO).sum()
        gaps.append(np.ptp([np.average(taken[g == SEX], weights=weight[g == SEX]) for g in "fm"]))
    assert solution.status == "optimal"
    assert max(gaps) == pytest.approx(0.03, abs=1e-6)
    assert solution.limits[0].value == pytest.approx(0.03)


@pytest.mark.parametrize("limit", ["gap(precision(1)) <= 1%", "ratio(precision(1)) >= 99%"])
def test_parity_of_precision_is_as_good_as_a_fine_scan(limit):
    def plain(floor):
        cap = floor + 0.01 if "gap" in limit else floor / 0.99
        rows = [(g == SEX) * side for g in "fm" for side in (floor - TWO, TWO - cap)]
        return linprog(1 - 2 * TWO, rows, np.zeros(4), bounds=(0, 1)).fun

    best = ((1 - TWO).sum() - min(map(plain, np.linspace(0.5, 0.85, 351)))) / 60
    problem = lpd.Problem.from_scores(TWO, groups=SEX)
    solution = lpd.solve(problem, limits=limit)
    assert (solution.status, solution.limits[0].met) == ("feasible", True)
    assert best - 2e-5 < solution.value < best + 1e-3
    assert solution.gap == pytest.approx(lpd.solve(problem).value - solution.value)
    assert lpd.solve(problem, limits="gap(precision(1)) <= 50%").status == "optimal"


def test_parity_as_the_objective():
    problem = lpd.Problem.from_scores(TWO, groups=SEX)
    limits = ["share(1 | group=f) <= 20%", "share(1 | group=m) >= 50%"]
    solution = lpd.solve(problem, "maximize ratio(share(1))", limits)
    assert (solution.status, solution.value) == ("optimal", pytest.approx(0.4))
    assert solution.limits[0].price == pytest.approx(2)
    even = lpd.solve(problem, "minimize gap(precision(1))", "recall(1) >= 50%")
    assert (even.status, even.value) == ("optimal", pytest.approx(0, abs=1e-9))
    forced = lpd.solve(problem, "minimize gap(precision(1))", "share(1) >= 100%")
    assert forced.value == pytest.approx(abs(TWO[::2].mean() - TWO[1::2].mean()))


NORMALS = {"a": stats.norm(), "b": stats.norm(2)}


def test_densities_take_quantities_and_f_scores():
    stakes = {"quantities": {"minutes": {"b": 4}}, "volume": 100}
    problem = lpd.Problem.from_densities(NORMALS, [0.7, 0.3], **stakes)

    def called(cut):
        return 0.7 * stats.norm.sf(cut) + 0.3 * stats.norm.sf(cut - 2)

    (cut,) = lpd.solve(problem, limits="total(minutes) <= 40").boundaries
    assert called(cut) == pytest.approx(0.1)
    best = minimize_scalar(lambda x: -0.6 * stats.norm.sf(x - 2) / (0.3 + called(x)), (0, 2))
    assert lpd.solve(problem, "maximize f1(b)").value == pytest.approx(-best.fun, abs=1e-8)
    with pytest.raises(lpd.InputError, match="only scores and values have"):
        lpd.solve(problem, limits="share(a | region=west) <= 1%")


def test_densities_hold_a_limit_across_a_range_of_priors():
    problem = lpd.Problem.from_densities(NORMALS)
    solution = lpd.solve(
        problem, "minimax regret", "share(b) <= 20%", prior_range={"b": (0.1, 0.4)}
    )
    (cut,) = solution.boundaries
    assert 0.6 * stats.norm.sf(cut) + 0.4 * stats.norm.sf(cut - 2) == pytest.approx(0.2)
