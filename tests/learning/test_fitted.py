"""``confidence: fitted`` on many classes, or with amounts."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import lpdecide as lpd
from tests.data import labelled

REJECT = [0, 1, 2, "reject"]
LOSS = np.array([[0, 1, 3], [3, 0, 1], [8, 3, 0]])
solve = partial(lpd.solve, confidence="fitted")


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_rejecting_is_never_worse_than_a_threshold_on_the_top_score(seed, deterministic):
    scores, labels = labelled(600, 3, seed, sharpen=2)
    top, wrong = scores.max(axis=1), scores.argmax(axis=1) != labels
    plain = max((top >= t).mean() for t in top if wrong[top >= t].mean() <= 0.15)
    problem = lpd.Problem.from_scores(scores, labels=labels, actions=REJECT)
    solution = solve(
        problem, "minimize share(reject)", "accepted_error <= 15%", deterministic=deterministic
    )
    shares = solution.rule.probabilities(scores)
    accepted, right = shares[:, :3].sum(), shares[np.arange(600), labels].sum()
    assert (solution.status, solution.gap) == ("feasible", None)
    assert 1 - solution.value == pytest.approx(accepted / 600)
    assert accepted / 600 >= plain - 1e-9
    assert 1 - right / accepted <= 0.15 + 1e-9
    assert np.isin(shares, (0, 1)).all() or not deterministic


@pytest.mark.parametrize("seed", range(3))
def test_a_miss_cap_is_never_worse_than_a_threshold_on_that_score(seed):
    scores, labels = labelled(500, 3, seed, sharpen=2)
    plain = min(
        LOSS[labels, chosen].mean()
        for others in (scores[:, :2].argmax(axis=1), (scores @ LOSS)[:, :2].argmin(axis=1))
        for chosen in np.where(scores[:, 2] >= scores[:, 2:], 2, others)
        if (chosen[labels == 2] != 2).mean() <= 0.03
    )
    problem = lpd.Problem.from_scores(scores, labels=labels, loss=LOSS)
    assert solve(problem, limits="miss(2) <= 3%").value <= plain + 1e-9


def test_overconfident_scores_keep_their_limit_on_new_rows_only_with_labels():
    new_scores, new_labels = labelled(30_000, 3, 1, sharpen=3)
    new = lpd.Problem.from_scores(new_scores, labels=new_labels, actions=REJECT)
    errors = []
    # One sample's rule is off by 0.008 by chance alone, so four are averaged.
    for seed, has_labels in [(0, True), (2, True), (3, True), (4, True), (0, False)]:
        scores, labels = labelled(6000, 3, seed, sharpen=3)
        known = labels if has_labels else None
        problem = lpd.Problem.from_scores(scores, labels=known, actions=REJECT)
        solution = solve(problem, "minimize share(reject)", "accepted_error <= 10%")
        errors.append(lpd.evaluate(solution.rule, new).limits[0].value)
    assert np.mean(errors[:-1]) == pytest.approx(0.1, abs=0.015)
    assert errors[-1] > 0.2
    assert "no labels have checked" in str(solution)


def test_the_estimate_for_new_rows_is_not_flattered_by_the_fit():
    random = np.random.default_rng(0)
    noise = lpd.Problem.from_scores(random.random(400), labels=np.arange(400) % 2)
    solution = solve(noise, "maximize recall(1)", "false_alarm(1) <= 30%")
    new = solution.held_out
    assert solution.value - solution.limits[0].value > new.value - new.limits[0].value
    assert new.interval[0] < new.limits[0].value < new.interval[1]
    assert str(solution).index("On new rows") < str(solution).index("fitted rows")
    assert solution.to_dict()["held_out"]["limits"][0]["interval"] == new.limits[0].interval


@pytest.mark.parametrize("deterministic", [False, True])
def test_parity_holds_between_three_groups_with_three_classes(deterministic):
    scores, labels = labelled(1500, 3, 2)
    groups = np.digitize(scores[:, 0] + np.random.default_rng(0).random(1500), [0.6, 1.0])
    problem = lpd.Problem.from_scores(scores, labels=labels, groups=groups)
    solution = solve(problem, limits="gap(share(0)) <= 3%", deterministic=deterministic)
    shares = solution.rule.probabilities(scores, groups=groups)
    assert np.ptp([shares[groups == g, 0].mean() for g in range(3)]) <= 0.03 + 1e-9
    assert solution.value > 0.55 > np.bincount(labels).max() / 1500


def test_a_search_that_finds_nothing_does_not_say_that_nothing_exists():
    scores, labels = labelled(300, 3, 0)
    problem = lpd.Problem.from_scores(scores, labels=labels)
    with pytest.raises(lpd.SolverError, match=r"found no rule.*one may exist"):
        solve(problem, limits="error <= 1%")


def test_amounts_are_counted_on_the_labels():
    path = Path(__file__).parents[2] / "cases" / "credit-review.yaml"
    rows = np.genfromtxt(path.with_name("german_scores.csv"), delimiter=",", names=True, dtype=None)
    solution = solve(lpd.load_case(path))
    shares = solution.rule.probabilities({name: rows[name] for name in rows.dtype.names})
    bad, amount = rows["label"] == "bad", rows["amount"]
    losses = np.column_stack([0.5 * amount * bad, np.full(len(bad), 50), 0.1 * amount * ~bad])
    assert solution.rule.actions == ("approve", "review", "decline")
    assert solution.value == pytest.approx((shares * losses).sum() / len(bad))
    assert shares[:, 1].mean() <= 0.1 + 1e-10


@pytest.mark.parametrize(
    ("name", "holds"),
    [
        ("steel-reject", lambda solution: 1 - solution.value >= 0.584),
        ("adult-parity", lambda solution: solution.value >= 0.8679),
        ("transrisk-opportunity", lambda solution: abs(solution.value - 0.0710207660176) < 1e-11),
        ("letter-maximin-from-scores", lambda solution: solution.method == "smoothing"),
    ],
)
def test_real_jobs(shared, name, holds):
    solution = solve(lpd.load_case(shared / "cases" / "real" / f"{name}.yaml"))
    assert holds(solution)
    assert all(limit.met for limit in solution.limits)
    assert len(solution.lines()) < 60


def test_a_class_that_is_never_wrong_is_accepted_when_no_common_threshold_will_do():
    guessed = np.arange(300) % 3
    labels = np.where((guessed > 0) & (np.arange(300) < 60), 3 - guessed, guessed)
    problem = lpd.Problem.from_scores(np.eye(3)[guessed], labels=labels, actions=REJECT)
    solution = solve(problem, "minimize share(reject)", "accepted_error <= 0")
    assert solution.value == pytest.approx(2 / 3)
