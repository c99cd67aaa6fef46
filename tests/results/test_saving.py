"""The three forms of a baseline, and the saving over it."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

import lpdecide as lpd
from tests.data import population, sample_problem
from tests.results.simulated_savings import ACTIONS, CAP, CUTS, LOSS, SETTINGS, STAKES, simulated


def with_today(rows=1_000):
    frame = population(rows, 2, 0)[0]
    frame["p_1"] = frame["p_1"].round(1)
    del frame["p_0"]
    chosen = np.select([frame["p_1"] >= 0.5, frame["p_1"] >= 0.3], [1, 2], 0)
    frame["today"], frame["points"] = np.array(ACTIONS)[chosen], -10 * frame["p_1"]
    return frame, chosen


@pytest.mark.parametrize(
    "baseline",
    [
        "{column: Today}",
        "{score: p_1, cuts: [30%, 0.5], actions: [approve, review, decline]}",
        "{score: points, cuts: [-4.5, -2.5], actions: [decline, review, approve]}",
        "{rule: today.json}",
    ],
)
def test_each_form_in_a_case_file(command, baseline):
    frame, chosen = with_today()
    Path("desk").mkdir()
    pl.DataFrame(frame).write_csv("desk/rows.csv")
    today = lpd.Problem.from_scores([0.5], loss=[[0, 0.5, 0.1], [0.75, 0, 0.45]], actions=ACTIONS)
    lpd.solve(today).rule.save("desk/today.json")
    Path("desk/case.yaml").write_text(
        "scores: rows.csv\nloss: {0: {approve: 0, decline: 1, review: 0.2}, 1: [4, 0, 0.2]}\n"
        f"limits: {CAP}\nvolume: 500\nbaseline: {baseline}"
    )
    (result,) = command("solve desk/case.yaml --json").json
    assert result["baseline_value"] == pytest.approx(LOSS[frame["label"], chosen].mean())
    assert result["baseline"]["limits"][0]["value"] == pytest.approx((chosen == 2).mean())
    saving = result["saving"]
    assert saving["value"] == pytest.approx(result["baseline_value"] - result["held_out"]["value"])
    assert saving["interval"][0] < saving["value"] < saving["interval"][1]
    assert saving["total"] == pytest.approx(500 * saving["value"])
    assert "over 500 rows" in command("solve desk/case.yaml").out


def test_an_action_for_each_row_skips_the_rows_of_no_weight():
    frame, chosen = with_today()
    weights = np.arange(1_000) % 3
    problem = lpd.Problem.from_scores(frame, [0, 1], labels="label", weights=weights, **STAKES)
    solution = lpd.solve(
        problem, limits="gap(share(review), by=region) <= 5%", baseline=frame["today"]
    )
    assert solution.baseline_value == pytest.approx(
        np.average(LOSS[frame["label"], chosen], weights=weights)
    )
    assert solution.saving.interval is not None


def test_on_values_the_saving_is_on_what_was_observed():
    random = np.random.default_rng(0)
    rows = {"lift": random.normal(size=2_000), "size": random.random(2_000)}
    rows["came"] = rows["lift"] / 2 + random.normal(size=2_000)
    problem = lpd.Problem.from_values(
        rows, gain={"none": 0, "call": "lift"}, observed={"lift": "came"}
    )
    solution = lpd.solve(
        problem, baseline={"score": "size", "cuts": 0.5, "actions": ["none", "call"]}
    )
    assert solution.baseline_value == pytest.approx((rows["came"] * (rows["size"] >= 0.5)).mean())
    assert solution.saving.value == pytest.approx(0.2, abs=0.05)


def test_cut_offs_on_a_density():
    problem = lpd.Problem.from_densities({"a": stats.norm(0, 1), "b": stats.norm(2, 1)}, [0.5, 0.5])
    solution = lpd.solve(problem, baseline={"cuts": [0], "actions": ["a", "b"]})
    assert solution.baseline_value == pytest.approx(0.25 + stats.norm.cdf(2) / 2)
    assert solution.saving.value == pytest.approx(stats.norm.cdf(1) - solution.baseline_value)
    assert solution.saving.interval is None


def test_a_count_on_a_cut_goes_above():
    problem = lpd.Problem.from_densities({"a": stats.poisson(2), "b": stats.poisson(6)}, [0.5, 0.5])
    result = lpd.evaluate({"cuts": [3], "actions": ["a", "b"]}, problem)
    assert result.errors["a"]["miss"] == pytest.approx(stats.poisson(2).sf(2))


@pytest.mark.parametrize(("objective", "confidence", "widest"), SETTINGS)
def test_the_interval_covers_the_true_saving_and_is_paired(objective, confidence, widest):
    covered, widths = simulated(objective, confidence, samples=3)
    assert all(covered)
    assert np.mean(widths) < widest


def test_the_interval_is_as_wide_as_the_rows_differences_say():
    frame = population(4_000, 2, 0)[0]
    problem = sample_problem(4_000, 2, 0, **STAKES)
    solution = lpd.solve(problem, baseline=CUTS)
    ours = (solution.rule.probabilities(frame) * LOSS[frame["label"]]).sum(axis=1)
    theirs = LOSS[frame["label"], np.select([frame["p_1"] >= 0.5, frame["p_1"] >= 0.3], [1, 2], 0)]
    expected = 2 * stats.norm.ppf(0.975) * stats.sem(ours - theirs)
    # Ours also allows for the largest difference that one row makes.
    assert expected <= np.ptp(solution.saving.interval) <= 1.1 * expected


@pytest.mark.parametrize(
    ("baseline", "cause"),
    [
        ({"column": "region"}, "unknown action 'east' in the baseline's column 'region'"),
        ({"column": "todya"}, "did you mean 'today'"),
        ({**CUTS, "cuts": [0.5, 0.3]}, "ascending"),
        ({**CUTS, "actions": ["approve"]}, "give a list of 3"),
        ({"cuts": [0.5], "actions": ["approve", "decline"]}, "score: COLUMN"),
        (["approve"] * 3, "each of the 1,000 rows"),
    ],
)
def test_a_bad_baseline_is_refused(baseline, cause):
    frame = with_today()[0]
    frame["region"][:] = "east"
    with pytest.raises(lpd.InputError, match=cause):
        lpd.solve(lpd.Problem.from_scores(frame, [0, 1], **STAKES), baseline=baseline)
