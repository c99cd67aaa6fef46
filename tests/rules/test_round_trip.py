"""Whatever `save` writes loads again, and decides as it did. The problems are random."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lpdecide as lpd
from tests.data import population

UNLOADABLE = Path(__file__).with_name("saved_without_quantity")

ANY_ROWS = ["share(review{})", "count(review{})", "mean(spend{})", "total(spend{})", "mean(loss{})"]
ANY_ROWS += ["mean(*{})"]
BY_CLASS = ["miss(1{})", "false_alarm(0{})", "miss(*{})", "share(review, among=1{})", "error({})"]
BY_CLASS += ["mean(spend, among=0{})", "accepted_error({})"]
FLOORS = ["recall(1{})", "precision(1{})", "f1(0{})", "fbeta(1, beta=2{})", "accuracy({})"]
FLOORS += ["balanced_accuracy({})", "precision(0, action=review{})"]
SETTINGS = ["", ", weight=pages", ", weight=amount"]
SEGMENTS = ["", "", " | region=east", " | day=*", " | dose=0.00001", ", min_rows=5 | odd=*"]
OBJECTIVES = ["maximin", "minimax regret", "maximize recall(1)", "maximize f1(1)"]
OBJECTIVES += ["maximize macro_f1", "minimize gap(share(1), by=day)"]


def random_rows(random, classes):
    frame = population(150, max(classes, 2), random.integers(2**32))[0]
    columns = {
        "day": [date(2024, 1, 1), date(2024, 1, 2)],
        "dose": [0.00001, 2.0],
        "odd": ['a, "b" (c)', "<= |x=", "it's"],
        "w": [0.0, 1.0, 2.5],
    }
    for name, values in columns.items():
        frame[name] = [values[at] for at in random.integers(len(values), size=150)]
    return pl.DataFrame(frame).with_columns(came=pl.col("pages") + random.normal(size=150))


def random_limit(random, classes):
    template = random.choice(ANY_ROWS + (BY_CLASS + FLOORS if classes else []))
    more = random.choice(SETTINGS) + random.choice(SEGMENTS)
    measure = template.format(more).replace("(, ", "(")
    if "day" not in measure and random.random() < 0.3:
        return random.choice(["gap({}, by=day) <= 0.1", "ratio({}, by=day) >= 0.5"]).format(measure)
    if template in FLOORS:
        return f"{measure} >= 0.3"
    return f"{measure} <= {40 if template.startswith(('total', 'count')) else 0.4}"


def random_job(seed):
    """The rows, the problem, and the keywords of solve."""
    random = np.random.default_rng(seed)
    classes = int(random.choice([0, 2, 3]))
    rows = random_rows(random, classes)

    def sometimes(**options):
        return {name: value for name, value in options.items() if random.random() < 0.25}

    spend = random.choice(["pages", "1 + 0.1 * pages * amount", "2"])
    stakes = {"quantities": {"spend": {"review": spend}, "time": {"review": 1}}}
    stakes |= sometimes(weights="w", volume=200)
    settings = {"limits": [random_limit(random, classes) for _ in range(random.integers(1, 3))]}
    objectives = ["minimize mean(spend, weight=amount)", *(OBJECTIVES if classes else [])]
    settings |= sometimes(objective=random.choice(objectives))
    if not classes:
        loss = {"skip": "0.1 * pages", "review": 0.2}
        stakes |= sometimes(observed={"pages": "came"})
        return rows, lpd.Problem.from_values(rows, loss=loss, **stakes), settings
    loss = {c: {**{a: int(a != c) for a in range(classes)}, "review": 0.1} for c in range(classes)}
    stakes |= sometimes(labels="label", missing="review", prior=[1 / classes] * classes)
    if "labels" in stakes:
        stakes |= sometimes(raw=["bureau"], blind=["day"])
        settings |= sometimes(confidence=random.choice(["fitted", "80%"]))
    if settings.get("objective") == "maximin":
        settings["prior_range"] = {0: (0.2, 0.6)}
    return rows, lpd.Problem.from_scores(rows, range(classes), loss=loss, **stakes), settings


def in_a_batch(rule, rows):
    try:
        return rule.decide(rows, batch=True, seed=0).tolist()
    except lpd.InputError as error:
        return str(error)


def survives_saving(seed, folder):
    """False if the problem has no rule."""
    rows, problem, settings = random_job(seed)
    try:
        rule = lpd.solve(problem, **settings).rule
    except lpd.LpdecideError:
        return False
    rule.save(first := folder / "first.json")
    loaded = lpd.load_rule(first)
    assert loaded.probabilities(rows).tolist() == rule.probabilities(rows).tolist(), seed
    assert in_a_batch(loaded, rows) == in_a_batch(rule, rows), seed
    assert (str(loaded), loaded.sides) == (str(rule), rule.sides), seed
    loaded.save(second := folder / "second.json")
    assert json.loads(second.read_bytes()) == json.loads(first.read_bytes()), seed
    return True


def test_a_saved_rule_loads_and_decides_the_same(tmp_path):
    assert sum(survives_saving(seed, tmp_path) for seed in range(40)) >= 25


ROWS = {"lift": [3.0, 1.0, 2.0], "cost": [2.0, 2.0, 1.0], "amount": [10.0, 20.0, 30.0]}
# The calls use 20, 40 and 30 of a budget of 60, so the first and the last are made, and a quarter
# of the second.
CALLED = [1, 0.25, 1]


def calls():
    spend = {"spend": {"call": "cost"}}
    return lpd.Problem.from_values(ROWS, gain={"none": 0, "call": "lift"}, quantities=spend)


def test_a_quantity_that_is_only_weighted_is_saved_and_held_in_a_batch(tmp_path):
    lpd.solve(calls(), limits=["mean(spend, weight=amount) <= 1"]).rule.save(tmp_path / "rule.json")
    rule = lpd.load_rule(tmp_path / "rule.json")
    assert rule.probabilities(ROWS)[:, 1] == pytest.approx(CALLED)
    assert rule.decide(ROWS, draws=[0.99] * 3).tolist() == ["call"] * 3
    assert rule.decide(ROWS, draws=[0.99] * 3, batch=True).tolist() == ["call", "none", "call"]


@pytest.mark.parametrize("name", ["mean", "total"])
def test_a_rule_saved_without_its_quantity_opens_and_decides(name, tmp_path):
    """Release 0.2.0 wrote these, and could not open them."""
    lpd.load_rule(UNLOADABLE / f"{name}.json").save(tmp_path / "again.json")
    for path in (UNLOADABLE / f"{name}.json", tmp_path / "again.json"):
        rule = lpd.load_rule(path)
        assert rule.probabilities(ROWS)[:, 1] == pytest.approx(CALLED)
        assert str(rule)
        assert lpd.evaluate(rule, calls()).value == pytest.approx(5.25 / 3)
        with pytest.raises(lpd.InputError, match="saved this rule without 'spend'; solve and save"):
            rule.decide(ROWS, batch=True)
