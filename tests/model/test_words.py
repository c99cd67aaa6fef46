"""The measures of other fields, against scikit-learn and counts by hand."""

import numpy as np
import pytest
from sklearn import metrics

import lpdecide as lpd
from lpdecide.model.composites import FUNCTIONS


def sample(rows, classes, seed):
    random = np.random.default_rng(seed)
    scores = random.dirichlet(np.linspace(1.2, 0.5, classes), rows)
    labels = (scores.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)
    return scores, labels, random.integers(2, size=rows)


def by_hand(y, a, reject):
    sensitivity, specificity = np.mean(a[y == 1] == 1), np.mean(a[y != 1] != 1)
    return {
        "sensitivity(1)": sensitivity,
        "tpr(1)": sensitivity,
        "fpr(1)": 1 - specificity,
        "ppv(1)": np.mean(y[a == 1] == 1),
        "specificity(1)": specificity,
        "npv(1)": np.mean(y[(a != 1) & (a != reject)] != 1),
        "coverage": np.mean(a != reject),
        "youden(1)": sensitivity + specificity - 1,
        "net_benefit(1, threshold=20%)": np.mean((a == 1) * np.where(y == 1, 1, -0.25)),
        "kappa": metrics.cohen_kappa_score(y, a),
        "mcc": metrics.matthews_corrcoef(y, a),
        "macro_f1": metrics.f1_score(y, a, labels=range(reject), average="macro"),
    }


@pytest.mark.parametrize("classes", [2, 4])
def test_each_is_counted_rightly_on_all_rows_and_in_a_segment(classes):
    scores, y, group = sample(600, classes, 0)
    a = np.where(scores.max(axis=1) < 1.3 / classes, classes, scores.argmax(axis=1))
    problem = lpd.Problem.from_scores(
        scores, range(classes), labels=y, groups=group, actions=range(classes + 1)
    )
    for segment, rows in (("", group >= 0), (" | group=1", group == 1)):
        for text, expected in by_hand(y[rows], a[rows], classes).items():
            result = lpd.evaluate(a, problem, f"maximize {text}{segment}")
            assert result.value == pytest.approx(expected), text
            assert result.interval[0] < expected < result.interval[1], text
            assert f"\n{text.split('(')[0]}" in str(result)


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_the_gradients(kind):
    joint, right = np.random.default_rng(0).random((3, 4)), np.eye(3, 4)
    value, gradient = FUNCTIONS[kind](joint, right)
    steps = 1e-7 * np.eye(12).reshape(12, 3, 4)
    slopes = [(FUNCTIONS[kind](joint + step, right)[0] - value) / 1e-7 for step in steps]
    assert gradient.ravel() == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize("text", ["youden(1)", "net_benefit(1, threshold=20%)", "kappa", "mcc"])
def test_each_objective_finds_the_best_threshold(text):
    for seed in range(4):
        scores, y, _ = sample(80, 2, seed)
        best = max(
            by_hand(y, 1 * (scores[:, 1] >= cut), 2)[text] for cut in np.sort(scores[:, 1])[1:]
        )
        problem = lpd.Problem.from_scores(scores, range(2), labels=y)
        found = lpd.solve(problem, f"maximize {text}", confidence="fitted")
        assert best - 1e-9 <= found.value <= best + 0.03, seed


@pytest.mark.parametrize(
    ("limit", "confidence"),
    [
        (limit, confidence)
        for limit in (
            "specificity(1) >= 0.9",
            "npv(1) >= 0.88",
            "net_benefit(1, threshold=20%) >= 0.13",
        )
        for confidence in ("average", "90%")
    ]
    + [("youden(1) >= 0.47", "average")],
)
def test_limits_hold_on_new_rows(limit, confidence):
    (text, bound), values = limit.split(" >= "), []
    new, truth, _ = sample(20_000, 2, 99)
    objective = "maximize recall(1)" if "specificity" in limit else "minimize share(1)"
    for seed in range(8):
        scores, y, _ = sample(4_000, 2, seed)
        problem = lpd.Problem.from_scores(scores, range(2), labels=y)
        rule = lpd.solve(problem, objective, limit, confidence=confidence).rule
        values.append(
            lpd.evaluate(
                rule, lpd.Problem.from_scores(new, range(2), labels=truth), f"maximize {text}"
            ).value
        )
    room = (-0.008, 0.015) if confidence == "average" else (0, 0.05)
    assert room[0] < np.mean(values) - float(bound) < room[1]


def test_the_words_of_python_and_of_a_saved_rule(tmp_path):
    scores, y, _ = sample(500, 2, 0)
    problem = lpd.Problem.from_scores(scores, range(2), labels=y)
    solution = lpd.solve(problem, lpd.maximize(lpd.sensitivity(1)), lpd.fpr(1) <= 0.1)
    assert solution.value == lpd.solve(problem, "maximize recall(1)", "false_alarm(1) <= 0.1").value
    solution.rule.save(tmp_path / "rule.json")
    text = str(lpd.evaluate(lpd.load_rule(tmp_path / "rule.json"), problem))
    assert "\nsensitivity(1): " in text
    assert "\nfpr(1) <= 0.1: " in text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"limits": "mcc >= 0.2"}, "only an objective"),
        ({"objective": "maximize net_benefit(1)"}, "give a threshold"),
        ({"objective": "maximize net_benefit(1, threshold=20)"}, "between 0 and 1"),
        ({"objective": "maximize youden(7)"}, r"youden\(7\)"),
        ({"limits": "youden(1) >= 0.2", "confidence": 0.9}, "sensitivity and specificity"),
        ({"objective": "maximize zzz"}, "'miss', .*'mcc', 'gap', 'ratio'$"),
    ],
)
def test_refusals(settings, cause):
    scores, y, _ = sample(200, 2, 0)
    with pytest.raises(lpd.InputError, match=cause):
        lpd.solve(lpd.Problem.from_scores(scores, range(2), labels=y), **settings)


def test_a_normal_family_by_its_usual_names():
    densities = {"a": {"family": "Normal", "mean": 0, "sd": 1}, "b": {"family": "normal", "loc": 2}}
    problem = lpd.Problem.from_densities(densities, {"a": 0.5, "b": 0.5})
    assert lpd.solve(problem).boundaries == pytest.approx([1])
