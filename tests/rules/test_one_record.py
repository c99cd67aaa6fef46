"""One record at a time, in process and from exported source, against `decide` and SQL."""

import ast
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

import lpdecide as lpd
from lpdecide.rules import rule as rule_module
from tests.learning.trial_sources import SHOP, shop
from tests.rules.databases import actions_in
from tests.rules.jobs import JOBS, MONEY, REVIEW, on_boundaries, relabelled, rows_of, solved


def exported(rule):
    namespace = {}
    exec(rule.to_python(), namespace)
    return namespace["decide"]


@pytest.fixture
def compiled_only(monkeypatch):
    """The reader would give the right action too, but slowly."""
    monkeypatch.setattr(rule_module, "read_record", None)


def check_agreement(rule, rows):
    records, decide = rows.to_dicts(), exported(rule)
    by_id = [rule.decide_one(record, id=at) for at, record in enumerate(records)]
    assert by_id == list(rule.decide(rows, ids=range(len(rows))))
    expected = list(rule.decide(rows, draws="u"))
    assert [decide(record, record["u"]) for record in records] == expected
    return expected


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in JOBS])
def test_every_action_is_that_of_decide(name, request):
    (rule, fitted), (classes, stakes, *_) = solved(name), JOBS[name]
    if "missing" not in stakes:
        request.getfixturevalue("compiled_only")
    rows = on_boundaries(rule, pl.concat([fitted, rows_of(1_000, classes, 2, "missing" in stakes)]))
    assert len(set(check_agreement(rule, rows))) > 1


@given(
    st.integers(0, 10**6),
    st.sampled_from([REVIEW, MONEY]),
    st.sampled_from([None, "label"]),
    st.sets(
        st.sampled_from(
            [
                "share(review) <= {}%",
                "share(review | region=east) >= {}%",
                "share(review | lot=3) <= {}%",
            ]
        )
    ),
    st.sampled_from([None, None, {"depth": 2, "columns": ["p_1", "amount", "region"]}]),
)
def test_random_rules_decide_alike_in_four_ways(seed, stakes, labels, limits, tree):
    rows = relabelled(rows_of(400, 2, seed)[3:].with_columns(pl.col("amount") + 1), 2)
    bounds = np.random.default_rng(seed).uniform(5, 40, 3).round(1)
    limits = [text.format(bound) for text, bound in zip(sorted(limits), bounds, strict=False)]
    problem = lpd.Problem.from_scores(rows, range(2), labels=labels, **stakes)
    try:
        rule = lpd.solve(problem, limits=limits, tree=tree).rule
    except (lpd.InfeasibleError, lpd.SolverError):
        reject()
    rows = on_boundaries(rule, pl.concat([rows, rows_of(200, 2, seed + 1)]))
    select = rule.to_sql(dialect="duckdb", draw="u")
    assert actions_in("duckdb", rows, select) == check_agreement(rule, rows)


@pytest.mark.usefixtures("compiled_only")
@pytest.mark.parametrize("tree", [None, 3])
def test_a_rule_from_a_trial(tree):
    rule = lpd.solve(lpd.Problem.from_values(shop(4_000, 0), **SHOP), tree=tree).rule
    rows = shop(1_000, 1).with_columns(
        pl.col("region").replace({"east": "west", "north": " NORTH"}), u=0.5
    )
    assert len(set(check_agreement(rule, rows))) == 3


def test_tables_and_densities():
    normals = {"a": {"family": "multivariate_normal", "mean": [0, 0], "cov": np.eye(2)}}
    normals["b"] = normals["a"] | {"mean": [1, 2]}
    several = lpd.solve(lpd.Problem.from_densities(normals, {"a": 0.5, "b": 0.5})).rule
    assert [several.decide_one({"x1": x, "x2": x}) for x in (0, 2)] == ["a", "b"]
    table = lpd.solve(lpd.Problem.from_joint({"ok": [0.6, 0.1], "bad": [0.1, 0.2]})).rule
    for decide in (table.decide_one, exported(table)):
        assert [decide({"measurement": name}) for name in ("d1", "D2")] == ["ok", "bad"]
    assert list(table.decide([{"measurement": "d2"}])) == ["bad"]


@pytest.mark.usefixtures("compiled_only")
def test_keys_and_values_are_found_as_columns_are():
    rule, rows = solved("segments")
    respelt = rows.rename(str.upper).with_columns(pl.col("LOT") * 1.0, pl.col("REGION") + " ")
    by_id = [rule.decide_one(record, id=7, seed=3) for record in respelt.to_dicts()]
    assert by_id == list(rule.decide(rows, ids=[7] * len(rows), seed=3))
    rule = solved("bayes")[0]
    assert [rule.decide_one({name: 0.9}) for name in ("p_0", "p_1")] == [0, 1]


@pytest.mark.parametrize(
    "change",
    [{"p_1": x} for x in (None, np.nan, "high", 7, -1, np.inf, 10**400)]
    + [{"region": x} for x in ("mars", None, "")]
    + [{"region": ...}, {"p_0": ..., "p_1": ...}],
    ids=lambda change: str(change)[:20],
)
def test_a_bad_record_gets_the_error_of_decide(change):
    rule, rows = solved("cut-offs by group")
    record = {key: x for key, x in (rows.row(0, named=True) | change).items() if x is not ...}
    with pytest.raises(lpd.InputError) as many:
        rule.decide({key: [value] for key, value in record.items()})
    for call in (rule.decide_one, rule.explain):
        with pytest.raises(lpd.InputError) as one:
            call(record)
        assert str(one.value) == str(many.value)
    with pytest.raises(ValueError, match=r"p_|region"):
        exported(rule)(record)


@pytest.mark.parametrize("empty", [None, np.nan, "", "NA"])
def test_a_record_with_no_score_gets_the_missing_action(empty):
    rule, record = solved("missing")[0], {"p_0": empty, "p_1": empty}
    assert rule.decide_one(record) == exported(rule)(record) == "review"
    assert str(rule.explain(record)) == "review, since it has no score"


def test_a_key_that_may_hold_a_label_is_not_taken_for_a_score():
    rule = lpd.solve(lpd.Problem.from_scores([[0.9, 0.1], [0.2, 0.8]], ["ok", "bad"])).rule
    assert rule.decide_one({"prob_bad": 0.7}) == "bad"
    with pytest.raises(lpd.InputError, match="no column"):
        rule.decide_one({"bad": 1.0})


def test_decide_takes_a_list_of_records():
    rule, rows = solved("segments")
    records = rows[:50].to_dicts()
    assert list(rule.decide(records, draws=rows["u"][:50])) == list(
        rule.decide(rows[:50], draws="u")
    )
    del records[7]["region"]
    with pytest.raises(lpd.InputError, match=r"row 7 .*: the record has no 'region'"):
        rule.decide(records)
    with pytest.raises(lpd.InputError, match="use decide_one"):
        rule.decide(records[0])


def test_threads_and_pickles():
    rule, rows = solved("many classes")
    expected = list(rule.decide(rows, ids=range(len(rows))))
    rule.decide_one(rows.row(0, named=True))
    copy = pickle.loads(pickle.dumps(rule))
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(
            lambda at: copy.decide_one(rows.row(at, named=True), id=at), range(len(rows))
        )
    assert list(found) == expected


def test_names_stay_constants_and_the_file_needs_no_library(command, tmp_path):
    run = "__import__('os').mkdir('ran')"
    names = [f"'+{run}+'", f'"""\n{run}\n#\\', f"{{{run}}}\N{RIGHT-TO-LEFT OVERRIDE}\r"]
    rows = {
        names[2]: np.linspace(-1, 1, 40),
        "group": names[:2] * 20,
        "lift": np.linspace(-1, 1, 40),
    }
    problem = lpd.Problem.from_values(rows, groups="group", gain={names[0]: 0, names[1]: "lift"})
    columns = {"depth": 1, "columns": [names[2]]}
    for settings in ({"limits": lpd.gap(lpd.share(names[1])) <= 0}, {"tree": columns}):
        lpd.solve(problem, **settings).rule.save("rule.json")
        record = {names[2]: 0.9, "group": names[1], "lift": 0.9}
        assert lpd.load_rule("rule.json").decide_one(record) == names[1]
        source = command("export rule.json --to python").out
        calls = {
            getattr(x.func, "id", "")
            for x in ast.walk(ast.parse(source))
            if isinstance(x, ast.Call)
        }
        assert "__import__" not in calls
        (tmp_path / "exported.py").write_text(f"{source}\nprint(repr(decide({record!a})))", "utf-8")
        ran = subprocess.run(
            [sys.executable, "-I", "-S", "exported.py"], capture_output=True, text=True
        )
        assert ran.stdout.strip() == repr(names[1]), ran.stderr
        assert not (tmp_path / "ran").exists()


def test_a_reason_names_the_cut_off_and_the_limit_that_moved_it():
    p = np.linspace(0.005, 0.995, 100)
    problem = lpd.Problem.from_scores({"p_ok": 1 - p, "p_bad": p})
    rule = lpd.solve(problem, limits="share(bad) <= 20%").rule
    tipped, clear = rule.explain({"p_bad": 0.7}), rule.explain({"p_bad": 0.3})
    assert (tipped.action, tipped.next_best, tipped.limit) == ("ok", "bad", "share(bad) <= 20%")
    assert 0.795 <= tipped.cut <= 0.805
    assert tipped.margin == pytest.approx(2 * (tipped.cut - 0.7), abs=0.011)
    assert str(tipped).startswith("ok, since p_bad is 0.7, below the cut-off of 0.")
    assert str(tipped).endswith("without the price of share(bad) <= 20% it would get bad")
    assert clear.limit is None
    assert json.loads(json.dumps(clear.to_dict()))["sentence"] == str(clear)


def test_a_reason_gives_the_margin_or_the_branch():
    rows = {"a": [1.0, 5.0, 2.0], "b": [4.0, 2.0, 9.0]}
    problem = lpd.Problem.from_values(rows, gain={"none": 0, "mail": "a", "call": "b"})
    found = lpd.solve(problem).rule.explain({"a": 3, "b": 1})
    assert str(found) == "mail, since its expected gain is 2 better than that of call"
    found = lpd.solve(problem, tree={"depth": 1, "columns": "a"}).rule.explain({"a": 6})
    assert (str(found), found.branch) == (f"mail, since {found.branch[0]}", ("a > 4",))


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in JOBS])
def test_apply_writes_the_reasons_of_explain(command, name):
    rule, rows = solved(name)
    rule.save("rule.json")
    rows[:150].with_row_index("id").write_parquet("rows.parquet")
    assert command("apply rule.json rows.parquet -o out.parquet --reasons --id id").status == 0
    for record in pl.read_parquet("out.parquet").to_dicts():
        found = rule.explain(record, id=record["id"])
        assert (str(found.action), found.sentence) == (str(record["action"]), record["reason"])
        assert found.next_best != found.action
