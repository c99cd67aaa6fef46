"""The root search, the margins for unequal rows, and what is said when no rule is found."""

import numpy as np
import pytest
from scipy.special import expit, logit, ndtri

import lpdecide as lpd
from lpdecide.learning.offsets import Offsets
from tests.data import sample_problem

NORMAL_GRID = ndtri((np.arange(20_000) + 0.5) / 20_000)


def counted_solves(monkeypatch):
    """A list that grows by one with each solve of the model."""
    solves, program = [], Offsets.program
    monkeypatch.setattr(Offsets, "program", lambda self: solves.append(1) or program(self))
    return solves


def test_one_limit_ends_at_the_count_that_its_half_row_allows(monkeypatch):
    """A ripple in the true chances is beyond the calibration, so only the search can find it."""
    solves, seeds = counted_solves(monkeypatch), range(12)
    for seed in seeds:
        random = np.random.default_rng(seed)
        z = random.normal(size=1_500)
        labels = 1 * (random.random(1_500) < expit(z + 2 * np.sin(9 * z)))
        problem = lpd.Problem.from_scores(expit(z), labels=labels)
        rule = lpd.solve(problem, "minimize share(1)", "miss(1) <= 10%").rule
        misses = rule.probabilities(expit(z))[labels == 1, 0].sum()
        assert misses == pytest.approx(np.floor(0.1 * (labels.sum() + 1) - 0.5), abs=1)
        assert (misses + 0.5) / (labels.sum() + 1) <= 0.1
    assert len(solves) / len(seeds) <= 7


def case_control(rows, prior, distance, seed):
    """Half of the rows are of each class, and their scores are calibrated for the prior."""

    def score(x):
        return expit(distance * x - distance**2 / 2 + logit(prior))

    labels = np.arange(rows) % 2
    scores = score(np.random.default_rng(seed).normal(size=rows) + distance * labels)
    return lpd.Problem.from_scores(scores, labels=labels, prior=[1 - prior, prior]), score


@pytest.mark.parametrize("objective", ["maximize recall(1)", "bayes"])
def test_a_precision_that_one_heavy_row_would_break_is_refused(objective):
    """All 500 cases together weigh as much as 5 controls, and a rule flags under half of them."""
    problem, limit = case_control(1_000, 0.01, 2.5, 0)[0], "precision(1) >= 80%"
    with pytest.raises(lpd.SolverError, match=r"too few effective rows.* takes 4 .*fitted"):
        lpd.solve(problem, objective, limit)
    assert lpd.solve(problem, objective, limit, confidence="fitted").limits[0].met


@pytest.mark.parametrize("bound", [0.3, 0.7])
def test_a_precision_leaves_room_for_half_a_heavy_row(bound):
    for seed in range(8):
        problem = case_control(1_000, 0.02, 3, seed)[0]
        solution = lpd.solve(problem, "maximize recall(1)", f"precision(1) >= {bound}")
        alarms, recall = solution.given_class[:, 1]
        hits, false_alarms = 0.02 * (recall + 0.5 / 500), 0.98 * (alarms + 0.5 / 500)
        assert hits / (hits + false_alarms) >= bound


def test_a_share_below_the_weight_of_one_row_is_not_left_to_a_count_of_0():
    """A control weighs 0.198%, and about one lies beyond the highest of them on new rows."""
    problem = case_control(1_000, 0.01, 2.5, 0)[0]
    assert lpd.solve(problem, "maximize recall(1)", "share(1) <= 0.15%").value == 0
    assert lpd.solve(problem, "maximize recall(1)", "share(1) <= 1%").value > 0.3


def test_a_recall_weighted_by_a_heavy_tail_gets_a_rule_that_holds_on_average():
    z, size = (axis.ravel() for axis in np.meshgrid(NORMAL_GRID[50::100], NORMAL_GRID[250::500]))
    chances, new_amounts = expit(1.5 * z - 3.5), np.exp(2 * size)
    recalls, shares = [], []
    for seed in range(12):
        random = np.random.default_rng(seed)
        amounts = np.exp(2 * random.normal(size=2_000))
        scores = expit(1.5 * random.normal(size=2_000) - 3.5)
        labels = 1 * (random.random(2_000) < scores)
        problem = lpd.Problem.from_scores(scores, labels=labels, amounts={"amount": amounts})
        rule = lpd.solve(problem, "minimize share(1)", "recall(1, weight=amount) >= 95%").rule
        flagged = rule.probabilities(chances, amounts={"amount": new_amounts})[:, 1]
        recalls.append(np.average(flagged, weights=chances * new_amounts))
        shares.append(flagged.mean())
    assert np.mean(recalls) >= 0.95
    assert max(shares) < 0.95


def test_a_constant_action_is_never_better_where_a_limit_binds():
    """The scores are noise, so a rule that is fitted under the limits can only lose."""
    limits = ["gap(recall(1)) <= 2%", "gap(false_alarm(1)) <= 2%", "share(1) <= 99.99%"]
    for seed in range(6):
        random = np.random.default_rng(seed)
        labels, groups = 1 * (random.random(600) < 0.47), random.integers(3, size=600)
        scores = expit(random.normal(size=600) + 0.1 * labels)
        problem = lpd.Problem.from_scores(scores, labels=labels, groups=groups)
        solution = lpd.solve(problem, limits=limits)
        if seed in (0, 4):  # No limit binds, so they must change nothing.
            assert solution.shares == pytest.approx(lpd.solve(problem).shares)
        else:
            assert solution.value >= 1 - labels.mean() - 1e-9


def test_too_few_accepted_rows_are_named_as_the_cause():
    """There are 178 rows, but the 61st most confident is wrong, as is every fifth after it."""
    top = np.linspace(0.99, 0.5, 178)
    predicted = np.arange(178) % 3
    scores = np.where(np.eye(3)[predicted], top[:, None], (1 - top[:, None]) / 2)
    is_wrong = (np.arange(178) >= 60) & (np.arange(178) % 5 == 0)
    labels = (predicted + is_wrong) % 3
    problem = lpd.Problem.from_scores(scores, labels=labels, actions=["*", "reject"])
    goal = "minimize share(reject)", "accepted_error <= 1%"
    accepted = round(178 * (1 - lpd.solve(problem, *goal, confidence="fitted").value))
    message = f"too few rows: .* has {accepted} behind it, and it takes 99 .*confidence: fitted"
    with pytest.raises(lpd.SolverError, match=message):
        lpd.solve(problem, *goal)


def test_a_limit_that_leaves_no_room_for_a_margin_points_to_the_fitted_rows():
    problem = sample_problem(400, 2, 0)
    least = lpd.solve(problem, "minimize error", confidence="fitted").value
    with pytest.raises(lpd.SolverError, match=r"a rule meets the limits on these rows.*fitted"):
        lpd.solve(problem, limits=f"error <= {least + 1e-4}")
