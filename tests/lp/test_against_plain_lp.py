"""Unlabelled scores on the direct, refinement and screening paths, against the plain LP."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.special import softmax

import lpdecide as lpd
from tests.solvers.oracle import Limit, Rate
from tests.solvers.plain import Rows

NAMES = ["a", "b", "c", "reject"]
GAIN = np.array([[2.0, -1, -3, 0.2], [-4, 3, -1, 0.1], [-9, -2, 5, -0.3]])
REJECT = Rate("share", of_action=3)


def cap(rate, bound):
    return Limit(rate, "<=", Fraction(bound))


def floor(rate, bound):
    return Limit(rate, ">=", Fraction(bound))


def drawn(count, random):
    scores = random.dirichlet([0.9, 0.6, 0.4], count)
    return Rows(scores, GAIN, limits=(cap(REJECT, "0.05"), cap(Rate("miss", 0), "0.15")))


def with_groups(rows, random):
    groups = (rows.scores[:, 0] + random.random(len(rows.scores)) * 2).astype(int)
    gaps = {Rate("share"): Fraction("0.02"), Rate("recall", 1): Fraction(0)}
    return replace(rows, groups=groups, gaps=gaps, limits=rows.limits[:1])


def with_amounts(rows, random, centre):
    amount = random.normal(centre, 1, len(rows.scores))
    return replace(rows, amount=amount, gain_per=random.normal(size=GAIN.shape))


def rounded(rows, random):
    return replace(rows, scores=random.multinomial(10, rows.scores) / 10)


def with_a_rare_class(rows, random):
    scores = rows.scores * [1, 1, 1e-5]
    scores[0] = [0.4, 0.5, 0.1 * len(scores) / 1e5]
    limits = (floor(Rate("recall", 2), "0.9"),)
    return replace(rows, scores=scores / scores.sum(axis=1, keepdims=True), limits=limits)


def with_caps_of_zero(rows, random):
    limits = (cap(Rate("miss", 2), 0), floor(Rate("recall", 1), "0.1"), cap(REJECT, "0.3"))
    return replace(rounded(rows, random), limits=limits)


def overconfident(rows, random):
    """More rows are within a hair of certain than the limit has room for."""
    scores = softmax(random.normal(0, 60, rows.scores.shape), axis=1)
    return replace(rows, scores=scores, limits=(cap(Rate("share"), "0.1"),))


def with_amounts_that_cancel(rows, random):
    """An amount of -1 makes a row's numbers sum to 0, and can cancel the cost of an action."""
    scores = random.multinomial(2, rows.scores) / 2
    amount = random.integers(-1, 2, len(scores)).astype(float)
    per_unit = random.integers(-2, 3, GAIN.shape).astype(float)
    return replace(rows, scores=scores, amount=amount, gain_per=per_unit)


SITUATIONS = {
    "overconfident": overconfident,
    "amounts that cancel": with_amounts_that_cancel,
    "limits": lambda rows, random: rows,
    "maximin": lambda rows, random: replace(rows, objective="maximin", limits=()),
    "weights": lambda rows, random: replace(
        rows, weights=random.lognormal(0, 2, len(rows.scores)).round(1)
    ),
    "gaps": with_groups,
    "gaps on rounded scores": lambda rows, random: with_groups(rounded(rows, random), random),
    "amounts": lambda rows, random: with_amounts(rows, random, 5),
    "negative amounts": lambda rows, random: with_amounts(rows, random, 0),
    "maximin with amounts": lambda rows, random: replace(
        with_amounts(rows, random, 0), objective="maximin"
    ),
    "shifted prior": lambda rows, random: replace(rows, prior=np.array([0.1, 0.2, 0.7])),
    "every row ties": lambda rows, random: replace(
        rows, objective="minimize", rate=REJECT, limits=(cap(Rate("miss", 0), "0.15"),)
    ),
    "Neyman-Pearson": lambda rows, random: replace(
        rows, objective="maximize", rate=Rate("recall"), limits=(cap(Rate("false_alarm"), "0.1"),)
    ),
    "rounded": rounded,
    "constant": lambda rows, random: replace(rows, scores=0 * rows.scores + [0.5, 0.3, 0.2]),
    "sorted": lambda rows, random: replace(rows, scores=rows.scores[rows.scores[:, 0].argsort()]),
    "rare class": with_a_rare_class,
    "caps of 0": with_caps_of_zero,
    "ratios": lambda rows, random: replace(
        rows, limits=(cap(Rate("accepted_error"), "0.2"), floor(Rate("precision", 2), "0.75"))
    ),
}


def solved(rows, **settings):
    names = NAMES[: rows.gain.shape[1]]
    problem = lpd.Problem.from_scores(
        rows.scores,
        names[: len(rows.gain)],
        actions=names,
        gain=rows.gain,
        gain_per=None if rows.amount is None else {"sum": rows.gain_per},
        amounts=rows.amount,
        weights=rows.weights,
        groups=rows.groups,
        prior=rows.prior,
    )
    limits = [limit.spelt(names) for limit in rows.limits]
    limits += [f"gap({rate.spelt(names)}) <= {bound}" for rate, bound in rows.gaps.items()]
    objective = f"{rows.objective} {rows.rate.spelt(names)}" if rows.rate else rows.objective
    return lpd.solve(problem, objective, limits, deterministic=rows.deterministic, **settings)


def assert_delivers(solution, rows, folder):
    """The rule, as returned and as reloaded, has the reported figures and meets the limits."""
    solution.rule.save(folder / "rule.json")
    reported = [solution.value, *(result.value for result in solution.limits)]
    for rule in (solution.rule, lpd.load_rule(folder / "rule.json")):
        shares = rule.probabilities(rows.scores, groups=rows.groups, amounts=rows.amount)
        assert shares.min() >= 0
        assert np.abs(shares.sum(axis=1) - 1).max() < 1e-12
        assert rows.figures(shares) == pytest.approx(reported, abs=1e-9)
    assert all(result.met for result in solution.limits)


SMOOTHED = (
    "maximin",
    "limits",
    "weights",
    "amounts",
    "maximin with amounts",
    "negative amounts",
    "shifted prior",
    "every row ties",
    "Neyman-Pearson",
    "sorted",
    "rare class",
    "ratios",
)


@pytest.mark.parametrize(
    ("count", "method"), [(80, "linear program"), (1200, "refinement"), (1200, "smoothing")]
)
@pytest.mark.parametrize("situation", SITUATIONS)
def test_scores_reach_the_optimum_of_the_plain_program(
    situation, count, method, tmp_path, monkeypatch
):
    if method == "refinement":
        monkeypatch.setattr("lpdecide.lp.smoothing.applies", lambda program: False)
    if method == "smoothing" and situation not in SMOOTHED:
        method = "refinement"
    random = np.random.default_rng(count)
    rows = SITUATIONS[situation](drawn(count, random), random)
    solution = solved(rows)
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(rows.optimum(), rel=1e-7, abs=1e-9)
    assert solution.method == method or len(np.unique(rows.scores, axis=0)) < 100
    assert_delivers(solution, rows, tmp_path)


@pytest.mark.parametrize("situation", SITUATIONS)
def test_many_rows_reach_the_optimum_of_the_plain_program(situation, tmp_path):
    """Each of 1,500 rows comes 40 times, so that the plain LP stays small."""
    random = np.random.default_rng(7)
    few = SITUATIONS[situation](drawn(1500, random), random)
    columns = {name: getattr(few, name) for name in ("scores", "weights", "groups", "amount")}
    many = replace(few, **{k: np.repeat(v, 40, 0) for k, v in columns.items() if v is not None})
    solution = solved(many)
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(few.optimum(), rel=1e-7, abs=1e-9)
    assert_delivers(solution, many, tmp_path)


@pytest.mark.parametrize("situation", ["limits", "gaps", "rare class", "every row ties", "ratios"])
def test_screening_equals_refinement_on_distinct_rows(situation, tmp_path, monkeypatch):
    random = np.random.default_rng(8)
    rows = SITUATIONS[situation](drawn(60_000, random), random)
    solution = solved(rows)
    assert_delivers(solution, rows, tmp_path)
    assert solution.path[-2] == "screening"
    assert "retry" not in solution.path
    monkeypatch.setattr("lpdecide.lp.screening.SCREEN_FROM_ROWS", np.inf)
    monkeypatch.setattr("lpdecide.lp.smoothing.applies", lambda program: False)
    plain = solved(rows)
    assert plain.path == ("all rows", "refinement")
    assert solution.value == pytest.approx(plain.value, rel=1e-9, abs=1e-12)


def test_a_tiny_optimum_on_overconfident_scores_is_that_of_neyman_and_pearson():
    p = softmax(np.random.default_rng(40).normal(0, 40, (500, 2)), axis=1)
    solution = lpd.solve(lpd.Problem.from_scores(p), "minimize false_alarm(1)", "recall(1) >= 30%")
    alarms, recalls = (p[p[:, 0].argsort()].cumsum(axis=0) / p.sum(axis=0)).T
    assert 0 < solution.value < 1e-25
    assert solution.value == pytest.approx(np.interp(0.3, recalls, alarms), rel=1e-8, abs=0)


@pytest.mark.parametrize("count", [80, 2000, 60_000])
def test_a_hair_decides_between_feasible_and_infeasible(count, tmp_path):
    rows = drawn(count, np.random.default_rng(9))
    # The Neyman-Pearson lemma: take the rows in the order of their scores.
    ranked = np.append(0, np.sort(rows.scores[:, 0])[::-1])
    alarms = np.append(0, (1 - ranked[1:]).cumsum())
    best = np.interp(0.1, alarms / alarms[-1], ranked.cumsum() / ranked.sum())

    def asking(recall):
        return replace(
            rows, limits=(cap(Rate("false_alarm"), "0.1"), floor(Rate("recall"), recall))
        )

    assert_delivers(solved(asking(best - 1e-8)), asking(best - 1e-8), tmp_path)
    with pytest.raises(lpd.InfeasibleError) as caught:
        solved(asking(best + 1e-8))
    assert caught.value.conflict[1].reachable == pytest.approx(best, abs=1e-10)


@pytest.mark.parametrize(
    "situation", ["limits", "maximin", "weights", "negative amounts", "ratios"]
)
def test_a_rule_that_never_draws_equals_the_plain_integer_program(situation, tmp_path):
    random = np.random.default_rng(10)
    rows = replace(SITUATIONS[situation](drawn(25, random), random), deterministic=True)
    solution = solved(rows)
    assert solution.value == pytest.approx(rows.optimum(), rel=1e-7)
    assert np.isin(solution.rule.probabilities(rows.scores, amounts=rows.amount), (0, 1)).all()
    assert_delivers(solution, rows, tmp_path)


def test_many_rows_need_no_draws_to_come_close_to_the_optimum(tmp_path):
    rows = drawn(60_000, np.random.default_rng(11))
    solution = solved(replace(rows, deterministic=True), time_limit=0.01)
    assert 0 <= solution.randomised_value - solution.value < 1e-3
    assert np.isin(solution.rule.probabilities(rows.scores), (0, 1)).all()
    assert_delivers(solution, rows, tmp_path)


@pytest.mark.parametrize("bound", ["0.1", "0.2", "0.3", "0.4"])
def test_a_row_whose_amount_cancels_its_cost_can_still_be_split(bound, tmp_path):
    rows = Rows(
        np.array([[1.0, 0], [1, 0], [1, 0], [0, 1]]),
        np.array([[8.0, 0], [-8, 5]]),
        "minimize",
        Rate("share"),
        (cap(Rate("miss"), bound), cap(Rate("miss", 1), 0)),
        amount=np.array([-1.0, -3, 1, 0]),
        gain_per=np.array([[2.0, -1], [-1, 2]]),
    )
    solution = solved(rows)
    assert solution.value == pytest.approx(0.75 * (1 - float(bound)))
    assert_delivers(solution, rows, tmp_path)


@pytest.mark.parametrize("count", [80, 1200])
def test_the_smallest_gap_is_the_edge_of_what_the_plain_program_allows(count):
    random = np.random.default_rng(13)
    scores, groups = random.dirichlet([1, 1], count), np.arange(count) % 2
    scores[groups == 1] = random.dirichlet([1, 4], count // 2)
    limits = (floor(Rate("recall"), "0.7"), floor(Rate("recall", 1), "0.71"))
    problem = lpd.Problem.from_scores(scores, NAMES[:2], groups=groups)
    least = lpd.solve(problem, "minimize gap(share(a))", [x.spelt(NAMES) for x in limits]).value
    for change, feasible in ((1e-5, True), (-1e-5, False)):
        gaps = {Rate("share"): least + change}
        rows = Rows(scores, np.eye(2), limits=limits, gaps=gaps, groups=groups)
        assert (rows.optimum() is not None) == feasible


@pytest.mark.parametrize("count", [30, 2000])
def test_a_limit_has_no_price_when_all_rules_gain_the_same(count):
    scores = np.random.default_rng(14).dirichlet([1, 1], count)
    problem = lpd.Problem.from_scores(scores, NAMES[:2], gain=np.zeros((2, 2)))
    assert lpd.solve(problem, limits=["accepted_error <= 0.4"]).limits[0].price == 0


def test_losses_per_unit_are_gains_with_the_sign_turned():
    random = np.random.default_rng(12)
    rows = with_amounts(replace(drawn(200, random), limits=()), random, 0)
    for fixed, sign in (({"loss": -GAIN}, -1), ({"gain": GAIN}, 1)):
        per_unit = {"loss_per": {"sum": -rows.gain_per}, "amounts": rows.amount}
        problem = lpd.Problem.from_scores(rows.scores, [*"abc"], actions=NAMES, **fixed, **per_unit)
        assert lpd.solve(problem).value == pytest.approx(sign * rows.gains[0].max(axis=1).sum())
