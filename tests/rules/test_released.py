"""Rules that release 0.2.0 saved, with what it decided. Never regenerate one, only add."""

import json
from pathlib import Path

import numpy as np
import pytest

import lpdecide as lpd

SAVED = Path(__file__).with_name("saved") / "0.2.0"
DECISIONS = json.loads(
    Path(__file__).with_name("saved_0.2.0_answers.json").read_text(encoding="utf-8")
)


def test_every_kind_of_rule_is_there():
    kinds = {json.loads(path.read_text(encoding="utf-8"))["kind"] for path in SAVED.iterdir()}
    assert len(kinds) == 8
    assert {path.stem for path in SAVED.iterdir()} == set(DECISIONS)


@pytest.mark.parametrize("name", DECISIONS)
def test_a_rule_decides_as_it_did_also_once_saved_again(name, tmp_path):
    then, rule = DECISIONS[name], lpd.load_rule(SAVED / f"{name}.json")
    rule.save(tmp_path / "again.json")
    for opened in (rule, lpd.load_rule(tmp_path / "again.json")):
        shares = opened.probabilities(then["rows"])
        assert shares == pytest.approx(np.array(then["probabilities"]), abs=1e-11)
        assert opened.decide(then["rows"], ids=range(len(shares))).tolist() == then["decisions"]
        assert opened.describe() == rule.describe()
