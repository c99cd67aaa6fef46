"""Raw scores, blind groups and observed values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import lpdecide as lpd
from tests.data import population, sample_problem, source_problem

ROWS = pd.DataFrame(population(4_000, 2, 0)[0])


@pytest.mark.parametrize("confidence", ["average", "fitted", 0.9])
def test_a_raw_score_may_run_either_way(confidence):
    down, up = (
        lpd.solve(
            lpd.Problem.from_scores(sign * ROWS.bureau, labels=ROWS.label, raw=True),
            limits="miss(1) <= 10%",
            confidence=confidence,
        )
        for sign in (1, -1)
    )
    assert down.rule.decide([300, 900]).tolist() == up.rule.decide([-300, -900]).tolist() == [1, 0]
    assert down.value == pytest.approx(up.value, abs=0.03)
    assert down.value > 0.66
    assert str(down.rule).startswith("on bureau below 6")
    if confidence == "fitted":
        probabilities = lpd.Problem.from_scores(0.9 - ROWS.bureau / 2_000, labels=ROWS.label)
        exact = lpd.solve(probabilities, limits="miss(1) <= 10%", confidence="fitted")
        assert (down.status, down.value) == ("optimal", pytest.approx(exact.value))


def test_several_models_together_beat_each_alone():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=8_000)
    margin, logit = random.normal(2 * labels - 1, 1, (2, 8_000))
    rows = {"margin": -50 * margin, "other": 1 / (1 + np.exp(-logit)), "y": labels}
    solution = lpd.solve(lpd.Problem.from_scores(rows, labels="y", raw=True))
    assert solution.value == pytest.approx(0.9214, abs=0.008)  # The normal law at the root of 2.
    assert solution.rule.decide(np.array([[-90, 0.9], [90, 0.1]])).tolist() == [1, 0]


def test_logits_do_as_well_as_their_probabilities():
    rows, _ = population(3_000, 5, 0)
    scores = np.column_stack([rows[f"p_{at}"] for at in range(5)])
    values = [
        lpd.solve(lpd.Problem.from_scores(x, labels=rows["label"], raw=raw), "maximin").value
        for x, raw in ((scores, False), (3 * np.log(scores) + rows["pages"][:, None], True))
    ]
    assert values[1] == pytest.approx(values[0], abs=0.01)


def test_a_guess_lets_a_blind_rule_close_a_gap_more_cheaply():
    limit, values = "gap(share(1), by=lean) <= 3%", []
    random = np.random.default_rng(0)
    rows = ROWS.assign(lean=np.where(ROWS.p_1 + random.normal(0, 0.6, 4_000) > 0.4, "x", "y"))
    rows["guess"] = 1 / (1 + np.exp(random.normal(np.where(rows.lean == "x", -2, 2))))
    for blind in (["lean"], {"lean": {"x": "guess"}}, None):
        solution = lpd.solve(
            lpd.Problem.from_scores(rows, labels="label", blind=blind), limits=limit
        )
        taken = solution.rule.probabilities(rows.drop(columns="lean") if blind else rows)[:, 1]
        assert np.ptp(pd.Series(taken).groupby(rows.lean).mean()) <= 0.03
        values.append(solution.value)
    assert values[0] + 0.03 < values[1] < values[2] + 0.003


def test_a_blind_rule_needs_no_labels_and_works_beside_seen_groups_and_amounts():
    stakes = {
        "loss": {0: {0: 0, 1: "pages"}, 1: {0: 5, 1: 0}},
        "blind": {"region": {"west": "guess_west"}},
    }
    rows = ROWS.assign(half=ROWS.lot % 2)
    limits = ["share(1 | region=west) >= 45%", "share(1 | half=0) <= 35%"]
    solution = lpd.solve(lpd.Problem.from_scores(rows, **stakes), limits=limits)
    taken = solution.rule.probabilities(rows.drop(columns="region"))[:, 1]
    assert taken[rows.region == "west"].mean() == pytest.approx(0.452, abs=0.002)
    assert taken[rows.half == 0].mean() == pytest.approx(0.35, abs=0.002)


def offers(rows, seed):
    """Calls gain half of what is predicted, and cost more."""
    random = np.random.default_rng(seed)
    lift, cost = random.normal(1, 2, rows), random.uniform(1, 2, rows)
    came = {
        "gained": lift / 2 + random.normal(0, 2, rows),
        "paid": cost + random.exponential(0.5, rows),
    }
    return pd.DataFrame({"lift": lift, "cost": cost, "size": random.uniform(1, 2, rows), **came})


OBSERVED = {
    "gain": {"none": 0, "call": "lift * size - 1"},
    "quantities": {"spend": {"call": "cost"}},
    "observed": {"lift": "gained", "cost": "paid"},
}


def test_outcomes_correct_the_predictions_and_the_budget():
    new = offers(50_000, 1)
    problem = lpd.Problem.from_values(offers(20_000, 0), **OBSERVED)
    called = lpd.solve(problem).rule.decide(new[["lift", "size"]]) == "call"
    assert (called == (new.lift / 2 * new["size"] > 1)).mean() > 0.98
    solution = lpd.solve(problem, limits="mean(spend) <= 0.4")
    called = solution.rule.decide(new[["lift", "cost", "size"]]) == "call"
    assert (called * new.paid).mean() == pytest.approx(0.4, abs=0.015)
    low, high = solution.held_out.interval
    assert low < (called * (new.gained * new["size"] - 1)).mean() < high


@pytest.mark.parametrize(
    ("case", "hidden"),
    [
        (
            "scores: {file: rows.csv, raw: [bureau, guess_west]}\nlimits: [miss(1) <= 9%]",
            ["p_0", "p_1"],
        ),
        (
            "scores: rows.csv\nblind: {region: {west: guess_west}}\n"
            "limits:\n- gap(recall(1), by=region) <= 2%\n- share(1 | region=west) <= 30%",
            ["region"],
        ),
        (
            "values: {file: rows.csv, observed: {p_1: label}}\ngain: {no: 0, yes: p_1 - 0.3}\n"
            "limits: [mean(gain) >= 0, share(yes) <= 20%]",
            [],
        ),
    ],
    ids=["raw", "blind", "observed"],
)
def test_a_saved_rule_is_applied_without_what_it_may_not_see_and_judged_with_it(
    command, case, hidden
):
    ROWS.to_csv("rows.csv", index=False)
    ROWS.drop(columns=[*hidden, "label"]).to_csv("new.csv", index=False)
    Path("case.yaml").write_text(case)
    (solved,) = command("solve case.yaml --json --save rule.json --report page.html").json
    assert "could not be" not in Path("page.html").read_text()
    assert command("apply rule.json new.csv -o out.csv --batch").status == 0
    (counted,) = command("evaluate rule.json rows.csv --json").json
    assert counted["interval"][0] < counted["value"] == pytest.approx(solved["value"])
    assert counted["limits"][0]["value"] == pytest.approx(solved["limits"][0]["value"])
    lpd.load_rule("rule.json").save("again.json")
    assert Path("again.json").read_text() == Path("rule.json").read_text()


@pytest.mark.parametrize(
    ("stakes", "message"),
    [
        ({"raw": ["bureau"], "labels": None}, "raw: such scores need labels"),
        ({"raw": ["buraeu"]}, "did you mean 'bureau'"),
        ({"blind": ["regoin"]}, "did you mean 'region'"),
        ({"blind": {"region": {"wset": "guess_west"}}}, "did you mean 'west'"),
        ({"blind": {"region": {"west": "pages"}}}, "'pages' must hold probabilities"),
        ({"blind": ["lot"], "loss": {0: [0, "lot"], 1: [1, 0]}}, "may not see 'lot'"),
    ],
)
def test_a_fault_is_named(stakes, message):
    stakes, limit = {"labels": "label", **stakes}, "gap(share(1), by=region) <= 5%"
    with pytest.raises(lpd.InputError, match=message):
        lpd.solve(lpd.Problem.from_scores(ROWS, **stakes), limits=limit)


def test_a_rule_for_probabilities_is_not_judged_on_raw_scores():
    rule = lpd.solve(sample_problem(300, 2, 0)).rule
    with pytest.raises(lpd.InputError, match="reads probabilities, and the problem has the raw"):
        lpd.evaluate(rule, source_problem(2, 100, raw=["bureau", "pages"]))


@pytest.mark.parametrize("classes", [2, 3])
def test_the_estimator_takes_a_decision_function(classes):
    X, y = make_classification(6_000, n_classes=classes, n_informative=4, random_state=0)
    model = lpd.RuleClassifier(LinearSVC(), limits=["miss(1) <= 5%"]).fit(X[:3_000], y[:3_000])
    taken = model.predict(X[3_000:])
    assert (taken[y[3_000:] == 1] != 1).mean() == pytest.approx(0.05, abs=0.025)
    assert (taken == y[3_000:]).mean() > 1 / classes + 0.1


def test_the_estimator_finds_the_columns_that_limits_name():
    X, region = ROWS[["p_1", "pages", "guess_west", "lot"]], {"region": ROWS.region}
    limits = ["mean(minutes) <= 1", "share(1 | lot=3) <= 5%", "gap(share(1), by=region) <= 4%"]
    settings = {
        "quantities": {"minutes": {1: "pages"}},
        "blind": {"region": {"west": "guess_west"}},
    }
    model = lpd.RuleClassifier(LogisticRegression(max_iter=500), limits=limits, **settings)
    taken = model.fit(X, ROWS.label, groups=region).predict(X)
    assert (taken * X.pages).mean() == pytest.approx(1, abs=0.1)
    assert taken[X.lot == 3].mean() < 0.08
    with pytest.raises(lpd.InputError, match="the classifier would see 'lot'"):
        model.set_params(blind=["lot"]).fit(X, ROWS.label, groups=region)
