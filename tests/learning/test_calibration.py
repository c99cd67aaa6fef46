"""The calibration learns what the scores leave out, and leaves good scores alone."""

import numpy as np
import pytest
from scipy.special import expit, ndtri, softmax
from sklearn.linear_model import LogisticRegression

import lpdecide as lpd
from lpdecide.learning.calibrator import Calibrator

# A standard normal without noise.
NORMAL = ndtri((np.arange(2_000) + 0.5) / 2_000)
BY_AMOUNT = {"loss": [[0, 1], ["amount", 0]]}
LOOSE_GAP = "gap(share(1)) <= 100%"
# Each turns a normal number into an amount.
AMOUNTS = {
    "positive": lambda u: 3 * np.exp(u),
    "often 0": lambda u: np.where(u > -0.5, 3 * np.exp(u), 0),
    "of both signs": lambda u: 3 * np.sinh(u + 0.7),
}


def labels_for(logits, random):
    return (random.random(len(logits)) < expit(logits)) * 1


def calibration_of(problem):
    return Calibrator(problem, problem.scores.sample()).calibration()


def share_lost(flagged, worth):
    """Of the best rule's gain over the better constant action."""
    best = worth.clip(0).mean()
    return (best - (flagged * worth).mean()) / (best - max(worth.mean(), 0))


@pytest.mark.parametrize("kind", AMOUNTS)
def test_an_amount_that_the_score_left_out_is_learned(kind):
    random, amount_of = np.random.default_rng(0), AMOUNTS[kind]
    z, u = random.normal(size=(2, 8_000))
    amounts, labels = {"amount": amount_of(u)}, labels_for(z - 1 - 1.5 * u, random)
    problem = lpd.Problem.from_scores(expit(z - 1), labels=labels, amounts=amounts, **BY_AMOUNT)
    z, u = random.normal(size=(2, 20_000))
    chance, amount = expit(z - 1 - 1.5 * u), amount_of(u)
    flagged = lpd.solve(problem).rule.probabilities(expit(z - 1), amounts={"amount": amount})[:, 1]
    assert share_lost(flagged, chance * amount - (1 - chance)) < 0.03


@pytest.mark.parametrize("kind", AMOUNTS)
def test_an_amount_that_tells_nothing_is_left_out(kind):
    kept = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        z, u = random.normal(size=(2, 2_000))
        given = {"labels": labels_for(z, random), "amounts": {"amount": AMOUNTS[kind](u)}}
        kept += len(calibration_of(lpd.Problem.from_scores(expit(z), **given, **BY_AMOUNT)).columns)
    assert kept <= 3


def test_each_group_is_cut_where_its_own_slope_says():
    random, slopes = np.random.default_rng(0), np.array([2.0, 1.0, 0.5])
    group, z = random.integers(3, size=30_000), 1.5 * random.normal(size=30_000)
    labels = labels_for(slopes[group] * z - 1, random)
    problem = lpd.Problem.from_scores(expit(z - 1), labels=labels, groups=group)
    rule, z = lpd.solve(problem, limits=LOOSE_GAP).rule, 1.5 * NORMAL
    cuts = [z[rule.decide(expit(z - 1), groups=[at] * len(z)) == 1].min() for at in range(3)]
    assert cuts == pytest.approx(1 / slopes, rel=0.1)


def test_a_group_whose_labels_run_backwards_keeps_its_scores_in_order():
    random = np.random.default_rng(0)
    group, z = (random.random(6_000) < 0.2) * 1, 1.5 * random.normal(size=6_000)
    given = {"labels": labels_for(np.where(group, -z, z), random), "groups": group}
    problem = lpd.Problem.from_scores(expit(z), **given)
    model = calibration_of(lpd.solve(problem, limits=LOOSE_GAP).problem).classes
    assert 0 < 1 + model.slopes[0][1] < 0.05


@pytest.mark.parametrize("groups", [2, 10])
def test_groups_that_are_alike_get_no_effects_or_slopes(groups):
    apart = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        z, group = 1.5 * random.normal(size=3_000) - 1, random.integers(groups, size=3_000)
        problem = lpd.Problem.from_scores(expit(2 * z), labels=labels_for(z, random), groups=group)
        model = calibration_of(lpd.solve(problem, limits=LOOSE_GAP).problem).classes
        apart += bool(model.slopes) or model.effects[0].any()
    assert apart <= 2


def test_ten_classes_on_few_rows_do_as_well_as_the_top_score():
    def draw(rows, random):
        labels = random.integers(10, size=rows)
        return random.normal(size=(rows, 10)) + 2 * np.eye(10)[labels], labels

    new, lost = draw(5_000, np.random.default_rng(99))[0], []
    truth = softmax(2 * new, axis=1)
    for seed in range(15):
        x, labels = draw(300, np.random.default_rng(seed))
        rule = lpd.solve(lpd.Problem.from_scores(softmax(4 * x, axis=1), labels=labels)).rule
        right = (rule.probabilities(softmax(4 * new, axis=1)) * truth).sum(axis=1)
        lost.append((truth.max(axis=1) - right).mean())
    assert np.mean(lost) < 0.002


@pytest.mark.parametrize(
    ("mean", "sharpened", "missed"), [(-1, 1, 1), (-1, 2, 1), (-1, 1, 5), (-3.5, 1, 5)]
)
def test_few_rows_hardly_move_a_cut_off_that_is_right(mean, sharpened, missed):
    new, lost = 1.5 * NORMAL + mean, []
    for seed in range(40):
        random = np.random.default_rng(seed)
        z = 1.5 * random.normal(size=300) + mean
        given = {"labels": labels_for(z, random), "loss": [[0, 1], [missed, 0]]}
        rule = lpd.solve(lpd.Problem.from_scores(expit(sharpened * z), **given)).rule
        flagged = rule.probabilities(expit(sharpened * new))[:, 1]
        lost.append(share_lost(flagged, (1 + missed) * expit(new) - 1))
    assert np.mean(lost) < (0.005 if missed == 1 else 0.015)


def test_scores_that_are_far_off_get_the_line_of_a_logistic_regression():
    random = np.random.default_rng(0)
    z = 1.5 * random.normal(size=5_000)
    labels = labels_for(0.5 * z - 1.5, random)
    plain = LogisticRegression(C=1e6).fit(z[:, None], labels)
    weights = calibration_of(lpd.Problem.from_scores(expit(z), labels=labels)).classes.weights
    assert weights[:, 1] == pytest.approx([*plain.intercept_, *plain.coef_[0]], abs=0.02)


def test_a_rare_class_that_was_oversampled_is_evidence_for_all_its_rows():
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1], 300)
    # The true log odds are z. The scores are a log odds of 1 too high.
    z = 1.5 * random.normal(size=600) + 1.5**2 * (labels - 0.5) + np.log(0.003)
    given = {"labels": labels, "weights": np.where(labels, 0.003, 1)}
    problem = lpd.Problem.from_scores(expit(z + 1), **given)
    found = calibration_of(problem).probabilities(problem.scores.sample(), problem.features)
    assert np.median(found[:, 1] / expit(z)) == pytest.approx(1, abs=0.2)


def test_copies_of_a_row_in_its_cluster_are_no_more_evidence():
    kept = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        z, u = random.normal(size=(2, 500))
        z, u, labels, cluster = np.repeat([z, u, labels_for(z, random), range(500)], 20, axis=1)
        given = {"labels": labels.astype(int), "cluster": cluster, "amounts": {"amount": np.exp(u)}}
        kept += len(calibration_of(lpd.Problem.from_scores(expit(z), **given, **BY_AMOUNT)).columns)
    assert kept <= 2


def test_a_class_that_goes_with_small_and_large_amounts_is_learned():
    random = np.random.default_rng(0)
    z, u = random.normal(size=(2, 5_000))
    given = {"labels": labels_for(z + abs(u) - 1, random), "amounts": {"amount": np.exp(u)}}
    problem = lpd.Problem.from_scores(expit(z), **given, **BY_AMOUNT)
    found = calibration_of(problem).probabilities(problem.scores.sample(), problem.features)
    assert np.abs(found[:, 1] - expit(z + abs(u) - 1)).mean() < 0.03


@pytest.mark.parametrize("limits", [None, "share(0) <= 100%"])
def test_a_constant_action_does_not_win_for_want_of_a_large_loss_among_the_rows(limits):
    random = np.random.default_rng(12)
    u, z = random.normal(size=3_000), 1.5 * random.normal(size=3_000) - 3.5
    given = {"labels": labels_for(z - u, random), "amounts": {"amount": 100 * np.exp(1.5 * u)}}
    problem = lpd.Problem.from_scores(expit(z), **given, loss=[[0, 30], ["amount", 30]])
    solution = lpd.solve(problem, limits=limits)
    assert solution.value > np.mean(given["labels"] * given["amounts"]["amount"])
    assert solution.rule.decide([0.5], amounts={"amount": [1_000]}).tolist() == [1]
