"""Files of scores as other tools write them, and solving one without a case file."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from ruamel.yaml import YAML

import lpdecide as lpd

CASES = sorted((Path(__file__).parents[1] / "cases" / "files").glob("*.yaml"))
ROWS = [("no", 0.1), ("no", 0.3), ("yes", 0.4), ("no", 0.45), ("yes", 0.7), ("yes", 0.9)]


def written(header, line, name="rows.csv"):
    """``line`` is a format for the label y, its code c, and the scores p of yes and q of no."""
    lines = [
        line.format(n=n, y=y, c=int(y == "yes"), p=p, q=round(1 - p, 2))
        for n, (y, p) in enumerate(ROWS, 1)
    ]
    data = "\n".join([*header, *lines, ""]).encode()
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return name


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_a_case_is_solved_applied_and_evaluated(command, case):
    spec = YAML(typ="safe").load(case)
    rows, value = case.with_name(spec["scores"]["file"]), spec["expect"]["value"]
    assert command("solve --save rule.json", case).status == 0
    assert command("evaluate rule.json --json", rows).json[0]["value"] == pytest.approx(value)
    assert command("apply rule.json -o out.csv", rows).status == 0
    out = pl.read_csv("out.csv", infer_schema=False)
    assert (out["action"] == out[spec["scores"].get("label", "label")]).mean() == pytest.approx(
        value
    )


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("rows.csv", ["label,P (Class=no),P (Class=yes)"], "{y},{q},{p}"),
        ("rows.csv", ["Scores of June", "", "LABEL;Prob_Yes;Prob_No"], "{y};{p};{q}"),
        ("rows.csv", ["label,yes_probability"], "{y},{p}"),
        ("rows.csv", ["label,p_value,no_score,yes_score"], "{y},0.5,{q},{p}"),
        ("rows.csv", ["label,is_yes,n_no,n_yes,pr_no,pr_yes"], "{y},{c},3,4,{q},{p}"),
        ("rows.tsv.gz", ["\ufefflabel\tp_yes"], "{y}\t{p}"),
        ("rows.txt", ['"label" "no" "yes"'], '"{n}" "{y}" {q} {p}'),
        ("rows.txt", ["  label   p_yes  "], "    {y}    {p} "),
        ("rows.csv", ["label p_yes"], "{y} {p}"),
        ("rows.jsonl.gz", [""], '{{"label": "{y}", "scores": {{"no": {q}, "yes": {p}}}}}'),
        ("rows.ndjson", [], '{{"p_yes": "{p}", "label": "{y}", "note{n}": null}}'),
    ],
)
def test_each_layout_gives_the_rule_of_a_plain_file(command, name, header, line):
    options = "--confidence fitted --json --limit 'miss(yes) <= 0'"
    (plain,) = command(f"solve {written(['label,p_yes'], '{y},{p}', 'plain.csv')} {options}").json
    ran = command(f"solve {written(header, line, name)} {options} --save rule.json")
    assert ran.status == 0, ran.out
    assert ran.json[0]["value"] == plain["value"] == pytest.approx(5 / 6)
    assert ran.json[0]["cuts"]["cuts"] == pytest.approx(plain["cuts"]["cuts"])
    assert command(f"apply rule.json {name} -o out.csv").status == 0
    assert "no" in Path("out.csv").read_text().splitlines()[2][-3:]


@pytest.mark.parametrize(
    ("header", "line", "advice"),
    [
        ("label,y_prob", "{c},{p}", "columns: {1: y_prob}"),
        ("label,is_yes", "{y},{c}", "Give a probability for each class"),
        ("label,p_no,p_yes", "{c},{q},{p}", "columns: {0: p_no, 1: p_yes}"),
        ("label,p_yes", "{c},{p}", "columns: {1: p_yes}"),
        (
            "label,a.no,a.yes,b.no,b.yes",
            "{y},{q},{p},{q},{p}",
            "'a.no', 'a.yes' or 'b.no', 'b.yes'",
        ),
        ("label,guess,confidence", "{y},{y},0.8{n}", "confidence in each row's predicted class"),
        ("id,no,yes", "{n},{q},{p}", "columns: {no: no, yes: yes}"),
    ],
)
def test_an_ambiguous_file_is_refused_with_what_to_write(command, header, line, advice):
    ran = command(f"solve {written([header], line)}")
    assert ran.status == 2
    assert advice in ran.err


def test_a_class_that_no_label_shows_keeps_its_column(command):
    written(["label,s_no,s_yes,s_maybe"], "{y},{q},0,{p}")
    assert lpd.read_scores("rows.csv").classes == ("no", "yes", "maybe")


def test_a_rule_reads_the_columns_that_it_was_given(command):
    written(["label,old,new,p_yes"], "{y},{q},{p},{q}")
    assert command("solve rows.csv --score yes=new --save rule.json").status == 0
    frame = pd.read_csv("rows.csv")
    assert lpd.load_rule("rule.json").decide(frame)[[0, -1]].tolist() == ["no", "yes"]
    written(["label,old"], "{y},{q}", "other.csv")
    assert "no column 'new'" in command("apply rule.json other.csv -o out.csv").err


def test_a_frame_is_read_as_a_file_is():
    frame = pd.DataFrame(
        [(y, "no", 1 - p, p) for y, p in ROWS],
        columns=["y", ".pred_class", ".pred_no", ".pred_yes"],
    )
    rule = lpd.solve(lpd.Problem.from_scores(frame, labels="y"), confidence="fitted").rule
    assert rule.cuts["score"] == ".pred_yes"
    assert rule.decide(frame[[".pred_yes", ".pred_no"]])[[0, -1]].tolist() == ["no", "yes"]


def test_options_override_the_keys_of_a_case(command):
    written(["truth,chance,today"], "{y},{p},no")
    Path("loss.csv").write_text("class,no,yes\nno,0,1\nyes,9,0\n")
    Path("case.yaml").write_text(
        "scores: rows.csv\nlimits: share(yes) <= 0\n"
        "gain: {no: [1, 0], yes: [0, 1]}\nexpect: {value: 7}"
    )
    options = "--label truth --score yes=chance --loss loss.csv --confidence fitted"
    options += " --baseline today --json"
    for path in ("case.yaml", "rows.csv"):
        ran = command(f"solve {path} {options} --limit 'share(yes) <= 90%' --limit 'miss(no) <= 1'")
        (result,) = ran.json
        assert (ran.status, len(result["limits"])) == (0, 2)
        assert (result["value"], result["baseline_value"]) == pytest.approx((1 / 6, 4.5))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.jsonl", b'{"p_a": 0.5}\n{"p_a": 0.5,}\n', "row 2: each line must be one JSON object"),
        ("a.jsonl", b"[1, 2]\n", "row 1: each line must be one JSON object"),
        ("a.jsonl", b'{"p_a": 0.5, "p_a": 0.6}\n', "given twice"),
        ("a.jsonl", b'{"p_a": 0.5}\n\n{"p_b": 0.5}\n', "row 3, column 'p_a'"),
        ("a.jsonl", b'{"p_a": 0.5, "b": "\\ud800"}\n', "row 1"),
        ("a.jsonl", b'{"a": ' + b"[" * 100_000, "nested too deeply"),
        ("a.jsonl", b'{"a": ' + b"[" * 30 + b"]" * 30 + b"}", "more than 20 deep"),
        ("a.csv", b"label,s_a,s_b\na,0.5,0.5\nb,o.5,0.5\n", "row 3, column 's_a'"),
        ("a.csv.gz", b"p_a\n0.5\n", "no gzip file"),
        ("a.csv.gz", gzip.compress(b"p_a\n0.5\n" * 99)[:-12], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused(command, name, data, cause):
    Path(name).write_bytes(data)
    ran = command(f"solve {name}")
    assert ran.status == 2
    assert cause in ran.err


def test_json_lines_lose_no_cell_in_apply(command):
    lines = [{"p_b": 0.2, "id": 12345678901234567890}, {"p_b": 0.9, "late": "=1+1", "tags": ["x"]}]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    lpd.solve(lpd.Problem.from_scores(np.array([0.5]), ["a", "b"])).rule.save("rule.json")
    assert command("apply rule.json a.jsonl -o out.csv").status == 0
    assert Path("out.csv").read_text().splitlines() == [
        "p_b,id,late,tags.0,action",
        "0.2,12345678901234567890,,,a",
        "0.9,,'=1+1,x,b",
    ]


def test_one_column_of_names_with_spaces_is_not_split(command):
    problem = lpd.Problem.from_joint(
        {"a": [0.4, 0.1], "b": [0.1, 0.4]}, measurements=["level 1", "level 2"]
    )
    lpd.solve(problem).rule.save("rule.json")
    Path("a.csv").write_text("test result\nlevel 1\nlevel 2\n")
    assert command("apply rule.json a.csv -o out.csv").status == 0
    assert pl.read_csv("out.csv")["action"].to_list() == ["a", "b"]
