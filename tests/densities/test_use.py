"""Bad densities, and using a rule: on new rows, on other densities, and from its file."""

import json
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.stats import multivariate_normal as normal

import lpdecide as lpd
from lpdecide.files.apply import apply_to_file
from lpdecide.files.evaluate import evaluate_on_file

KINDS = {
    "intervals": [stats.norm(), stats.t(4, 2)],
    "counts": [stats.poisson(2), stats.nbinom(5, 0.5)],
    "ratio": [normal([0, 0]), normal([2, 1], 2)],
    "discriminants": [normal([0, 0]), normal([2, 1], 2), normal([-2, 3])],
}


def polynomial(coefficients, support=(0, 1)):
    return {"family": "polynomial", "coefficients": coefficients, "support": support}


@pytest.mark.parametrize(
    ("density", "message"),
    [
        ({"family": "exponential"}, "did you mean 'expon'"),
        ({"family": "ttest_ind"}, "unknown family"),
        ({"loc": 1}, "name a family"),
        ({"family": "norm", "sd": 1}, "did you mean 'scale'"),
        ({"family": "beta", "a": 1}, "needs a value for 'b'"),
        ({"family": "norm", "scale": "-1/3"}, "not defined for scale"),
        ({"family": "norm", "loc": "1 + 1"}, "not a number"),
        ({"family": "binom", "n": 2.5, "p": 0.5}, "not defined"),
        ({"family": "poisson", "mu": "1e14"}, "which is the limit"),
        ({"family": "poisson", "mu": 1, "loc": 0.5}, "whole numbers"),
        (polynomial([0, 1]), "integrates to 0.5 "),
        (polynomial([-1, 4]), "negative"),
        (polynomial([1], [1, 0]), "low < high"),
        (polynomial([1] * 101), "100 coefficients"),
        ((lambda x: 3 * x, (0, 1)), "integrates to 1.5 "),
        ((lambda x: "x", (0, 1)), "gives no number"),
        (stats.gamma, "frozen"),
        (stats.poisson(1), "same measurement"),
        ({"family": "multivariate_normal", "mean": [0, 0], "cov": [[1, 2], [2, 1]]}, "definite"),
        ({"family": "multivariate_normal", "mean": [0, 0], "cov": [[1, 1], [0, 1]]}, "symmetric"),
        ({"family": "multivariate_normal", "mean": [0, 0], "cov": [[1, 0]]}, "2 rows of 2"),
        ({"family": "multivariate_normal", "mean": [0] * 201}, "1 to 200"),
    ],
)
def test_bad_density_is_refused_by_class(density, message):
    with pytest.raises(lpd.InputError, match=f"'odd'.*{message}"):
        lpd.Problem.from_densities({"fine": stats.norm(), "odd": density})


@pytest.fixture(scope="module", params=KINDS)
def solved(request):
    densities = dict(zip("abc", KINDS[request.param], strict=False))
    problem = lpd.Problem.from_densities(densities, [1 / len(densities)] * len(densities))
    random = np.random.default_rng(0)
    rows = np.concatenate([each.rvs(4000, random_state=random) for each in densities.values()])
    return lpd.solve(problem, limits="share(b) <= 20%"), rows, np.repeat(list(densities), 4000)


def test_saved_rule_decides_and_scores_the_same(solved, tmp_path):
    solution, rows, _ = solved
    solution.rule.save(tmp_path / "rule.json")
    loaded = lpd.load_rule(tmp_path / "rule.json")
    assert (loaded.probabilities(rows) == solution.rule.probabilities(rows)).all()
    assert str(loaded) == str(solution.rule)
    assert (loaded.decide(rows, batch=True, seed=0) == "b").mean() <= 0.2
    problem = pickle.loads(pickle.dumps(solution.problem))
    assert lpd.evaluate(loaded, problem).value == pytest.approx(solution.value, abs=1e-12)
    assert len(loaded.to_frame()) > 1


def test_rule_on_a_file_does_what_was_promised(solved, tmp_path):
    solution, rows, labels = solved
    frame = pl.DataFrame(rows, schema=list(solution.rule.reader.measured), orient="row")
    frame.with_columns(label=labels).write_csv(tmp_path / "rows.csv")
    counts = apply_to_file(solution.rule, tmp_path / "rows.csv", tmp_path / "out.csv", seed=0)
    assert counts[1] / len(rows) == pytest.approx(0.2, abs=0.015)
    judged = evaluate_on_file(solution.rule, tmp_path / "rows.csv")
    assert judged.value == pytest.approx(solution.value, abs=0.015)
    assert (solution.rule.probabilities(frame) == solution.rule.probabilities(rows)).all()


def test_bad_rows_are_refused(solved):
    rule, rows = solved[0].rule, solved[1][:3].astype(float)
    rows[2] = np.nan
    for bad, message in [(rows, "row 2"), (np.ones((3, 5)), "shape"), (["x"], "give numbers")]:
        with pytest.raises(lpd.InputError, match=message):
            rule.decide(bad)


def test_damaged_rule_file_is_refused(solved, tmp_path):
    solved[0].rule.save(path := tmp_path / "rule.json")
    document = json.loads(path.read_text())
    for key in {"densities", "boundaries", "shares", "least_loss"} & set(document):
        for damage in (None, [[]], [1, 0], ["a", "b"], [{}, {}]):
            path.write_text(json.dumps({**document, key: damage}))
            with pytest.raises(lpd.InputError, match="damaged"):
                lpd.load_rule(path)


def test_loading_and_deciding_need_no_scipy(solved, tmp_path):
    solved[0].rule.save(tmp_path / "rule.json")
    script = (
        "import sys, lpdecide; rule = lpdecide.load_rule(sys.argv[1]);"
        "rule.decide([[1] * len(rule.reader.measured)]); assert 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "rule.json"], check=True)


def test_rule_is_evaluated_on_other_densities():
    made = lpd.Problem.from_densities({"a": stats.norm(), "b": stats.norm(2)}, [0.5, 0.5])
    other = lpd.Problem.from_densities({"b": stats.norm(3), "a": stats.cauchy()}, [0.5, 0.5])
    rule = lpd.solve(made).rule
    assert lpd.evaluate(rule, other).value == pytest.approx((stats.norm.cdf(2) + 0.75) / 2)
    with pytest.raises(lpd.InputError, match="needs densities"):
        lpd.evaluate(rule, lpd.Problem.from_joint({"a": [0.5, 0], "b": [0, 0.5]}))


def test_python_function_cannot_be_saved(tmp_path):
    densities = {"own": (lambda x: 2 * x, (0, 1)), "flat": stats.uniform()}
    rule = lpd.solve(lpd.Problem.from_densities(densities, [0.5, 0.5])).rule
    with pytest.raises(lpd.InputError, match="'own' is a Python function"):
        rule.save(tmp_path / "rule.json")
    assert not list(tmp_path.iterdir())
