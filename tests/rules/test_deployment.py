"""What a deployed rule must get right, for every kind of rule on scores."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lpdecide as lpd
from tests.data import labelled, two_groups

KINDS = {
    "unlabelled": (3, False),
    "thresholds": (2, True),
    "search": (3, True),
}
LIMITS = ["share(0) <= 21.37%", "recall(1) >= 0.8123"]


@pytest.fixture(params=KINDS, scope="module")
def fitted(request):
    """Scores rounded to one decimal, so that many rows tie at the optimum."""
    classes, with_labels = KINDS[request.param]
    scores, labels = labelled(1_000, classes, 3)
    scores, labels = scores.round(1), labels if with_labels else None
    problem = lpd.Problem.from_scores(scores, labels=labels)
    return scores, labels, lpd.solve(problem, limits=LIMITS)


def test_a_row_with_an_id_gets_one_decision_wherever_it_comes(fitted, tmp_path):
    scores, _, solution = fitted
    rule, ids = solution.rule, np.arange(len(scores))
    assert (rule.probabilities(scores).max(axis=1) < 1).sum() > 5
    together = rule.decide(scores, ids=ids)
    order = np.random.default_rng(0).permutation(len(ids))
    rule.save(tmp_path / "rule.json")
    reloaded = lpd.load_rule(tmp_path / "rule.json")
    assert (rule.decide(scores[order], ids=ids[order]) == together[order]).all()
    assert [rule.decide(scores[[i]], ids=[i])[0] for i in ids] == together.tolist()
    assert (reloaded.decide(scores, ids=[str(i) for i in ids]) == together).all()
    assert (rule.decide(scores, ids=ids, seed=1) != together).any()


def test_draws_follow_the_probabilities(fitted):
    scores, _, solution = fitted
    shares = solution.rule.probabilities(scores)
    row = shares.max(axis=1).argmin()
    alone = [solution.rule.decide(scores[[row]])[0] for _ in range(400)]
    assert len(set(alone)) > 1
    copies = np.repeat(scores[[row]], 20_000, axis=0)
    for options in ({"seed": 0}, {"ids": range(20_000)}):
        counts = np.bincount(solution.rule.decide(copies, **options), minlength=shares.shape[1])
        assert counts / 20_000 == pytest.approx(shares[row], abs=0.015)


def test_a_saved_rule_reproduces_its_rates_on_its_own_rows(fitted, tmp_path):
    scores, labels, solution = fitted
    solution.rule.save(tmp_path / "rule.json")
    shares = lpd.load_rule(tmp_path / "rule.json").probabilities(scores)
    truth = scores[:, 1] / scores.sum(axis=1) if labels is None else labels == 1
    rates = [shares[:, 0].mean(), shares[:, 1] @ truth / truth.sum()]
    assert rates == pytest.approx([limit.value for limit in solution.limits], abs=1e-9)
    assert (tmp_path / "rule.json").stat().st_size < 10_000


def test_score_columns_match_by_name(fitted):
    scores, _, solution = fitted
    columns = {f"p_{c}": scores[:, c] for c in reversed(range(scores.shape[1]))}
    for rows in (columns, pd.DataFrame(columns).assign(note="x"), pl.DataFrame(columns)):
        assert (solution.rule.probabilities(rows) == solution.rule.probabilities(scores)).all()
    with pytest.raises(lpd.InputError, match="no column 'p_0'"):
        solution.rule.probabilities({"p_a": [0.5], "p_b": [0.5]})


@pytest.mark.parametrize("labels", [None, [1, 1, 1, 1, 0]])
def test_tied_rows_share_the_room_and_a_batch_fills_it_exactly(labels):
    scores = np.array([1, 1, 1, 1, 0.2])
    rule = lpd.solve(
        lpd.Problem.from_scores(scores, labels=labels),
        limits="share(1) <= 2/5",
        confidence="fitted",
    ).rule
    assert rule.probabilities(scores)[:, 1] == pytest.approx([0.5, 0.5, 0.5, 0.5, 0])
    picks = np.array([rule.decide(scores, batch=True, seed=seed) for seed in range(30)])
    assert (picks.sum(axis=1) == 2).all()
    assert picks.any(axis=0).tolist() == [True, True, True, True, False]


@pytest.mark.parametrize("with_labels", [False, True])
def test_a_batch_over_capacity_keeps_the_rows_that_gain_most(with_labels):
    scores, labels = labelled(2000, 2, 0)
    problem = lpd.Problem.from_scores(scores, labels=labels if with_labels else None)
    rule = lpd.solve(problem, limits="share(1) <= 20%").rule
    crowded = np.random.default_rng(1).uniform(0.7, 1, 103)
    chosen = rule.decide(crowded, batch=True)
    assert set(np.flatnonzero(chosen)) == set(np.argsort(-crowded)[:20])


def test_a_row_that_loses_its_place_does_not_overfill_another_action():
    scores, _ = labelled(1000, 3, 0)
    limits = ["share(0) <= 20%", "share(1) <= 30%"]
    rule = lpd.solve(lpd.Problem.from_scores(scores), limits=limits).rule
    crowded = np.random.default_rng(1).dirichlet([6, 3, 0.2], 200)
    assert np.bincount(rule.decide(crowded, batch=True)).tolist() == [40, 60, 100]


@pytest.mark.parametrize("kind", KINDS)
def test_counts_equal_repeated_rows(kind):
    classes, with_labels = KINDS[kind]
    scores, labels = labelled(300, classes, 4)
    weights = np.arange(300) % 3
    solutions = [
        lpd.solve(
            lpd.Problem.from_scores(
                scores[rows], labels=labels[rows] if with_labels else None, **w
            ),
            limits=LIMITS,
        )
        for rows, w in [(slice(None), {"counts": weights}), (np.repeat(range(300), weights), {})]
    ]
    first, second = (solution.rule.probabilities(scores) for solution in solutions)
    assert solutions[0].value == pytest.approx(solutions[1].value, abs=1e-12)
    assert first == pytest.approx(second, abs=1e-9)


def test_negative_weights_are_refused():
    with pytest.raises(lpd.InputError, match=r"row 1 .*negative"):
        lpd.Problem.from_scores([0.2, 0.6], weights=[1, -1])


@pytest.mark.parametrize("with_labels", [False, True])
def test_groups_must_be_known_and_one_group_is_no_constraint(with_labels):
    scores, labels, groups = two_groups(600, 0)
    known = {"labels": labels} if with_labels else {}
    limit = "gap(recall(1)) <= 0"
    rule = lpd.solve(lpd.Problem.from_scores(scores, groups=groups, **known), limits=limit).rule
    with pytest.raises(lpd.InputError, match="unknown group 'west'"):
        rule.decide([0.5, 0.5], groups=["north", "west"])
    with pytest.raises(lpd.InputError, match="needs its group"):
        rule.decide([0.5])
    alone = lpd.Problem.from_scores(scores, groups=["all"] * 600, **known)
    assert lpd.solve(alone, limits=limit).value == pytest.approx(lpd.solve(alone).value)


def test_a_gap_names_the_group_that_lacks_the_class():
    problem = lpd.Problem.from_scores([0.1, 0.9, 0.2], labels=[0, 1, 0], groups=["a", "a", "b"])
    with pytest.raises(lpd.InputError, match="group 'b' has no row of the class '1'"):
        lpd.solve(problem, limits="gap(recall(1)) <= 0.1", confidence="fitted")


@pytest.mark.parametrize("names", [(0, 2), (-1, 1), (False, True), ("no", "007")])
def test_labels_come_back_as_given(names, tmp_path):
    scores, labels = labelled(200, 2, 0)
    given = [names[label] for label in labels]
    problem = lpd.Problem.from_scores(scores, names, labels=given, actions=[*names, "reject"])
    lpd.solve(problem, limits="error <= 5%").rule.save(tmp_path / "rule.json")
    chosen = lpd.load_rule(tmp_path / "rule.json").decide(scores)
    assert {(type(v), v) for v in chosen} == {(type(v), v) for v in (*names, "reject")}


@pytest.mark.parametrize("classes", [2, 3])
def test_constant_scores_give_the_best_constant_rule(classes):
    scores = np.tile(np.eye(classes)[0] * 0.7 + 0.3 / classes, (90, 1))
    labels = np.append(np.arange(30) % classes, np.ones(60, int))
    solution = lpd.solve(lpd.Problem.from_scores(scores, labels=labels))
    assert solution.value == pytest.approx((labels == 1).mean())
    assert set(solution.rule.decide(scores)) == {1}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ([2.3, -1.1], "logits"),
        ([np.nan, 0.5], "not a probability"),
        ([0.7, 0.7], "sum to 1.4"),
        ([0, 0], "sum to 0"),
    ],
)
def test_bad_scores_are_refused_by_row_in_fitting_and_in_deciding(row, cause):
    scores = np.full((100_000, 2), 0.5)
    rule = lpd.solve(lpd.Problem.from_scores(scores)).rule
    scores[77_777] = row
    for use in (lpd.Problem.from_scores, rule.decide):
        with pytest.raises(lpd.InputError, match=f"row 77777.*{cause}"):
            use(scores)


def test_intervals_cover_the_truth():
    source = lpd.Problem.from_scores(labelled(200_000, 2, 999)[0], loss=[[0, 1], [4, 0]])
    truth = lpd.solve(source, limits="miss(1) <= 5%")
    covered = np.zeros(2)
    for seed in range(200):
        scores, labels = labelled(500, 2, seed)
        new = lpd.Problem.from_scores(scores, labels=labels, loss=[[0, 1], [4, 0]])
        found = lpd.evaluate(truth.rule, new)
        pairs = [(found.interval, truth.value), (found.limits[0].interval, truth.limits[0].value)]
        covered += [low <= value <= high for (low, high), value in pairs]
    assert (covered >= 180).all()
    assert (covered < 200).all()
