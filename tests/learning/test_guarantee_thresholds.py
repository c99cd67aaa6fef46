"""Guarantees on clusters, on ties and on several limits, against sources with known rates."""

import numpy as np
import pytest
from scipy.special import expit, ndtr
from scipy.stats import beta, binom, norm

import lpdecide as lpd
from lpdecide.learning.guarantees import refits
from lpdecide.learning.guarantees.bounds import Drawn, LimitBounds
from lpdecide.learning.guarantees.setting import GuaranteeSetting
from lpdecide.model.binding import bind
from lpdecide.model.goal import Goal, read_goal

NORMAL = norm.ppf((np.arange(4_000) + 0.5) / 4_000)
TWO_LIMITS = ["miss(1) <= 20%", "false_alarm(1) <= 40%"]


def two_normals(rows, seed):
    """A measurement whose mean is 1.5 in a fifth of the rows, and otherwise 0; and the labels."""
    random = np.random.default_rng(seed)
    labels = (random.random(rows) < 0.2) * 1
    return random.normal(size=rows) + 1.5 * labels, labels


def flagged(rule, measurements):
    return rule.probabilities(expit(measurements - 2))[:, 1].mean()


def customers(count, seed):
    """Half have one row and half have nine, which are all alike. The large ones score lower."""
    random = np.random.default_rng(seed)
    sizes, labels = random.choice([1, 9], count), random.integers(2, size=count)
    x = random.normal(size=count) + labels * np.where(sizes == 1, 2.5, 1.5)
    cluster = np.repeat(np.arange(count), sizes)
    return lpd.Problem.from_scores(expit(x - 2)[cluster], labels=labels[cluster], cluster=cluster)


def test_a_rate_over_the_rows_of_unequal_clusters_holds():
    misses = []
    for seed in range(30):
        solution = lpd.solve(customers(800, seed), limits="miss(1) <= 15%", confidence=0.9)
        recalls = [flagged(solution.rule, NORMAL + mean) for mean in (2.5, 1.5)]
        misses.append(1 - np.dot([0.1, 0.9], recalls))
    # Tests on the rows themselves break it about ten times.
    assert np.sum(np.array(misses) > 0.15) <= 3
    assert np.mean(misses) > 0.085
    assert "no new cluster has more rows than the largest" in solution.notes[1]


def test_copies_within_a_cluster_do_not_tighten_a_bound():
    x, labels = two_normals(1_500, 0)
    rule = lpd.solve(lpd.Problem.from_scores(expit(x - 2), labels=labels)).rule
    goal, ends = read_goal(Goal(), (), limits="precision(1) >= 50%"), []
    for copies in (2, 20):
        rows = np.repeat(np.arange(1_500), copies)
        problem = lpd.Problem.from_scores(expit(x - 2)[rows], labels=labels[rows], cluster=rows)
        problem, bound = bind(problem, goal)
        sample = problem.source.sample()
        drawn = Drawn(sample, rule.shares(sample))
        ends.append(LimitBounds(problem, bound.limits[0]).ends(drawn, drawn, 0.05)[:, 0])
    assert ends[0] == pytest.approx(ends[1])
    is_flagged = rule.probabilities(expit(x - 2))[:, 1]
    hits, taken = is_flagged @ labels, is_flagged.sum()
    assert 0 < beta.ppf(0.05, hits, taken - hits + 1) - ends[0][0] < 0.08


def test_no_cluster_both_shapes_a_rule_and_tests_it(monkeypatch):
    splits, split = [], GuaranteeSetting.split

    def watched(setting, share):
        splits.append(split(setting, share))
        return splits[-1]

    monkeypatch.setattr(GuaranteeSetting, "split", watched)
    x, labels = two_normals(3_000, 0)
    problem = lpd.Problem.from_scores(expit(x - 2), labels=labels, cluster=np.arange(3_000) // 3)
    lpd.solve(problem, limits="precision(1) >= 40%", confidence=0.9)
    ((first, rest),) = splits
    assert len(first) + len(rest) == 3_000
    assert not set(first.clusters) & set(rest.clusters)


def test_reweighted_classes_in_clusters_are_refused():
    with pytest.raises(lpd.InputError, match=r"with clusters, .* reweights the classes"):
        lpd.solve(customers(200, 0), limits="balanced_accuracy >= 60%", confidence=0.9)


def test_a_tie_is_split_at_the_promised_risk():
    # Three scores. The lowest holds 30% of the second class, so a cap of 10% lies inside it.
    scores, chances, misses = np.array([0.1, 0.3, 0.7]), [[0.7, 0.2, 0.1], [0.3, 0.3, 0.4]], []
    for seed in range(150):
        random = np.random.default_rng(seed)
        counts = np.ravel([random.multinomial(500, row) for row in chances])
        labels = np.repeat([0, 1], 3)
        problem = lpd.Problem.from_scores(np.tile(scores, 2), labels=labels, counts=counts)
        rule = lpd.solve(problem, limits="miss(1) <= 10%", confidence=0.8).rule
        misses.append(rule.probabilities(scores)[:, 0] @ chances[1])
    assert np.sum(np.array(misses) > 0.1) <= 0.2 * 150
    # Distinct scores would allow 43 misses, for a mean rate of 44 / 501.
    assert np.mean(misses) == pytest.approx(44 / 501, abs=0.006)


@pytest.mark.parametrize("deterministic", [False, True])
def test_a_precision_splits_a_tie_unless_the_rule_may_not_draw(deterministic):
    # The top score is 90% precise, and with all of the next it is 65%. A third of that gives 77.5%.
    scores, counts = np.array([0.1, 0.4, 0.9]), [9_000, 3_000, 500, 1_000, 2_000, 4_500]
    labels = np.repeat([0, 1], 3)
    problem = lpd.Problem.from_scores(np.tile(scores, 2), labels=labels, counts=counts)
    goal = "maximize recall(1)", "precision(1) >= 77.5%"
    rule = lpd.solve(problem, *goal, confidence=0.95, deterministic=deterministic).rule
    expected = [0, 0, 1] if deterministic else [0, 0.29, 1]
    assert rule.probabilities(scores)[:, 1] == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("seed", range(6))
def test_two_rates_are_held_by_exact_tests_at_half_the_risk(seed):
    x, labels = two_normals(2_000, seed)
    problem = lpd.Problem.from_scores(expit(x - 2), labels=labels)
    for objective, at, cap in (("minimize share(1)", 0, 0.2), ("maximize share(1)", 1, 0.4)):
        rows = np.sum(labels == 1 - at)
        most = np.flatnonzero(binom.cdf(np.arange(rows), rows, cap) <= 0.025).max()
        solution = lpd.solve(problem, objective, TWO_LIMITS, confidence=0.95)
        assert solution.limits[at].value * rows == pytest.approx(most)


def test_rates_that_push_the_same_way_share_one_risk():
    x, labels = two_normals(2_000, 0)
    problem = lpd.Problem.from_scores(expit(x - 2), labels=labels)
    one, two = (
        lpd.solve(problem, limits=limits, confidence=0.95).value
        for limits in (["miss(1) <= 20%"], ["miss(1) <= 20%", "share(1) >= 5%"])
    )
    assert one == two


@pytest.mark.parametrize("sign", [1, -1])
def test_two_rates_are_held_on_a_raw_score_of_either_sign(sign):
    for seed in range(6):
        x, labels = two_normals(2_400, seed)
        rows = {"bureau": sign * np.round(4 * x), "label": labels}
        problem = lpd.Problem.from_scores(rows, [0, 1], labels="label", raw=["bureau"])
        rule = lpd.solve(problem, limits=TWO_LIMITS, confidence=0.95).rule
        points = np.arange(-30, 31)
        shares = rule.probabilities({"bureau": sign * points})[:, 1]
        false_alarm, recall = (
            shares @ (ndtr((points + 0.5) / 4 - mean) - ndtr((points - 0.5) / 4 - mean))
            for mean in (0, 1.5)
        )
        assert 0.8 < recall < 0.88
        assert false_alarm < 0.4


def test_a_precision_and_a_recall_are_held_by_one_threshold():
    for seed in range(6):
        x, labels = two_normals(3_000, seed)
        problem = lpd.Problem.from_scores(expit(x - 2), labels=labels)
        limits = ["precision(1) >= 50%", "recall(1) >= 50%"]
        rule = lpd.solve(problem, limits=limits, confidence=0.95).rule
        hits, alarms = 0.2 * flagged(rule, NORMAL + 1.5), 0.8 * flagged(rule, NORMAL)
        assert hits > max(alarms, 0.1)


def test_a_weighted_recall_costs_no_more_than_the_cheapest_safe_constant():
    x, labels = two_normals(300, 0)
    amounts = {"amounts": {"money": np.exp(x[::-1])}, "bounds": {"money": [0, 1e6]}}
    problem = lpd.Problem.from_scores(expit(x - 2), labels=labels, **amounts)
    goal = "minimize share(1)", "recall(1, weight=money) >= 95%"
    solution = lpd.solve(problem, *goal, confidence=0.95)
    assert solution.value <= 0.9501
    assert solution.limits[0].met


def test_the_constant_to_dilute_with_is_chosen_without_the_tested_rows(monkeypatch):
    mixtures, diluted = [], GuaranteeSetting.diluted

    def watched(setting, model, rule, ends, mixture, tested):
        mixtures.extend([] if rule is None else [mixture])
        return diluted(setting, model, rule, ends, mixture, tested)

    monkeypatch.setattr(GuaranteeSetting, "diluted", watched)
    x, labels = two_normals(600, 0)
    problem = lpd.Problem.from_scores(expit(x - 2), labels=labels, groups={"g": np.arange(600) % 2})
    limits = [f"gap({rate}(1), by=g) <= 5%" for rate in ("recall", "false_alarm")]
    lpd.solve(problem, limits=limits, confidence=0.95)
    # Every constant is safe for a gap, yet only one meets the tested rows' bounds.
    assert len(mixtures) == 1


@pytest.mark.parametrize("risk", [0.05, 0.001])
def test_the_tightenings_lose_less_than_even_steps_over_the_same_range(risk):
    fits = refits.tightenings(risk, fewer=0.5**0.5)[::-1]
    needed = 1 + 3**0.5 / norm.isf(risk) * NORMAL
    assert np.mean(needed > fits[-1]) < 0.005
    inside = needed[(needed > fits[0]) & (needed <= fits[-1])]
    ours, even = (
        np.mean(steps[np.searchsorted(steps, inside)] - inside)
        for steps in (fits, np.linspace(fits[0], fits[-1], len(fits)))
    )
    assert ours < 0.9 * even
