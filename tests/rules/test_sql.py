"""The exported SQL gives each row the action that `apply` gives it, in three databases."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlglot
from scipy import stats

import lpdecide as lpd
from tests.rules.databases import actions_in
from tests.rules.jobs import JOBS, applied, each_database, on_boundaries, rows_of, solved

SAVED = Path(__file__).parent / "saved"


def exported(command, dialect):
    ran = command(f"export rule.json --to sql --dialect {dialect} --draw u")
    assert ran.status == 0, ran.err
    assert isinstance(sqlglot.parse_one(ran.out, dialect), sqlglot.exp.Select)
    return ran.out


@each_database
@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in JOBS])
def test_every_action_is_that_of_apply(command, name, dialect):
    (rule, fitted), (classes, stakes, *_) = solved(name), JOBS[name]
    count = 100_000 if name in ("ties", "calibrated amounts") else 3_000
    rows = on_boundaries(rule, pl.concat([fitted, rows_of(count, classes, 2, "missing" in stakes)]))
    expected = applied(command, rule, rows)
    assert len(set(expected)) > 1
    assert actions_in(dialect, rows, exported(command, dialect)) == expected


def test_the_jobs_hold_what_they_are_named_for():
    assert solved("exceptions")[0].form.argmin.exceptions is not None
    assert len(solved("a guaranteed mixture")[0].form.components) > 1
    for name in ("ties", "many classes", "cut-offs by group", "calibrated amounts"):
        rule, rows = solved(name)
        assert (rule.probabilities(rows).max(axis=1) < 1).any(), name


@each_database
@pytest.mark.parametrize("limit", ["total(spend) <= 700", "share(call) <= 31%"])
def test_values(command, dialect, limit):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "lift": random.integers(-3, 6, 2_000),
            "cost": random.integers(1, 4, 2_000),
            "u": random.random(2_000),
        }
    )
    problem = lpd.Problem.from_values(
        rows, gain={"none": 0, "call": "lift"}, quantities={"spend": {"call": "cost"}}
    )
    expected = applied(command, lpd.solve(problem, limits=limit).rule, rows)
    assert actions_in(dialect, rows, exported(command, dialect)) == expected


@each_database
@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_each_saved_kind(command, path, dialect):
    rule, fields, random = (
        lpd.load_rule(path),
        json.loads(path.read_text()),
        np.random.default_rng(0),
    )
    if fields["kind"].startswith("normal"):
        with pytest.raises(lpd.InputError, match="this rule reads several"):
            rule.to_sql(dialect=dialect)
        return
    columns = {"u": random.random(3_000)}
    if fields["kind"] == "table":
        columns["measurement"] = random.choice(fields["measurements"], 3_000)
    elif "boundaries" in fields:
        cuts = np.array(fields["boundaries"])
        points = np.concatenate(
            [cuts, np.nextafter(cuts, -np.inf), random.normal(cuts.mean(), 4, 3_000)]
        )[:3_000]
        columns["measurement"] = points.round().clip(0) if fields["kind"] == "counts" else points
    else:
        scores = random.multinomial(100, random.dirichlet(np.ones(len(rule.classes)), 3_000)) / 100
        titles = fields.get("raw") or fields.get("scores") or [f"p_{name}" for name in rule.classes]
        columns |= {title: column for title, column in zip(titles, scores.T, strict=False) if title}
        if len(rule.classes) == 2 and "scores" not in fields:
            columns.pop(f"p_{rule.classes[0]}", None)
        columns |= {name: random.lognormal(0, 4, 3_000) for name in rule.reader.columns[0]}
        columns |= {
            axis.column: random.choice(axis.values, 3_000) for axis in rule.spec.features.axes
        }
    rows = pl.DataFrame(columns)
    expected = applied(command, rule, rows)
    assert actions_in(dialect, rows, exported(command, dialect)) == expected


@each_database
@pytest.mark.parametrize("name", ["cut-offs by group", "calibrated", "segments", "missing"])
def test_a_row_that_cannot_be_decided_gets_no_default(name, dialect):
    rule, rows = solved(name)
    rows = rows.drop_nulls()[:6].with_columns(
        p_1=pl.Series([None, float("nan"), 7.0, None, None, None]).zip_with(
            pl.Series([True] * 3 + [False] * 3), rows.drop_nulls()["p_1"][:6]
        ),
        region=pl.Series(["east", "east", "east", "mars", None, " EAST "]),
    )
    found = actions_in(dialect, rows, rule.to_sql(dialect=dialect, draw="u"))
    assert found[:3] == (["review", "review", None] if name == "missing" else [None] * 3)
    decided = [action is not None for action in found[3:]]
    assert decided == {"missing": [True] * 3, "segments": [True, False, True]}.get(
        name, [False, False, True]
    )


def test_text_in_a_score_column_of_sqlite_is_no_zero():
    rule = lpd.solve(lpd.Problem.from_scores({"p_b": [0.2, 0.9]}, ["a", "b"])).rule
    rows = pl.DataFrame({"p_b": ["0.9", "NA", "", "1.0", "1e-5"]})
    assert actions_in("sqlite", rows, rule.to_sql(dialect="sqlite")) == ["b", None, None, "b", "a"]


@each_database
def test_names_stay_text(command, dialect):
    odd = "x\"; DROP TABLE t; -- '\\ `$1 %s :a ?\n\tÉ"
    classes, groups = [f"{odd}a", f"b{odd}"], [f"{odd}1", f"{odd}2"]
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            f"s{odd}": random.random(200),
            f"g{odd}": random.choice(groups, 200),
            f"u{odd}": random.random(200),
        }
    )
    problem = lpd.Problem.from_scores(
        rows, classes, columns={classes[1]: f"s{odd}"}, groups=f"g{odd}"
    )
    rule = lpd.solve(problem, limits=[lpd.gap(lpd.share(classes[1])) <= 0]).rule
    rule.save("rule.json")
    ran = command(f"export rule.json --dialect {dialect}", "--table", odd, "--draw", f"u{odd}")
    assert actions_in(dialect, rows, ran.out, odd) == rule.decide(rows, draws=f"u{odd}").tolist()


@pytest.mark.parametrize("dialect", ["mysql", "bigquery", "snowflake", "spark", "trino"])
def test_other_dialects_parse(dialect):
    select = solved("calibrated amounts")[0].to_sql("risk.loans", dialect, "u")
    assert ("risk", "loans") in [
        (t.db, t.name) for t in sqlglot.parse_one(select, dialect).find_all(sqlglot.exp.Table)
    ]


def test_other_score_columns_can_be_named():
    rule = solved("bayes")[0]
    select = rule.to_sql(dialect="duckdb", columns={0: "chance"})
    assert actions_in("duckdb", pl.DataFrame({"chance": [0.9, 0.1]}), select) == [0, 1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("export rule.json", "--draw"),
        ("export rule.json --draw u --dialect postgress", "did you mean 'postgres'"),
        ("apply rule.json rows.csv -o out.csv --draw pages", "row 2, column 'pages': the draw"),
        ("apply rule.json rows.csv -o out.csv --draw u --seed 1", "leave out --id and --seed"),
    ],
)
def test_refusals(command, line, cause):
    rule, rows = solved("ties")
    rule.save("rule.json")
    rows.write_csv("rows.csv")
    ran = command(line)
    assert (ran.status, ran.out) == (2, "")
    assert cause in ran.err


def test_a_rule_too_large_for_sql_is_refused():
    scores = np.random.default_rng(0).dirichlet(np.ones(600), 5)
    with pytest.raises(lpd.InputError, match="too large for SQL"):
        lpd.solve(lpd.Problem.from_scores(scores)).rule.to_sql()


@each_database
def test_a_count_that_is_not_whole_gets_no_action(dialect):
    problem = lpd.Problem.from_densities({"a": stats.poisson(2), "b": stats.poisson(6)}, [0.5, 0.5])
    select = lpd.solve(problem).rule.to_sql(dialect=dialect)
    rows = pl.DataFrame({"measurement": [3.0, 4.0, 3.5, None]})
    assert actions_in(dialect, rows, select) == ["a", "b", None, None]


@each_database
@pytest.mark.parametrize(("classes", "labels"), [(2, None), (2, "label"), (3, "label")])
def test_a_predicted_class_with_its_certainty(command, dialect, classes, labels):
    rows = rows_of(1_500, classes, 4)[3:]
    scores = rows[[f"p_{at}" for at in range(classes)]].to_numpy()
    rows = rows.with_columns(said=scores.argmax(axis=1), sure=scores.max(axis=1))
    rows = rows.with_columns(sure=pl.when(pl.col("lot") > 0).then("sure"))
    names = dict(enumerate(["low", "high", "mid"][:classes]))
    stakes = {"codes": names, "labels": labels, "missing": "low"}
    problem = lpd.Problem.from_scores(rows, predicted="said", certainty="sure", **stakes)
    expected = applied(command, lpd.solve(problem, limits="share(high) <= 21%").rule, rows)
    assert set(expected) == set(names.values())
    assert actions_in(dialect, rows, exported(command, dialect)) == expected
