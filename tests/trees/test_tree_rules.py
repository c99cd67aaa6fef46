"""Trees as users meet them: on labels and trials, saved, exported, stopped and refused."""

import json
import re

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import lpdecide as lpd
from lpdecide import plot
from lpdecide.rules.tree_nodes import Leaf, Split, depth_of, leaves_of, nodes_of
from lpdecide.trees.joining import Join
from tests.learning.trial_sources import SHOP, shop
from tests.rules.databases import actions_in
from tests.rules.jobs import applied, each_database

COLUMNS = ["age", "marker", "region"]
TREE = {"depth": 2, "columns": COLUMNS}


def patients(rows, seed):
    """The scores are true. A missing marker, and a missing region, each mean a high risk."""
    random = np.random.default_rng(seed)
    age, marker = random.integers(20, 80, rows), random.normal(size=rows)
    region = random.choice(["north", "south", "it's east", None], rows)
    marker[random.random(rows) < 0.1] = np.nan
    risk = np.nan_to_num(marker, nan=2) + 0.04 * (age - 50) + 2 * np.isin(region, ["north", None])
    ill = expit(risk - 2)
    label = np.where(random.random(rows) < ill, "ill", "well")
    columns = {"age": age, "marker": marker, "region": region.tolist(), "sex": np.arange(rows) % 2}
    columns |= {"p_ill": ill, "p_well": 1 - ill, "label": label, "u": random.random(rows)}
    return pl.DataFrame(columns).fill_nan(None)


def solved(limits=None, tree=TREE, rows=3_000, labels=None, seed=0, **settings):
    problem = lpd.Problem.from_scores(patients(rows, seed), labels=labels)
    return lpd.solve(problem, limits=limits, tree=tree, **settings)


def true_recall(rule, rows):
    return (np.array(rule.decide(rows)) == "ill") @ rows["p_ill"].to_numpy() / rows["p_ill"].sum()


def walked(node, record):
    """The leaf of the JSON's tree that a record comes to."""
    while "action" not in node:
        value = record[node["column"]]
        if value is None:
            node = node[node["empty"]]
        else:
            is_yes = value <= node["cut"] if "cut" in node else value in node["values"]
            node = node["yes" if is_yes else "no"]
    return node


def test_the_json_is_the_rule_and_its_leaves_count_their_rows():
    rows, solution = patients(3_000, 0), solved("share(ill) <= 30%", TREE | {"depth": 3})
    fields = json.loads(json.dumps(solution.to_dict()))
    leaves = [walked(fields["tree"], record) for record in rows.iter_rows(named=True)]
    assert [leaf["action"] for leaf in leaves] == list(solution.rule.decide(rows))
    for leaf in {id(leaf): leaf for leaf in leaves}.values():
        own = rows.filter(np.array([other is leaf for other in leaves]))
        assert (leaf["rows"], leaf["rates"]["ill"]) == pytest.approx(
            (len(own), own["p_ill"].mean())
        )
    free = lpd.solve(lpd.Problem.from_scores(rows), limits="share(ill) <= 30%")
    assert fields["unrestricted_value"] == pytest.approx(free.value)
    constant = rows["p_well"].mean()
    kept = (solution.value - constant) / (free.value - constant)
    assert f"keeps {np.floor(100 * kept):.0f}% of what the best rule gains" in str(solution)


@pytest.mark.parametrize("depth", [3, 4, 6])
def test_a_deeper_tree_is_no_worse_and_keeps_its_size(depth):
    size = TREE | {"depth": depth, "leaves": 7, "min_rows": 60}
    solution = solved("share(ill) <= 25%", size)
    root = solution.rule.form.root
    assert solution.value > solved("share(ill) <= 25%", TREE | {"min_rows": 60}).value
    assert depth_of(root) <= depth
    assert len(leaves_of(root)) <= 7
    assert min(leaf.rows for leaf in leaves_of(root)) >= 60
    assert np.mean(np.array(solution.rule.decide(patients(3_000, 0))) == "ill") <= 0.25
    for _, node in nodes_of(root):
        if isinstance(node, Split):
            assert not (isinstance(node.yes, Leaf) and node.yes == node.no)
            assert len(f"{node.question.cut or 0:.15g}") <= 7


def test_a_cut_moves_off_its_bin():
    x = np.random.default_rng(0).uniform(size=5_000)
    problem = lpd.Problem.from_values({"x": x, "lift": x - 0.4321}, gain={"no": 0, "yes": "lift"})
    tree = lpd.solve(problem, tree={"depth": 1, "columns": "x", "cuts": 4}).tree
    assert tree["cut"] == pytest.approx(0.4321, abs=0.01)


def test_with_labels_a_limit_and_the_estimate_hold_on_new_rows():
    new, recalls, errors = patients(50_000, 99), [], []
    for seed in range(20):
        solution = solved("recall(ill) >= 80%", rows=800, labels="label", seed=seed)
        recalls.append(true_recall(solution.rule, new))
        is_ill = np.array(solution.rule.decide(new)) == "ill"
        errors.append(
            solution.held_out.value - np.where(is_ill, new["p_ill"], new["p_well"]).mean()
        )
    assert 0.79 < np.mean(recalls) < 0.83
    assert abs(np.mean(errors)) < 0.01


def test_a_guarantee_holds():
    new, settings = patients(50_000, 99), {"labels": "label", "confidence": "95%"}
    rules = [solved("recall(ill) >= 80%", seed=seed, **settings).rule for seed in range(20)]
    recalls = np.array([true_recall(rule, new) for rule in rules])
    assert (recalls < 0.8).sum() <= 2
    assert recalls.mean() < 0.88


def test_a_trial_gives_the_true_tree():
    solution = lpd.solve(lpd.Problem.from_values(shop(8_000, 0), **SHOP), tree=3)
    people = pl.DataFrame({"region": ["north", "south", "south"], "age": [25.0, 25.0, None]})
    assert list(solution.rule.decide(people)) == ["mail", "none", "mail"]
    assert "call" not in solution.rule.decide(people.with_columns(age=75.0))
    assert "leaves keeps" in str(solution)


def test_a_leaf_claims_nothing_of_an_untried_action_or_of_cells_that_never_reach_it(tmp_path):
    problem = lpd.Problem.from_values(shop(8_000, 0), **SHOP)
    lpd.solve(problem, limits="share(mail) <= 20%", tree=2).rule.save(tmp_path / "rule.json")
    first, *_, last = str(lpd.load_rule(tmp_path / "rule.json")).splitlines()
    assert re.fullmatch(r"if age <= [\d.]+, or empty:", first)
    assert re.fullmatch(r"  if age > 60.5: none .*, call unknown\)", last)


@each_database
@pytest.mark.parametrize(
    ("columns", "labels"), [(COLUMNS, None), (["p_ill", "region"], "label"), (None, "label")]
)
def test_it_saves_applies_and_exports_as_one_case(command, dialect, columns, labels):
    limits = ["share(ill) <= 30%", "share(ill | sex=0) <= 20%"]
    rule = solved(limits, {"depth": 3, "columns": columns}, labels=labels).rule
    rows = patients(2_000, 1).with_columns(pl.col("region").replace("south", "unseen"))
    expected = applied(command, rule, rows)
    assert expected == list(rule.decide(rows))
    assert len(set(expected)) == 2
    assert str(lpd.load_rule("rule.json")) == str(rule)
    select = command(f"export rule.json --to sql --dialect {dialect}").out
    assert actions_in(dialect, rows, select) == expected
    assert "WITH" not in select


def test_the_command_solves_reports_evaluates_and_holds_a_batch(command, tmp_path):
    patients(2_000, 0).write_csv("rows.csv")
    new = patients(2_000, 1)
    new.with_columns(pl.col("age") + 15).select(COLUMNS).write_csv("older.csv")
    new.write_csv("new.csv")
    ran = command(
        "solve rows.csv --tree 2 --tree-column age --tree-column MARKER --save rule.json "
        "--report page.html --limit 'share(ill) <= 20%'"
    )
    assert ran.status == 0, ran.err
    assert "if marker" in ran.out
    assert "a tree with fewer leaves" in (tmp_path / "page.html").read_text()
    counted = command("evaluate rule.json new.csv --json").json[0]["value"]
    assert counted == pytest.approx(
        np.mean(lpd.load_rule("rule.json").decide(new) == new["label"].to_numpy())
    )
    shares = []
    for more in ("", "--batch"):
        assert command(f"apply rule.json older.csv -o out{more}.csv {more}").status == 0
        shares.append((pl.read_csv(f"out{more}.csv")["action"] == "ill").mean())
    assert shares[1] <= 0.2 < shares[0]


def test_the_curve_rises_with_the_leaves():
    solution = solved("share(ill) <= 30%")
    values = solution.value_by_leaves
    assert list(values) == [1, 2, 3, 4]
    assert values[4] == pytest.approx(solution.value)
    assert values[1] < values[2] <= values[3] <= values[4] < solution.unrestricted_value
    assert list(plot.leaves(solution).lines[0].get_ydata()) == list(values.values())


def test_a_sweep_gives_each_budget_its_tree():
    problem = lpd.Problem.from_scores(patients(1_000, 0))
    frame = lpd.sweep(problem, "share(ill) <= 10%..30%", 3, tree=TREE).to_frame()
    direct = [
        lpd.solve(problem, limits=f"share(ill) <= {x}%", tree=TREE).value for x in (10, 20, 30)
    ]
    assert list(frame["value"]) == pytest.approx(direct, abs=2e-3)


def test_the_estimator_asks_about_its_own_features():
    rows = patients(3_000, 0).drop_nulls()
    x, y = rows.select("age", "marker").to_pandas(), rows["label"].to_numpy()
    tree = {"depth": 2, "columns": ["age", "marker"]}
    model = lpd.RuleClassifier(LogisticRegression(), limits="recall(ill) >= 80%", tree=tree).fit(
        x, y
    )
    leaves = [walked(model.solution_.tree, record) for record in x.to_dict("records")]
    assert list(model.predict(x)) == [leaf["action"] for leaf in leaves]
    assert np.mean(model.predict(x)[y == "ill"] == "ill") == pytest.approx(0.8, abs=0.03)


def test_a_search_that_is_stopped_keeps_its_best_tree(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    hurried = solved("share(ill) <= 30%", TREE | {"depth": 3, "cuts": 200}, time_limit=1e-3)
    monkeypatch.setattr(Join, "_joined", interrupted)
    stopped = solved("share(ill) <= 30%")
    for solution, cause in ((hurried, "ran out of"), (stopped, "was stopped")):
        assert solution.status != "optimal"
        assert cause in str(solution)
        assert np.mean(np.array(solution.rule.decide(patients(3_000, 0))) == "ill") <= 0.3


def test_too_small_a_tree_is_told_from_a_clash():
    with pytest.raises(lpd.InfeasibleError, match=r"no tree of depth 1 .* another form does"):
        solved(["recall(ill) >= 75%", "recall(well) >= 75%"], TREE | {"depth": 1})
    with pytest.raises(lpd.InfeasibleError) as caught:
        solved(["recall(ill) >= 99%", "recall(well) >= 99%"])
    assert "tree" not in str(caught.value)


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        ({"depth": 7}, "from 0 to 6"),
        ({"dept": 2}, "depth"),
        ({"depth": 2, "columns": ["agee"]}, "'age'"),
        ({"depth": 2, "columns": ["label"]}, "is the label"),
        ({"depth": 3, "cuts": 1000, "columns": [f"z{at}" for at in range(20)]}, "fewer columns"),
    ],
)
def test_refusals(tree, cause):
    noise = np.random.default_rng(0).normal(size=(20, 2_000))
    rows = patients(2_000, 0).with_columns(**{f"z{at}": x for at, x in enumerate(noise)})
    with pytest.raises(lpd.InputError, match=cause):
        lpd.solve(lpd.Problem.from_scores(rows, labels="label"), tree=tree)


def test_a_blind_column_is_never_asked_about():
    problem = lpd.Problem.from_scores(patients(2_000, 0), labels="label", blind="sex")
    limit = "gap(share(ill), by=sex) <= 10%"
    rule = lpd.solve(problem, limits=limit, tree=2).rule
    assert len(set(rule.decide(patients(500, 1).drop("sex")))) == 2
    with pytest.raises(lpd.InputError, match="is blind"):
        lpd.solve(problem, limits=limit, tree={"depth": 2, "columns": ["age", "sex"]})
