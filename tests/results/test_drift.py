"""Judging a rule afterwards: by group, and on rows that have no labels."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lpdecide as lpd

LIMITS = ["precision(bad) >= 60%", "share(bad) <= 20%", "miss(bad | region=east) <= 60%"]


def rows_of(count, prior, seed, offset=0.0):
    """The scores are overconfident, and were made for a prior of 10%."""
    random = np.random.default_rng(seed)
    bad = random.random(count) < prior
    x = random.normal(2.0 * bad + offset)
    return pl.DataFrame(
        {
            "p_bad": 1 / (1 + np.exp(-1.5 * (2 * x - 2 + np.log(1 / 9)))),
            "x": x,
            "region": random.choice(["east", "west", "north"], count),
            "label": np.where(bad, "bad", "good"),
        }
    )


@pytest.fixture
def rule(command):
    rows_of(20_000, 0.1, 0).write_csv("old.csv")
    rule = lpd.solve(lpd.read_scores("old.csv"), limits=LIMITS).rule
    rule.save("rule.json")
    return rule


def test_the_table_by_group(command, rule):
    rows = rows_of(3_000, 0.1, 1).with_columns(desk=pl.Series(["A", "a", "B"] * 1_000))
    rows.write_csv("new.csv")
    said = rule.probabilities(rows)[:, rule.actions.index("bad")]
    right = np.where(rows["label"] == "bad", said, 1 - said)
    for column, value, mine in (
        ("desk", "A", rows["desk"] != "B"),
        ("region", "west", rows["region"] == "west"),
    ):
        table = command(f"evaluate rule.json new.csv --by {column} --json").json[0]["groups"][
            column
        ]
        assert table[value]["rows"] == mine.sum()
        assert table[value]["accuracy"] == pytest.approx(right[mine].mean())
        assert table[value]["share(bad)"] == pytest.approx(said[mine].mean())
    in_python = lpd.evaluate(rule, lpd.read_scores("new.csv"), by="region").groups["region"]
    assert in_python["west"] == pytest.approx(table["west"])


def test_a_rule_for_a_table_is_tabled_too(command):
    lpd.solve(lpd.Problem.from_joint({"a": [0.4, 0.1], "b": [0.1, 0.4]})).rule.save("rule.json")
    Path("new.csv").write_text("measurement,label,site\nd1,a,x\nd2,a,x\nd2,b,y\n")
    table = command("evaluate rule.json new.csv --by site --json").json[0]["groups"]["site"]
    assert [own["accuracy"] for own in table.values()] == [0.5, 1]
    Path("new.csv").write_text("measurement\nd1\nd2\nd2\nd2\n")
    (result,) = command("evaluate rule.json new.csv --json").json
    assert (result["value"], result["shares"]) == (None, {"a": 0.25, "b": 0.75})
    assert "confusion" not in result


def test_a_new_prior_and_the_limits_under_it_are_estimated(command, rule):
    rows = rows_of(30_000, 0.25, 1)
    rows.drop("label").write_csv("new.csv")
    truth = lpd.evaluate(rule, lpd.Problem.from_scores(rows, labels="label"))
    ran = command("evaluate rule.json new.csv --json")
    in_python = lpd.evaluate(rule, lpd.Problem.from_scores(rows, ["bad", "good"]))
    for result in (ran.json[0], in_python.to_dict()):
        assert result["estimated_prior"]["bad"] == pytest.approx(0.25, abs=0.015)
        assert (result["shift"]["shifted"], result["shift"]["only_the_prior"]) == (True, True)
        precision, share, miss = result["limits"]
        assert [own["estimated"] for own in result["limits"]] == [True, False, True]
        assert share["value"] == pytest.approx(truth.limits[1].value)
        assert precision["value"] == pytest.approx(truth.limits[0].value, abs=0.02)
        assert miss["value"] == pytest.approx(truth.limits[2].value, abs=0.04)
        assert result["value"] == pytest.approx(truth.value, abs=0.01)
    for text in (command("evaluate rule.json new.csv").out, str(in_python)):
        assert "have shifted" in text
        assert "only the prior has moved" in text
        assert "(estimated)" in text


def test_only_a_counted_limit_is_called_broken(command, rule):
    for prior, status in ((0.01, 0), (0.6, 1)):
        rows_of(5_000, prior, 1).drop("label").write_csv("new.csv")
        ran = command("evaluate rule.json new.csv")
        assert ran.status == status
        assert ("beyond the bound" if prior < 0.1 else "BROKEN") in ran.out


def test_the_tests_of_shift_and_the_standard_error_keep_their_word():
    shifts = []
    for seed in range(60):
        rule = lpd.solve(lpd.Problem.from_scores(rows_of(1_500, 0.1, seed), labels="label")).rule
        new = [
            rows_of(1_000, *how)
            for how in ((0.1, 100 + seed), (0.3, 200 + seed), (0.1, 300 + seed, -0.6))
        ]
        shifts.append(
            [lpd.evaluate(rule, lpd.Problem.from_scores(x, rule.classes)).drift.shift for x in new]
        )
    same, prior, scores = zip(*shifts, strict=True)
    assert np.mean([x.shifted for x in same]) <= 0.05
    assert all(x.shifted for x in (*prior, *scores))
    assert np.mean([x.fits for x in prior]) >= 0.9 > 0.1 >= np.mean([x.fits for x in scores])
    assert np.mean([abs(x.prior[1] - 0.3) < 2 * x.errors[1] for x in prior]) >= 0.85


def test_scores_that_were_taken_as_true_stay_so_until_they_shift():
    def problem(prior, seed):
        return lpd.Problem.from_scores(rows_of(5_000, prior, seed), ["good", "bad"])

    solution = lpd.solve(problem(0.1, 0), limits="precision(bad) >= 90%")
    same = lpd.evaluate(solution.rule, problem(0.1, 0))
    assert same.value == pytest.approx(solution.value)
    assert "take the scores as true" in str(same)
    assert "(estimated)" in str(lpd.evaluate(solution.rule, problem(0.4, 1)))


@pytest.mark.parametrize("raw", ["", ", raw: [x]"])
def test_a_case_is_refitted_for_an_estimated_prior(command, raw):
    rows_of(20_000, 0.1, 0).write_csv("old.csv")
    rows = rows_of(20_000, 0.4, 1)
    rows.drop("label").write_csv("new.csv")
    case = f"scores: {{file: old.csv{raw}}}\nlimits: share(bad) <= 30%\n"
    Path("case.yaml").write_text(case + "prior: {estimate_from: new.csv}")
    (result,) = command("solve case.yaml --json --save rule.json").json
    assert result["estimated_prior"]["bad"] == pytest.approx(0.4, abs=0.015)
    assert "only the prior has moved" in " ".join(result["notes"])
    assert (lpd.load_rule("rule.json").decide(rows) == "bad").mean() == pytest.approx(
        0.3, abs=0.015
    )
    again = command("evaluate rule.json new.csv --json").json[0]
    assert again["estimated_prior"] == pytest.approx(result["estimated_prior"], abs=1e-4)


def test_scores_that_say_nothing_give_no_prior():
    frame = {"p_b": np.full(100, 0.5), "label": ["a", "b"] * 50}
    with pytest.raises(lpd.InputError, match="cannot tell the classes apart"):
        lpd.Problem.from_scores(frame, labels="label", prior={"estimate_from": frame})


@pytest.mark.parametrize("labelled", [True, False])
def test_the_command_and_python_judge_a_rule_alike(command, labelled):
    """Both take the rule's loss, prior, labels and weights, and miss none of its groups."""

    def written(name, seed):
        weights = np.random.default_rng(seed).uniform(1, 5, 3_000)
        rows = rows_of(3_000, 0.3, seed).rename({"label": "truth"}).with_columns(w=weights)
        rows = rows.filter(pl.col("region") != "north") if seed else rows
        (rows if labelled or not seed else rows.drop("truth")).write_csv(name)
        return rows

    written("old.csv", 0)
    rows = written("new.csv", 1)
    loss = {"bad": {"bad": 0, "good": 10}, "good": {"bad": 1, "good": 0}}
    stakes = {"loss": loss, "prior": {"bad": 0.05, "good": 0.95}}
    problem = lpd.read_scores("old.csv", label="truth", weight="w", **stakes)
    rule = lpd.solve(problem, limits="share(bad | region=*) <= 10%").rule
    rule.save("rule.json")
    said = command("evaluate rule.json new.csv --json").json[0]
    found = lpd.evaluate(rule, lpd.read_scores("new.csv")).to_dict()
    assert said["value"] == pytest.approx(found["value"])
    for mine, other in zip(said["limits"], found["limits"], strict=True):
        assert mine["value"] == pytest.approx(other["value"])
    if labelled:
        flagged = rule.probabilities(rows)[:, rule.actions.index("bad")]
        bad, weights = (rows["truth"] == "bad").to_numpy(), rows["w"].to_numpy()
        rates = [np.average(flagged[mine], weights=weights[mine]) for mine in (bad, ~bad)]
        assert said["value"] == pytest.approx(0.05 * 10 * (1 - rates[0]) + 0.95 * rates[1])


@pytest.mark.parametrize("fitted", [[], ["share(1 | desk=x) <= 99%"], ["share(1 | desk=*) <= 99%"]])
def test_without_labels_each_segment_gets_an_estimate_of_its_own(fitted):
    def problem(count, seed, labelled):
        random = np.random.default_rng(seed)
        site = random.integers(3, size=count)
        logit = random.normal(site - 2.0, 1.3)
        truth = (random.random(count) < 1 / (1 + np.exp(-logit))) * 1
        rows = {"p_1": 1 / (1 + np.exp(-2 * logit)), "site": site}
        rows["desk"] = random.choice(list("xyz"), count)
        return lpd.Problem.from_scores(rows, [0, 1], labels=truth if labelled else None)

    rule = lpd.solve(problem(20_000, 0, True), limits=fitted).rule
    limits = ["recall(1 | site=*) >= 0", "precision(0 | site=*) >= 0", "recall(0 | desk=y) >= 0"]
    estimated, counted = (
        [limit.value for limit in lpd.evaluate(rule, problem(90_000, 1, y), limits=limits).limits]
        for y in (False, True)
    )
    assert np.ptp(counted[3:6]) > 0.12
    assert estimated == pytest.approx(counted, abs=0.025)
    whole = [lpd.evaluate(rule, problem(9_000, 2, False), by=by).value for by in (None, "site")]
    assert whole[0] == pytest.approx(whole[1])


def test_a_quantity_that_is_measured_only_with_a_weight_is_estimated():
    def problem(labels):
        rows = rows_of(4_000, 0.2, 3).with_columns(cost=pl.col("x").abs(), size=pl.col("p_bad") + 1)
        spend = {"spend": {"bad": "cost"}}
        return lpd.Problem.from_scores(rows, ["good", "bad"], labels=labels, quantities=spend)

    solution = lpd.solve(problem("label"), limits="mean(spend, weight=size) <= 0.2")
    unlabelled = lpd.evaluate(solution.rule, problem(None))
    assert unlabelled.limits[0].value == pytest.approx(solution.limits[0].value)
    assert solution.quantities["spend"]["mean"] > 0
    assert "spend" not in solution.held_out.quantities


def test_rows_from_the_stated_prior_are_not_called_shifted():
    def shifted(prior, seed):
        fitted = rows_of(2_000, 0.5, seed)
        problem = lpd.Problem.from_scores(fitted, labels="label", prior={"bad": 0.02, "good": 0.98})
        new = lpd.Problem.from_scores(rows_of(10_000, prior, seed + 100), problem.classes)
        return lpd.evaluate(lpd.solve(problem).rule, new).drift.shift.shifted

    assert not any(shifted(0.02, seed) for seed in range(10))
    assert all(shifted(0.12, seed) for seed in range(10))
