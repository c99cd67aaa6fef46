"""Which column holds what: a guess is taken only if it is safe, and a refusal offers a command."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lpdecide as lpd

LOSS = {"late": {"ship": 5, "hold": 0}, "punctual": {"ship": 0, "hold": 1}}


@pytest.fixture
def rows(command):
    """A calibrated score ``p`` with its truth ``y``, and columns that could be taken for them."""
    random = np.random.default_rng(5)
    p = random.beta(2, 3, 600).round(4)
    frame = pd.DataFrame({"p": p, "q": (1 - p).round(4), "y": (random.random(600) < p) * 1})
    frame["guess"], frame["top"] = (p > 0.5) * 1, frame[["p", "q"]].max(axis=1)
    frame["coin"], frame["noise"] = random.integers(2, size=600), random.random(600).round(4)
    frame["word"] = np.where(frame.y, "late", "punctual")
    Path("loss.csv").write_text("class,ship,hold\nlate,5,0\npunctual,0,1\n")
    return frame


def followed(command, line):
    """The result of the command that the refusal offers, and the options that it adds."""
    refused = command(f"solve {line} --json")
    assert refused.status == 2, refused.out
    last = refused.err.splitlines()[-1]
    assert last.startswith("try: lpdecide solve ")
    assert refused.json[0]["message"].endswith(last)
    ran = command(last.removeprefix("try: lpdecide "))
    assert ran.status == 0, ran.err
    typed = shlex.split(f"try: lpdecide solve {line} --json")
    assert set(typed) <= set(shlex.split(last))
    return ran.json[0]


def plain_value(rows, **stakes):
    labels = rows.word if stakes else rows.y
    classes = ["punctual", "late"] if stakes else [0, 1]
    problem = lpd.Problem.from_scores(rows.p.to_numpy(), classes, labels=labels, **stakes)
    return lpd.solve(problem, confidence="fitted").value


DOUBTFUL = {
    "a lone score": {"y_true": "y", "y_proba": "p"},
    "a score of the first label": {"label": "word", "score": "p"},
    "a score of the class 0": {"label": "y", "score": "q"},
    "a one-hot feature": {"g_late": "coin", "g_punctual": "1 - coin", "label": "word", "risk": "p"},
    "a one-hot truth": {"y_0": "1 - y", "y_1": "y", "label": "y", "output": "p"},
    "a predicted Label": {"lapsed": "y", "Label": "guess", "Score_0": "q", "Score_1": "p"},
    "a Label from another cut-off": {"y": "y", "Label": "(p > 0.3) * 1", "p_1": "p"},
    "columns from 1": {"label": "y", "prob_1": "q", "prob_2": "p"},
    "standard columns from 1": {"label": "y", "p_1": "q", "p_2": "p"},
    "a p-value": {"label": "y", "p_value": "noise", "model": "p"},
    "a certainty": {"outcome": "y", "prediction_label": "guess", "prediction_score": "top"},
    "a label and its score": {"label": "guess", "score": "top", "gold": "y"},
    "coded labels": {"label": "y", "p_no": "q", "p_yes": "p"},
    "a truth by another name": {".pred_late": "p", ".pred_punctual": "q", "status": "word"},
    "names that need quotes": {"it's true": "y", "-a $core (new)": "p", "x": "noise"},
    "two models": {"label": "y", "a_0": "1 - noise", "a_1": "noise", "b_0": "q", "b_1": "p"},
    "an unnamed prediction": {"churn": "y", "$L-churn": "guess", "$LP-churn": "top"},
    "a bureau score": {"id": "noise * 900", "fico": "800 - p * 400", "defaulted": "y"},
    "percentages": {"actual": "y", "score": "p * 100"},
}


def write(rows, columns, name="rows.csv", **how):
    table = pd.DataFrame({title: rows.eval(cell) for title, cell in columns.items()})
    table.to_csv(name, index=False, **how)
    return table


@pytest.mark.parametrize("layout", DOUBTFUL)
def test_the_offered_command_gives_the_result_of_a_plain_file(command, rows, layout):
    write(rows, DOUBTFUL[layout])
    result = followed(command, "rows.csv --confidence fitted")
    assert result["value"] == pytest.approx(plain_value(rows))


@pytest.mark.parametrize("layout", DOUBTFUL)
def test_so_it_does_with_a_title_semicolons_and_capitals(command, rows, layout):
    columns = {title.upper(): cell for title, cell in DOUBTFUL[layout].items()}
    write(rows, columns, sep=";", decimal=",")
    Path("rows.csv").write_text("Scores of June\n\n" + Path("rows.csv").read_text())
    result = followed(command, "rows.csv --confidence fitted")
    assert result["value"] == pytest.approx(plain_value(rows))


@pytest.mark.parametrize(
    "columns",
    [
        {"id": "coin", "late": "y", "risk": "p"},
        {"target": "y", "prob_late": "p"},
        {"target": "1 - y", "prob_late": "p"},
        {"target": "y", "prob_punctual": "q"},
        {"status": "word", "p0": "p", "p1": "q"},
    ],
    ids=" ".join,
)
def test_the_offer_finds_the_classes_of_the_loss_table(command, rows, columns):
    write(rows, columns)
    label = "--label target" * ("target" in columns)
    result = followed(command, f"rows.csv --loss loss.csv {label} --confidence fitted")
    assert result["value"] == pytest.approx(plain_value(rows, loss=LOSS))


@pytest.mark.parametrize(("score", "name"), [("p_yes", "yes"), ("p_yes", "1"), ("y_prob", "bad")])
def test_the_offer_has_the_classes_that_the_limits_name(command, rows, score, name):
    write(rows, {"label": "y", score: "p"})
    result = followed(command, f"rows.csv --limit 'miss({name}) <= 10%' --confidence fitted")
    plain = lpd.Problem.from_scores(rows.p.to_numpy(), labels=rows.y)
    best = lpd.solve(plain, limits="miss(1) <= 10%", confidence="fitted")
    assert result["value"] == pytest.approx(best.value)


def test_a_guess_at_the_classes_is_called_one(command, rows):
    write(rows, {"target": "y", "risk": "p"})
    assert "Nothing in the rows shows which class" in command("solve rows.csv --loss loss.csv").err
    write(rows, {"late": "y", "risk": "p"})
    assert "Nothing in the rows" not in command("solve rows.csv --loss loss.csv").err


def test_predictions_with_no_truth_are_not_counted_as_right(command, rows):
    write(rows, {"label": "guess", "p_1": "p"})
    assert followed(command, "rows.csv")["value"] == pytest.approx(rows.top.mean())
    named = command("solve rows.csv --label label --confidence fitted --json")
    assert named.json[0]["value"] == 1
    write(rows, {"label": "guess", "score": "top"})
    assert followed(command, "rows.csv")["value"] == pytest.approx(rows.top.mean())


def test_a_lone_p_value_names_no_class(command, rows):
    write(rows, {"gene": "coin", "p_value": "noise"})
    assert command("solve rows.csv").status == 2
    write(rows, {"p_value": "noise", "p_late": "p", "p_punctual": "q"})
    assert lpd.read_scores("rows.csv").classes == ("late", "punctual")


@pytest.mark.parametrize("classes", [2, 3])
def test_a_list_sorted_by_score_is_read_by_its_names(command, classes):
    random = np.random.default_rng(classes)
    scores = random.dirichlet(np.ones(classes), 400)
    labels = (scores.cumsum(axis=1) < random.random((400, 1))).sum(axis=1)
    with open("rows.jsonl", "w") as file:
        for row, label in zip(scores, labels.tolist(), strict=True):
            ranked = [{"label": f"LABEL_{at}", "score": row[at]} for at in np.argsort(-row)]
            print(json.dumps({"label": label, "preds": ranked}), file=file)
    followed(command, "rows.jsonl --confidence fitted --save rule.json")
    assert command("apply rule.json rows.jsonl -o out.csv --seed 0").status == 0
    sure = scores.max(axis=1) > 0.8
    assert (pd.read_csv("out.csv").action == scores.argmax(axis=1))[sure].all()


def test_columns_that_name_their_classes_need_no_option(command, rows):
    write(rows, {"predict": "guess", "p0": "q", "p1": "p"})
    ran = command("solve rows.csv")
    assert "Read 600 rows: P(0) from p0, P(1) from p1, no true class." in ran.out


def test_sorted_rows_are_judged_by_more_than_their_top(command):
    p = np.repeat([0.0, 0.3, 0.8], 1500)
    labels = np.where(np.random.default_rng(0).random(4500) < p, "late", "punctual")
    pd.DataFrame({"late": p, "label": labels}).to_csv("rows.csv", index=False)
    assert command("solve rows.csv --json").json[0]["read"]["columns"] == {"late": "late"}


def test_a_case_file_is_told_the_keys_to_write(command, rows):
    write(rows, {"truth": "y", "prob_late": "p"})
    case = "loss: {file: loss.csv}\nconfidence: fitted\nscores:\n  file: rows.csv\n  label: truth\n"
    Path("case.yaml").write_text(case)
    assert followed(command, "case.yaml")["value"] == pytest.approx(plain_value(rows, loss=LOSS))
    keys = command("solve case.yaml").err.splitlines()[0].split("write under scores: ")[1]
    Path("case.yaml").write_text(case + "".join(f"  {key}\n" for key in keys.split("; ")))
    value = command("solve case.yaml --json").json[0]["value"]
    assert value == pytest.approx(plain_value(rows, loss=LOSS))


@pytest.mark.parametrize("layout", [name for name in DOUBTFUL if "label" in DOUBTFUL[name]])
def test_a_frame_is_doubted_as_a_file_is(rows, layout):
    frame = write(rows, DOUBTFUL[layout])
    truth = "gold" if "gold" in frame else "label"
    with pytest.raises(lpd.InputError, match="pass ") as refusal:
        lpd.Problem.from_scores(frame, labels=truth)
    keywords = refusal.value.offer.keys()
    assert all(f"{key}={value!r}" in str(refusal.value) for key, value in keywords.items())
    problem = lpd.Problem.from_scores(frame, labels=truth, **keywords)
    assert lpd.solve(problem, confidence="fitted").value == pytest.approx(plain_value(rows))


@pytest.mark.parametrize("name", ["prob_late", ".pred_late", "late_risk", "P(late)"])
@pytest.mark.parametrize("classes", [["late", "punctual"], ["punctual", "late"], None])
def test_a_series_scores_the_class_in_its_name(name, classes):
    scores = pd.Series([0.02, 0.1, 0.6], name=name)
    rule = lpd.solve(lpd.Problem.from_scores(scores, classes, loss=LOSS)).rule
    assert rule.decide(scores).tolist() == ["ship", "ship", "hold"]


@pytest.mark.parametrize("name", ["is_late", "not_punctual"])
def test_a_series_that_may_speak_of_the_first_class_is_asked_about(name):
    scores = pd.Series([0.02, 0.6], name=name)
    with pytest.raises(lpd.InputError, match="columns="):
        lpd.Problem.from_scores(scores, ["late", "punctual"], loss=LOSS)
    problem = lpd.Problem.from_scores(scores, loss=LOSS, columns={"late": name})
    assert lpd.solve(problem).rule.decide(scores).tolist() == ["ship", "hold"]


def test_a_frame_of_losses_names_the_classes(rows):
    problem = lpd.Problem.from_scores({"p_late": rows.p}, loss=pd.DataFrame(LOSS).T)
    assert lpd.solve(problem).value == pytest.approx(np.minimum(5 * rows.p, rows.q).mean())


def test_a_rule_does_not_take_an_outcome_for_its_score(command, rows):
    problem = lpd.Problem.from_scores(rows.p.to_numpy(), ["punctual", "late"], loss=LOSS)
    lpd.solve(problem).rule.save("rule.json")
    write(rows, {"late": "y", "risk": "p"})
    assert "no column 'p_punctual', 'p_late'" in command("apply rule.json rows.csv -o out.csv").err


def test_one_code_is_enough_for_two_classes_and_the_rule_keeps_it(command, rows):
    write(rows, {"target": "y", "prob_late": "p"})
    line = "solve rows.csv --label target --code 1=late --loss loss.csv --confidence fitted"
    said = command(f"{line} --save rule.json").out
    assert "P(late) from prob_late, the true class from target (1 is late, 0 is punctual)." in said
    judged = command("evaluate rule.json rows.csv --json").json[0]
    assert judged["value"] == pytest.approx(plain_value(rows, loss=LOSS))


def test_the_other_classes_share_what_a_certainty_leaves():
    given = {"said": ["a", "b", "c", None], "sure": [0.5, 0.8, 0.4, np.nan]}
    problem = lpd.Problem.from_scores(
        given, list("abc"), predicted="said", certainty="sure", missing="a"
    )
    assert problem.prior == pytest.approx(np.array([0.9, 1.35, 0.75]) / 3)
    rule = lpd.solve(problem).rule
    assert rule.decide(given).tolist() == list("abca")
    with pytest.raises(lpd.InputError, match="no column 'said'"):
        rule.decide(given["sure"])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("late,1.5", "row 3, column 'sure': 1.5 is not a probability"),
        ("late,", "row 3, column 'sure': nan is not a probability"),
        ("lat,0.7", "row 3: unknown predicted class 'lat'; did you mean 'late'"),
    ],
)
def test_a_bad_prediction_is_refused_by_place(command, rows, cells, cause):
    Path("rows.csv").write_text(f"said,sure\npunctual,0.6\n{cells}\n")
    assert cause in command("solve rows.csv --predicted said --certainty sure --loss loss.csv").err


def test_values_name_what_is_checked_and_what_is_taken_as_true(rows):
    stakes = {"gain": {"none": 0, "call": "p - 0.1 * noise"}, "observed": {"p": "y"}}
    said = str(lpd.solve(lpd.Problem.from_values(rows, **stakes)))
    assert said.startswith("Read 600 rows: p checked against y, noise taken as true.")


def test_one_outcome_cannot_stand_for_two_actions(rows):
    with pytest.raises(lpd.InputError, match="'y' is given for both 'p', 'q'"):
        lpd.Problem.from_values(rows, gain={"a": "p", "b": "q"}, observed={"p": "y", "q": "y"})


def test_a_parquet_list_is_matched_to_the_labels(command, rows):
    table = pd.DataFrame({"truth": rows.word, "scores": rows[["p", "q"]].to_numpy().tolist()})
    table.to_parquet("rows.parquet")
    result = followed(command, "rows.parquet --confidence fitted")
    assert result["read"]["columns"] == {"late": "scores.0", "punctual": "scores.1"}
    assert result["value"] == pytest.approx(plain_value(rows))
