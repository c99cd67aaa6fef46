"""What the plots draw, read back from their artists."""

import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.spatial import ConvexHull

import lpdecide as lpd
from lpdecide import plot
from lpdecide.cli.plot import plot as plot_command
from lpdecide.plot.files import picture
from lpdecide.plot.fonts import labels
from tests.conftest import CASES
from tests.data import labelled, two_groups

pytestmark = pytest.mark.filterwarnings("error")


def drawn(function, subject):
    ax = Figure().subplots()
    assert function(subject, ax) is ax
    return ax


def solved(name):
    return lpd.solve(lpd.load_case(CASES / f"{name}.yaml"))


def legend(ax):
    return [text.get_text().strip() for text in ax.get_legend().get_texts()]


def star(ax):
    (line,) = (line for line in ax.lines if line.get_marker() == "*")
    return line.get_xydata()[0]


def area(points):
    across, up = np.transpose(points)
    return abs(across @ np.roll(up, 1) - up @ np.roll(across, 1)) / 2


def action_at(ax, areas, actions, point):
    """The action whose area holds the point. The legend lists the areas' actions in order."""
    paths = [a.get_paths()[0] if hasattr(a, "get_paths") else a.get_path() for a in areas]
    assert legend(ax)[: len(actions)] == actions
    (index,) = (at for at, path in enumerate(paths) if path.contains_point(point))
    return actions[index]


def test_gain_against_the_prior_shows_the_textbook_s_maximin():
    ax = drawn(plot.gain_against_prior, solved("textbook/maximin-4-3"))
    assert sum(line.get_linewidth() < 1 for line in ax.lines) == 8
    assert star(ax) == pytest.approx([4 / 7, 47 / 70])
    (flat,) = (line for line in ax.lines if line.get_linestyle() == "--")
    assert flat.get_ydata() == pytest.approx([47 / 70] * 2)


@pytest.mark.parametrize(("seed", "word"), [*product(range(4), ["gain", "loss"])])
def test_the_envelope_and_the_set_match_a_list_of_every_rule(seed, word):
    random = np.random.default_rng(seed)
    likelihood, table = random.dirichlet(np.ones(3), 2), random.integers(-5, 6, (2, 4))
    likelihood = np.column_stack([0.8 * likelihood, 0.2 * np.eye(2)])
    problem = lpd.Problem.from_likelihood(likelihood, actions=[*"wxyz"], **{word: table})
    rules = np.array([(likelihood * table[:, c]).sum(axis=1) for c in product(range(4), repeat=5)])
    (outline,) = drawn(plot.gain_set, problem).patches
    assert area(outline.get_xy()) == pytest.approx(ConvexHull(rules).volume)
    assert outline.get_xy().min(axis=0) == pytest.approx(rules.min(axis=0))
    line = max(drawn(plot.gain_against_prior, problem).lines, key=lambda x: x.get_linewidth())
    priors = np.linspace(0, 1, 41)
    best = (np.max if word == "gain" else np.min)(rules @ [priors, 1 - priors], axis=0)
    assert np.interp(priors, *line.get_xydata().T) == pytest.approx(best)


def test_the_set_of_two_normals_has_the_area_that_their_roc_gives():
    problem = lpd.Problem.from_densities({"a": stats.norm(0, 1), "b": stats.norm(1, 1)})
    ax = drawn(plot.gain_set, lpd.solve(problem, "maximin"))
    assert area(ax.patches[0].get_xy()) == pytest.approx(2 * stats.norm.cdf(0.5**0.5) - 1, abs=1e-3)
    assert star(ax) == pytest.approx([stats.norm.cdf(0.5)] * 2, abs=1e-6)


def test_the_frontier_has_exact_corners_the_chosen_point_and_the_infeasible_steps():
    problem = lpd.Problem.from_likelihood({"a": [0.7, 0.2, 0.1], "b": [0.1, 0.3, 0.6]})
    limits = ["miss(a) <= 20%", "recall(b) >= 30%"]
    ax = drawn(
        plot.frontier,
        lpd.sweep(problem, "miss(a) <= 0..1", 3, objective="maximize recall(b)", limits=limits),
    )
    corners = [[0.05, 0.3], [0.1, 0.6], [0.3, 0.9], [1, 1]]
    assert ax.lines[0].get_xydata() == pytest.approx(np.array(corners))
    assert (list(ax.lines[1].get_xdata()), legend(ax)[1]) == ([0], "infeasible")
    assert star(ax) == pytest.approx([0.2, 0.75])


def test_the_heat_maps_hold_the_rule_and_the_shares_of_each_class():
    solution = solved("textbook/maximin-4-3")
    rule = drawn(plot.rule, solution)
    assert rule.images[0].get_array().tolist()[1] == pytest.approx([4 / 7, 3 / 7])
    assert [text.get_text() for text in rule.get_yticklabels()] == ["d1", "d2", "d3"]
    confusion = drawn(plot.confusion, solved("blade-inspection"))
    assert [text.get_text() for text in confusion.texts][::3] == ["70%", "10%"]


@pytest.mark.parametrize("name", ["unit-interval", "gaussian-8d", "binom-test"])
def test_the_error_areas_of_densities_are_the_error_rates(name):
    solution = solved(f"densities/{name}")
    ax = drawn(plot.rule, solution)
    shaded = [area(c.get_paths()[0].vertices) for c in ax.collections if c.get_alpha()]
    prior = 1 if solution.problem.prior is None else solution.problem.prior
    misses = np.array([errors["miss"] for errors in solution.errors.values()])
    assert shaded == pytest.approx(prior * misses, abs=2e-3)


def test_the_regions_of_two_features_lie_where_the_rule_says():
    ax = drawn(plot.rule, solved("densities/gaussian-2d"))
    found = [action_at(ax, ax.patches, ["w1", "w2"], at) for at in [(3, 2.1), (3, 1.6), (7, 4)]]
    assert found == ["w1", "w2", "w2"]


def test_the_regions_of_score_and_amount_lie_where_the_rule_says():
    solution = solved("credit-review")
    ax, actions = drawn(plot.rule, solution), ["approve", "review", "decline"]
    for point, action in zip([(0.95, 1e3), (0.6, 15e3), (0.3, 1e3)], actions, strict=True):
        assert solution.rule.decide([point[0]], amounts=[point[1]])[0] == action
        assert action_at(ax, ax.patches, actions, point) == action


def test_each_group_has_a_lane_with_its_own_thresholds():
    scores, truth, groups = two_groups(500, 0)
    problem = lpd.Problem.from_scores(scores, labels=truth, groups=groups)
    solution = lpd.solve(problem, limits="gap(share(1)) <= 1%")
    ax = drawn(plot.rule, solution)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["north", "south"]
    marks = [c.get_segments() for c in ax.collections if hasattr(c, "get_segments")]
    for lane, steps in zip(marks, solution.rule.form.steps, strict=True):
        assert [mark[0, 0] for mark in lane] == pytest.approx(steps.cuts, abs=1e-3)


def test_many_classes_are_summed_up_by_the_top_score():
    problem = lpd.Problem.from_scores(labelled(400, 9, 0)[0], actions=[*range(9), "reject"])
    ax = drawn(plot.rule, lpd.solve(problem, "minimize error", "share(reject) <= 30%"))
    assert legend(ax) == ["the top-scoring class", "reject"]
    assert area(ax.collections[1].get_paths()[0].vertices) == pytest.approx(0.3, abs=0.01)


def test_reliability_counts_the_labels_by_weight():
    problem = lpd.Problem.from_scores(
        [0.2, 0.2, 0.9, 0.9], labels=[0, 1, 0, 1], weights=[3, 1, 1, 4]
    )
    points = drawn(plot.reliability, problem).containers[0].lines[0].get_xydata()
    assert points == pytest.approx(np.array([[0.2, 0.25], [0.9, 0.8]]))


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_odd_names_are_drawn_as_text_and_without_a_warning(kind, caplog):
    names = ["_a $\\bad{$", "癌症\a\U00013000" + "x" * 500]
    problem = lpd.Problem.from_densities(
        {n: stats.norm(at) for at, n in enumerate(names)}, [0.5] * 2
    )
    solution = lpd.solve(problem)
    for function in (plot.rule, plot.confusion, plot.gain_set):
        assert picture(function, solution, kind)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_names_stay_apart_and_keep_their_place_in_the_legend():
    assert labels(["a\tb", "$1"]) == ["a\\tb", "\\$1"]
    assert len(set(labels(["x" * 40 + digit + "y" * 40 for digit in "123"]))) == 3
    solution = lpd.solve(lpd.Problem.from_scores([0.1, 0.9], ["_no", "_yes"]))
    assert legend(drawn(plot.rule, solution)) == ["_no", "_yes"]


def test_a_plot_that_does_not_fit_is_refused_and_leaves_the_file_alone(tmp_path):
    problem = lpd.Problem.from_joint(np.eye(3) / 3)
    (target := tmp_path / "old.png").write_text("old")
    for function, words in [
        (plot.gain_set, "two classes"),
        (plot.reliability, "labels"),
        (plot.frontier, "expected a Sweep"),
    ]:
        with pytest.raises(lpd.InputError, match=words):
            plot.save(function, problem, target)
    with pytest.raises(lpd.InputError, match=r"\.png"):
        plot.save(plot.confusion, lpd.solve(problem), tmp_path / "new.gif")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_the_commands_write_each_format(command, tmp_path, kind, start):
    case = CASES / "textbook" / "maximin-4-3.yaml"
    assert command(f"sweep --limit 'miss(c1) <= 0..1' --steps 2 --plot a.{kind}", case).status == 0
    assert plot_command(case, output=tmp_path / f"b.{kind}", kind="gain-set") == 0
    assert [file.read_bytes().startswith(start) for file in tmp_path.iterdir()] == [True, True]


def test_saving_does_without_pyplot_and_drawing_without_axes_uses_it(tmp_path):
    script = """if True:
        import sys, matplotlib, lpdecide as lpd
        before = [*dict.items(matplotlib.rcParams)]
        problem = lpd.Problem.from_joint([[0.4, 0.1], [0.2, 0.3]])
        lpd.plot.save(lpd.plot.gain_set, problem, "set.svg")
        assert "matplotlib.pyplot" not in sys.modules
        assert before == [*dict.items(matplotlib.rcParams)]
        matplotlib.use("agg")
        assert lpd.plot.gain_set(problem) is matplotlib.pyplot.gca()
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_both_maximin_figures_name_the_rules_and_one_marks_the_admissible_edge():
    solution, names = solved("textbook/maximin-4-3"), {f"f{at}" for at in range(1, 9)}
    assert {text.get_text() for text in drawn(plot.gain_against_prior, solution).texts} == names
    ax = drawn(plot.gain_set, solution)
    assert {text.get_text(): text.xy for text in ax.texts}["f5"] == pytest.approx((0.8, 0.5))
    edge = np.unique(max(ax.lines, key=lambda x: x.get_linewidth()).get_xydata().round(9), axis=0)
    assert edge.tolist() == [[0, 1], [0.5, 0.9], [0.8, 0.5], [1, 0]]


def test_the_posteriors_of_two_normals_are_a_logistic_curve():
    densities = {"a": stats.norm(0, 1), "b": stats.norm(2, 1)}
    solution = lpd.solve(lpd.Problem.from_densities(densities, prior=[0.75, 0.25]))
    ax = drawn(plot.posteriors, solution)
    x, y = next(line for line in ax.lines if len(line.get_xdata()) > 2).get_xydata().T
    assert y == pytest.approx(1 / (1 + np.exp(2 * x - 2) / 3))
    assert f"{1 + np.log(3) / 2:.4g}" in [text.get_text().strip() for text in ax.texts]


def test_the_two_errors_look_different():
    ax = drawn(plot.rule, solved("densities/unit-interval"))
    assert len({c.get_hatch() for c in ax.collections if c.get_alpha()}) == 2


def test_the_roc_has_its_diagonal():
    problem = lpd.Problem.from_likelihood({"a": [0.7, 0.2, 0.1], "b": [0.1, 0.3, 0.6]})
    roc = lpd.sweep(problem, "false_alarm(b) <= 0..1", objective="maximize recall(b)")
    assert "guessing" in legend(drawn(plot.frontier, roc))
    assert "guessing" not in legend(
        drawn(plot.frontier, lpd.sweep(problem, "miss(b) <= 0..1", objective="maximin"))
    )


def test_a_tree_and_its_regions_are_drawn():
    X, y = np.array([[0, 0], [0, 3], [4, 0], [4, 3.0]]), ["a", "a", "b", "c"]
    model = lpd.classifiers.DecisionTree().fit(X, y)
    texts = {text.get_text() for text in drawn(plot.tree, model).texts}
    assert {"a\n(2 of 2)", "b\n(1 of 1)", "yes", "no"} <= texts
    ax = plot.regions(model, X, y, Figure().subplots())
    names = ["decide a", "decide b", "decide c"]
    assert [action_at(ax, ax.patches, names, row) for row in X] == [f"decide {c}" for c in y]
