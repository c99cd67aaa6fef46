"""The pacer, against the caps counted by hand and the best gain in hindsight."""

import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lpdecide as lpd
from lpdecide.rules.serving.row_facts import RowFacts
from tests.learning.trial_sources import SHOP, shop
from tests.rules.jobs import JOBS, REVIEW, rows_of, solved
from tests.rules.streams import in_hindsight, records_of, rule_for, stream, totals


def paced(pacer, columns):
    return np.array([pacer.decide(record) for record in records_of(columns)])


def lifts(rows, seed, level=1.0):
    random = np.random.default_rng(seed)
    columns = {"lift": level * random.normal(size=rows), "size": random.lognormal(size=rows)}
    return columns | {"region": random.choice(["east", "west", "north"], rows)}


def for_lifts(limits, **settings):
    stakes = {"gain": {"no": 0, "yes": "lift"}, "volume": 2_000}
    quantities = {"cost": {"no": "size", "yes": "5 * size"}}
    problem = lpd.Problem.from_values(lifts(5_000, 0), quantities=quantities, **stakes)
    return lpd.solve(problem, limits=limits, **settings).rule


@pytest.mark.parametrize(
    ("kind", "least"), [("steady", 0.99), ("doubled", 0.98), ("halved", 0.98), ("falling", 0.94)]
)
def test_it_comes_near_the_best_in_hindsight_in_any_units(kind, least):
    best, shares = in_hindsight(stream(10_000, 0, kind)), []
    for gain_unit, cost_unit in ((1, 1), (1e6, 1e-3)):
        columns = stream(10_000, 0, kind, gain_unit, cost_unit)
        actions = paced(rule_for(10_000, gain_unit, cost_unit).pacer(), columns)
        gain, spent, calls = totals(columns, actions)
        assert spent <= 2_500 * cost_unit
        assert calls <= 300
        shares.append(gain / gain_unit / best)
    assert min(shares) >= least
    assert shares[0] == pytest.approx(shares[1], abs=1e-3)


@pytest.mark.parametrize("tree", [None, 2])
def test_caps_hold_when_more_rows_come_and_gains_rise(tree):
    limits = [
        "count(yes) <= 300",
        "share(yes | region=east) <= 5%",
        "share(yes, weight=size) <= 12%",
    ]
    columns = lifts(3_000, 1, 3.0)
    pacer = for_lifts(limits, tree=tree).pacer(volume=2_000)
    is_yes, is_east = paced(pacer, columns) == "yes", columns["region"] == "east"
    assert (200 if tree is None else 100) <= is_yes.sum() <= 300
    assert pacer.remaining["count(yes) <= 300"] == 300 - is_yes.sum()
    assert (is_yes[is_east].cumsum() <= 0.05 * np.arange(1, is_east.sum() + 1) + 1e-9).all()
    assert is_yes @ columns["size"] <= 0.12 * columns["size"].sum()


def test_a_share_grows_with_rows_past_the_volume():
    is_yes = paced(for_lifts("share(yes) <= 10%").pacer(volume=1_000), lifts(2_000, 1)) == "yes"
    assert 95 <= is_yes[:1_000].sum() <= 100
    assert 180 <= is_yes.sum() <= 200


def test_enough_is_kept_where_every_action_costs():
    rule, columns = for_lifts("total(cost) <= 5000"), lifts(2_000, 2, 2.0)
    pacer = rule.pacer()
    assert 4_800 < np.where(paced(pacer, columns) == "yes", 5, 1) @ columns["size"] <= 5_000
    state = pacer.state()
    with pytest.raises(lpd.InputError, match="would pass a cap"):
        pacer.decide({"lift": 1, "size": 500})
    assert pacer.state() == state


def test_a_floor_is_steered_towards_and_a_slack_cap_gets_a_price():
    columns = lifts(2_000, 3)
    lower, higher = (columns | {"lift": columns["lift"] + x} for x in (-1, 2))
    assert np.mean(paced(for_lifts("share(yes) >= 70%").pacer(), lower) == "yes") >= 0.695
    is_yes = paced(for_lifts("share(yes) <= 60%").pacer(), higher) == "yes"
    assert is_yes @ higher["lift"] > 0.95 * np.sort(higher["lift"])[-1_200:].sum()


def test_a_budget_is_not_spent_on_losses():
    columns = lifts(2_000, 3)
    columns["lift"] -= 2
    is_yes = paced(for_lifts("share(yes) <= 20%").pacer(), columns) == "yes"
    assert columns["lift"][is_yes].min() >= 0
    assert is_yes.sum() >= 0.8 * (columns["lift"] > 0).sum()


def test_cut_offs_from_labels_move_too():
    rule, rows = solved("cut-offs")
    rare = rows.filter(~rows["p_1"].is_between(0.15, 0.5) | (rows["u"] < 0.3)).to_dicts()
    pacer = rule.pacer(volume=len(rare))
    reviews = [pacer.decide(record) for record in rare].count("review")
    assert np.mean(rule.decide(rare, seed=0) == "review") < 0.1
    assert 0.11 < reviews / len(rare) <= 0.13


def test_no_price_gives_a_row_an_untried_action():
    problem = lpd.Problem.from_values(shop(6_000, 0), **SHOP)
    pacer = lpd.solve(problem, limits="share(call) >= 40%").rule.pacer(volume=1_000)
    records = shop(3_000, 1).filter(age=61).to_dicts() * 10
    assert "call" not in {pacer.decide(record) for record in records}


@pytest.mark.parametrize(
    "name", ["ties", "amounts of both signs", "segments", "cut-offs", "calibrated amounts"]
)
def test_the_compiled_facts_are_those_of_the_reader(name):
    facts = solved(name)[0].pacer(volume=100)._facts
    for at, budget in enumerate(facts.budgets):
        budget.now.shift = 0.1 - 0.3 * at
    for record in rows_of(200, JOBS[name][0], 5).to_dicts():
        action, costs, uses = facts[tuple(record)](record, lambda: 0.3)
        expected = RowFacts.by_reader(facts, record, lambda: 0.3)
        assert action == expected[0]
        assert costs == pytest.approx(expected[1])
        for (_, use), (_, expected_use) in zip(uses, expected[2], strict=True):
            assert use == pytest.approx(expected_use)


@pytest.mark.parametrize("name", ["ties", "cut-offs", "calibrated amounts", "missing"])
def test_it_resumes_with_the_same_decisions(name, tmp_path):
    rule, records = solved(name)[0], rows_of(1_200, 2, 3, name == "missing").to_dicts()
    rule.save(tmp_path / "rule.json")
    pacer = rule.pacer(volume=1_000)
    for record in records[:333]:
        pacer.decide(record)
    state = json.loads(json.dumps(pacer.state(), allow_nan=False))
    copies = (
        lpd.load_rule(tmp_path / "rule.json").pacer(state=state),
        pickle.loads(pickle.dumps(pacer)),
    )
    expected = [pacer.decide(record) for record in records[333:]]
    for copy in copies:
        assert [copy.decide(record) for record in records[333:]] == expected


def test_threads_never_pass_a_cap():
    pacer, records = for_lifts("count(yes) <= 300").pacer(), records_of(lifts(20_000, 1, 3.0))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            parts = pool.map(lambda at: [*map(pacer.decide, records[at::8])].count("yes"), range(8))
    finally:
        sys.setswitchinterval(interval)
    assert (sum(parts), pacer.rows) == (300, 20_000)


def test_refusals():
    rule, other = for_lifts("share(yes) <= 10%"), for_lifts("share(yes) <= 11%")
    state = rule.pacer().state()
    problem = lpd.Problem.from_scores(rows_of(3_000, 2, 0), range(2), labels="label", **REVIEW)
    guaranteed = lpd.solve(
        problem, limits=["share(pass, among=1) <= 40%", "share(review) <= 30%"], confidence=0.9
    )
    for call, cause in [
        (lambda: other.pacer(state=state), "another rule"),
        (lambda: rule.pacer(state=state | {"budgets": [{}]}), "damaged"),
        (lambda: rule.pacer(state=state | {"rows": "7"}), "damaged"),
        (lambda: rule.pacer(state=[]), "Pacer.state"),
        (lambda: rule.pacer(5, state=state), "alone"),
        (lambda: rule.pacer(0), "volume"),
        (lambda: rule.pacer("many"), "volume"),
        (lambda: for_lifts([]).pacer(), "no limit"),
        (lambda: guaranteed.rule.pacer(100), "void the guarantee of share.pass"),
        (lambda: rule.pacer().decide({"lift": "high"}), "must be a number"),
    ]:
        with pytest.raises(lpd.InputError, match=cause):
            call()
