"""Only a rule that an older release would misread is saved as format version 3."""

import json
from pathlib import Path

import pytest

import lpdecide as lpd
from tests.rules.jobs import solved

SAVED = Path(__file__).with_name("saved") / "0.3.0"
SCALES = {
    "slopes and an amount": "log",
    "slopes and a signed amount": "signed_log",
    "slopes of a blind group": None,
}


def saved(name, path):
    solved(name)[0].save(path)
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", SCALES)
def test_slopes_and_amounts_are_saved_and_decide_the_same(name, tmp_path):
    (rule, rows), fields = solved(name), saved(name, tmp_path / "rule.json")
    scales = {entry["source"]: entry["scale"] for entry in fields["calibration"]["inputs"]}
    assert (fields["version"], scales.get("amount")) == (3, SCALES[name])
    assert any(fields["calibration"]["classes"]["slopes"][0])
    opened = lpd.load_rule(tmp_path / "rule.json")
    assert opened.probabilities(rows).tolist() == rule.probabilities(rows).tolist()
    assert opened.describe() == rule.describe()


@pytest.mark.parametrize("name", ["bayes", "cut-offs by group", "raw scores"])
def test_any_other_rule_stays_version_2(name, tmp_path):
    assert saved(name, tmp_path / "rule.json")["version"] == 2


@pytest.mark.parametrize("slopes", [[], [[0.5]], [[0, 0, "x"]], [[0, 0, 0]] * 2, None])
def test_damaged_slopes_are_refused(slopes, tmp_path):
    fields = saved("slopes and an amount", tmp_path / "rule.json")
    fields["calibration"]["classes"]["slopes"] = slopes
    (tmp_path / "rule.json").write_text(json.dumps(fields))
    with pytest.raises(lpd.InputError, match="damaged"):
        lpd.load_rule(tmp_path / "rule.json")


@pytest.mark.parametrize("name", ["tree", "trial"])
def test_a_saved_tree_and_a_saved_trial_open_whole(name, tmp_path):
    rule = lpd.load_rule(SAVED / f"{name}.json")
    people = {"region": ["north", "south", "south", "east", "east"], "age": [25, 25, None, 58, 75]}
    assert list(rule.decide(people)) == ["mail", "none", "mail", "call", "none"]
    rule.save(tmp_path / "again.json")
    texts = [path.read_text("utf-8") for path in (SAVED / f"{name}.json", tmp_path / "again.json")]
    assert json.loads(texts[0]) == json.loads(texts[1])


@pytest.mark.parametrize(
    "change", [{"cut": "1+1"}, {"empty": "maybe"}, {"yes": None}, {"score": 0}, {"action": 9}]
)
def test_a_damaged_tree_is_refused(change, tmp_path):
    fields = json.loads((SAVED / "tree.json").read_text("utf-8"))
    (tmp_path / "rule.json").write_text(json.dumps(fields | {"tree": fields["tree"] | change}))
    with pytest.raises(lpd.InputError, match="damaged"):
        lpd.load_rule(tmp_path / "rule.json")
