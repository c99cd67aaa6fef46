"""Scores files, and ``apply``, ``evaluate`` and ``score``."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lpdecide as lpd
from lpdecide.files import row_file as scores_module
from tests.conftest import CASES
from tests.data import labelled


@pytest.fixture
def rows(command):
    """A labelled file with ties, and a saved rule that draws."""
    scores, labels = labelled(600, 2, 0)
    frame = pl.DataFrame(
        {
            "id": [f"{n:03}" for n in range(600)],
            "label": np.array(["no", "NA"])[labels],
            "p_no": (1 - scores[:, 1].round(1)).round(1),
            "p_NA": scores[:, 1].round(1),
        }
    )
    frame.write_csv("rows.csv")
    Path("case.yaml").write_text("scores: {file: rows.csv}\nlimits: [share(NA) <= 25.5%]")
    assert command("solve case.yaml --save rule.json").status == 0
    return frame


def read(path):
    return pl.read_csv(path, infer_schema=False)


def test_apply_keeps_the_rows_and_agrees_with_python(command, rows):
    assert command("apply rule.json rows.csv -o out.csv --id id --probabilities").status == 0
    out, rule = read("out.csv"), lpd.load_rule("rule.json")
    assert out.columns == [*rows.columns, "action", "f_no", "f_NA"]
    assert out[rows.columns].equals(read("rows.csv"))
    assert out["action"].to_list() == rule.decide(rows, ids=rows["id"]).tolist()
    assert (out["f_no", "f_NA"].cast(float).to_numpy() == rule.probabilities(rows)).all()


@pytest.mark.parametrize("options", ["--seed 3", "--id id", "--seed 3 --batch"])
def test_apply_does_not_depend_on_the_format_or_the_size_of_the_parts(
    command, rows, options, monkeypatch
):
    command(f"apply rule.json rows.csv -o whole.csv {options}")
    rows.write_parquet("rows.parquet")
    monkeypatch.setattr(scores_module, "_PIECE_NUMBERS", 200)
    command(f"apply rule.json rows.parquet -o parts.parquet {options}")
    assert pl.read_parquet("parts.parquet")["action"].equals(read("whole.csv")["action"])


def test_a_batch_meets_the_capacity_by_count(command, rows):
    rows.filter(pl.col("p_NA") > 0.5).head(200).write_csv("busy.csv")
    assert "51 NA" in command("apply rule.json busy.csv -o out.csv --batch").out
    assert (read("out.csv")["action"] == "NA").sum() == 51


@pytest.mark.parametrize("output", ["rows.csv", "./rows.csv", "rule.json"])
def test_apply_never_overwrites_its_input(command, rows, output):
    before = Path(output).read_bytes()
    assert command(f"apply rule.json rows.csv -o {output}").status == 2
    assert Path(output).read_bytes() == before


def test_a_bad_row_leaves_the_old_output_whole(command, rows):
    Path("out.csv").write_text("old")
    Path("rows.csv").write_text(Path("rows.csv").read_text() + "600,no,3.2,-1.5\n")
    ran = command("apply rule.json rows.csv -o out.csv")
    assert ran.status == 2
    assert "rows.csv, row 602, column 'p_no'" in ran.err
    assert "logits" in ran.err
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".*"))


def test_evaluate_fails_only_when_a_limit_is_clearly_broken(command, rows):
    ran = command("evaluate rule.json rows.csv --json")
    (limit,) = ran.json[0]["limits"]
    assert ran.status == 0
    assert limit["interval"][0] < limit["value"] == pytest.approx((0.255 * 601 - 0.5) / 600)
    pl.concat([rows, rows.filter(pl.col("p_NA") == 1).head(6)]).write_csv("more.csv")
    ran = command("evaluate rule.json more.csv")
    assert (ran.status, "within sampling error" in ran.out) == (0, True)
    rows.filter(pl.col("p_NA") > 0.4).write_csv("shifted.csv")
    ran = command("evaluate rule.json shifted.csv")
    assert (ran.status, "BROKEN" in ran.out) == (1, True)
    rows.drop("label").write_csv("blind.csv")
    assert "--label" in command("evaluate rule.json blind.csv").out
    assert "no column 'truth'" in command("evaluate rule.json blind.csv --label truth").err


def test_a_table_rule_applies_and_evaluates_by_measurement(command):
    command("solve --save rule.json", CASES / "textbook" / "inspection-4-1.yaml")
    Path("rows.csv").write_text("Measurement,label\npassed,good\nflagged,good\nflagged,bad\n")
    command("apply rule.json rows.csv -o out.csv")
    assert read("out.csv")["action"].to_list() == ["good", "bad", "bad"]
    (found,) = command("evaluate rule.json rows.csv --json").json
    assert found["value"] == pytest.approx(0.95 * (2000 - 100) / 2 - 0.05 * 100)
    Path("rows.csv").write_text("measurement\npassed\nflaged\n")
    assert "row 3, column 'measurement'" in command("apply rule.json rows.csv -o out.csv").err


def test_a_rule_finds_its_group_and_amount_columns(command):
    frame = read(CASES / "german_scores.csv").rename({"group": "age", "label": "outcome"})
    frame.write_csv("loans.csv")
    Path("case.yaml").write_text(
        "scores: {file: loans.csv, label: outcome, group: age}\n"
        "loss_per: {amount: {good: {bad: 0.1}, bad: {good: 0.5}}}\n"
        "limits: [gap(share(good)) <= 5%]"
    )
    (fitted,) = command("solve case.yaml --json --save rule.json").json
    (again,) = command("evaluate rule.json loans.csv --json").json
    assert again["value"] == pytest.approx(fitted["value"], abs=1e-9)
    assert again["limits"][0]["value"] == pytest.approx(fitted["limits"][0]["value"], abs=1e-9)
    frame.with_columns(age=pl.lit("unknown")).write_csv("new.csv")
    assert "row 2: unknown group 'unknown'" in command("apply rule.json new.csv -o o.csv").err


CLEAN = "label,p_0,p_1\n0,0.75,0.25\n1,0.5,0.5\n0,0.4,0.6\n1,0.1,0.9\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffScores\r\n\r\n Label ;P_0;P_1\r\n"
        "0;0,75;0,25\r\n1;0,5;0,5\r\n0;0,4;0,6\r\n1;0,1;0,9\r\n",
        ",label,p_0,p_1,note\n0,0.0,75%,25%,a\n1,1.0,50%,50%,\n\n2,0.0,40%,60%,\n3,1.0,10%,90%,\n",
        "p_1\tlabel\n0.25\t0\n0.5\t1\n0.6\t0\n0.9\t1\n",
    ],
)
def test_scores_as_users_save_them_give_the_same_result(command, text):
    Path("clean.csv").write_text(CLEAN)
    Path("saved.csv").write_text(text, encoding="utf-8", newline="")
    for name in ("clean", "saved"):
        Path(f"{name}.yaml").write_text(
            f"scores: {name}.csv\nlimits: [miss(1) <= 25%]\nconfidence: fitted"
        )
    clean, saved = command("solve clean.yaml saved.yaml --json").json
    assert saved["confusion"] == clean["confusion"]


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("2,0.5,0.5", "row 6, column 'label': unknown label '2', which has no score column"),
        ("1,,0.5", "row 6, column 'p_0'"),
        ("1,0.9,0.5", "row 6: the scores of '0', '1' sum to 1.4"),
        ("1,0.5", "row 6"),
    ],
)
def test_a_bad_row_of_scores_is_named(command, last, cause):
    Path("rows.csv").write_text(f"{CLEAN}{last}\n")
    Path("case.yaml").write_text("scores: {file: rows.csv}")
    ran = command("solve case.yaml")
    assert ran.status == 2
    assert f"rows.csv, {cause}" in ran.err


def test_scores_that_miss_one_by_their_rounding_are_accepted(command):
    Path("rows.csv").write_text("p_a,p_b,p_c\n0.33,0.33,0.33\n0.5,0.3,0.3\n")
    Path("case.yaml").write_text("scores: {file: rows.csv}")
    assert command("solve case.yaml --json").json[0]["value"] == pytest.approx((1 / 3 + 5 / 11) / 2)


def test_score_leaves_out_the_index_and_names_a_bad_feature(command):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"": range(200), "x": random.random(200), "kind": ["a"] * 100 + ["b"] * 100}
    )
    frame.with_columns(site=pl.lit("north")).write_csv("data.csv")
    ran = command("score data.csv --label kind --model tree -o scores.csv")
    assert ran.status == 2
    assert "row 2, column 'site'" in ran.err
    assert command("score data.csv --label kind --model tree -o scores.csv --keep site").status == 0
    scores = pl.read_csv("scores.csv")
    assert scores.columns == ["site", "label", "p_a", "p_b"]
    assert 0.35 < ((scores["p_b"] > 0.5) == (scores["label"] == "b")).mean() < 0.65


def test_steel_goes_from_features_to_decisions(command, shared):
    data = shared / "data" / "steel.csv"
    assert command("score --label label --model knn -o scores.csv", data).status == 0
    case = (shared / "cases" / "real" / "steel-reject.yaml").read_text()
    Path("case.yaml").write_text(case.replace("../../data/steel_scores.csv", "scores.csv"))
    assert command("solve case.yaml --save rule.json").status == 0
    assert command("apply rule.json scores.csv -o decided.csv --seed 0").status == 0
    accepted = read("decided.csv").filter(pl.col("action") != "reject")
    assert len(accepted) > 500
    assert (accepted["action"] != accepted["label"]).mean() < 0.055


def test_groups_that_differ_only_in_letter_case_are_not_taken_for_two(command):
    Path("rows.csv").write_text("p_a,sex\n0.1,Male\n0.5,male\n0.7,Female\n")
    Path("case.yaml").write_text("scores: {file: rows.csv, group: sex}")
    assert "'Male' and 'male' differ only in letter case" in command("solve case.yaml").err
