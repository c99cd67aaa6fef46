"""Rule files. Those in saved/ stand for what users keep: never regenerate one, only add."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lpdecide as lpd

SAVED = Path(__file__).with_name("saved")
ANSWERS = json.loads(Path(__file__).with_name("saved_answers.json").read_text(encoding="utf-8"))
EDGES = json.loads(Path(__file__).with_name("saved_edges.json").read_text(encoding="utf-8"))


def document(name):
    return json.loads((SAVED / f"{name}.json").read_text(encoding="utf-8"))


def migrated(name):
    """The file in version 2 or later, by docs/rule-files.md."""
    old = document(name)
    groups = old.pop("groups", [])
    if old["version"] >= 2:
        return old
    if "calibration" in old:
        log = {"scale": "log", "floor": 5e-7, "knots": []}
        inputs = [{"source": at, **log} for at in range(len(old["classes"]))]
        weights = old["calibration"]
        old["calibration"] = {"inputs": inputs, "classes": {"weights": weights, "effects": []}}
    axis = {"column": old["columns"].get("group", "group"), "others": False, "blind": False}
    return {
        **old,
        "version": 2,
        "factors": [[amount] for amount in old["amounts"]],
        "strata": [{**axis, "values": groups}] if groups else [],
        "quantities": {},
        "observed": {},
        "raw": [],
        **dict.fromkeys(["volume", "missing", "confidence"]),
    }


def test_there_is_a_saved_rule_of_each_kind():
    assert len({document(name)["kind"] for name in ANSWERS}) == 8


@pytest.mark.parametrize("name", ANSWERS)
def test_a_saved_rule_opens_whole_and_decides_as_it_did(name, tmp_path):
    rule, answer = lpd.load_rule(SAVED / f"{name}.json"), ANSWERS[name]
    shares = rule.probabilities(**answer["given"])
    assert shares == pytest.approx(np.array(answer["probabilities"]), abs=1e-11)
    assert rule.decide(**answer["given"], ids=range(len(shares))).tolist() == answer["decisions"]
    rule.save(tmp_path / "again.json")
    again = lpd.load_rule(tmp_path / "again.json").probabilities(**answer["given"])
    assert again.tolist() == shares.tolist()
    assert json.loads((tmp_path / "again.json").read_text(encoding="utf-8")) == migrated(name)


@pytest.mark.parametrize("name", EDGES)
def test_a_saved_rule_decides_on_its_boundaries_and_ties_as_it_did(name):
    shares = lpd.load_rule(SAVED / f"{name}.json").probabilities(**EDGES[name]["given"])
    assert shares == pytest.approx(np.array(EDGES[name]["probabilities"]), abs=1e-11)


def test_applying_a_rule_loads_no_solver():
    code = (
        "import json, sys, lpdecide as lpd\n"
        "for name, answer in json.load(sys.stdin).items():\n"
        "    lpd.load_rule(f'{sys.argv[1]}/{name}.json').decide(**answer['given'])\n"
        "print(*{'cvxpy', 'scipy', 'highspy', 'lpdecide.solvers', 'numpy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, SAVED]
    assert subprocess.check_output(command, input=json.dumps(ANSWERS), text=True) == "numpy\n"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace('"version": 1', '"version": 4'), "version 4.*newer lpdecide"),
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace("[1.0, 0.0, 0.0]", "[1.0, 0.5, 0.0]"), "do not sum to 1"),
        (lambda text: text.replace('"matrix"', '"matrx"'), "'matrix' is missing"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: '{"joint": {}}', "not a rule file"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_by_name(change, cause, tmp_path):
    (tmp_path / "mine.json").write_text(change((SAVED / "table.json").read_text()))
    with pytest.raises(lpd.InputError, match=f"mine.json.*{cause}"):
        lpd.load_rule(tmp_path / "mine.json")


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value[:2])
    for key, child in children:
        yield (*path, key)
        if isinstance(child, dict | list):
            yield from places(child, (*path, key))


JUNK = [
    None,
    True,
    -1,
    0,
    7,
    1e308,
    10**400,
    float("nan"),
    "",
    "x",
    [],
    [[]],
    [1],
    ["x"],
    {},
    {"a": 1},
]


@pytest.mark.parametrize("name", ANSWERS)
def test_any_damage_is_refused_or_leaves_a_rule_that_works(name, tmp_path):
    choose, refused = random.Random(0), 0
    for path in places(document(name)):
        for junk in [*choose.sample(JUNK, 5), ...]:
            damaged = parent = document(name)
            for key in path[:-1]:
                parent = parent[key]
            if junk is ...:
                del parent[path[-1]]
            else:
                parent[path[-1]] = junk
            (tmp_path / "rule.json").write_text(json.dumps(damaged))
            try:
                rule = lpd.load_rule(tmp_path / "rule.json")
                shares = rule.probabilities(**ANSWERS[name]["given"])
                assert str(rule)
            except lpd.InputError:
                refused += 1
            else:
                assert shares.sum(axis=1) == pytest.approx(1), (path, junk)
    assert refused > 50


def test_a_name_that_json_cannot_hold_is_refused_and_nothing_is_written(tmp_path):
    problem = lpd.Problem.from_joint({("a", 1): [0.6], ("b", 2): [0.4]})
    with pytest.raises(lpd.InputError, match="cannot save the name"):
        lpd.solve(problem).rule.save(tmp_path / "rule.json")
    assert not list(tmp_path.iterdir())
