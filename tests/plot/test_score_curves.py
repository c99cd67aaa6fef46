"""The decision curve and the risk-coverage curve, against counts by hand."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import lpdecide as lpd
from lpdecide import plot


def sample(classes):
    random = np.random.default_rng(classes)
    scores = random.dirichlet(np.linspace(1.2, 0.4, classes), 800)
    labels = (scores.cumsum(axis=1) < random.random((800, 1))).sum(axis=1)
    return scores, labels, lpd.Problem.from_scores(scores, range(classes), labels=labels)


@pytest.mark.parametrize(("classes", "of", "acted_on"), [(2, None, 1), (3, 0, 0)])
def test_the_decision_curve(classes, of, acted_on):
    scores, labels, problem = sample(classes)
    ours, everyone, _ = plot.decision_curve(problem, Figure().subplots(), of=of).lines
    t = ours.get_xdata()[:, None]
    worth = np.where(labels == acted_on, 1, -t / (1 - t))
    assert ours.get_ydata() == pytest.approx((worth * (scores[:, acted_on] >= t)).mean(axis=1))
    assert everyone.get_ydata() == pytest.approx(worth.mean(axis=1))


def test_the_risk_coverage_curve_and_its_area():
    scores, labels, problem = sample(4)
    ax = plot.risk_coverage(problem, Figure().subplots())
    wrong = (scores.argmax(axis=1) != labels)[np.argsort(-scores.max(axis=1))]
    risk = wrong.cumsum() / np.arange(1, 801)
    coverage, drawn = ax.lines[0].get_data()
    assert drawn == pytest.approx(risk[np.round(800 * coverage).astype(int) - 1])
    assert f"(area {risk.mean():.3g})" in ax.get_legend().get_texts()[0].get_text()


@pytest.mark.parametrize("draw", [plot.decision_curve, plot.risk_coverage])
def test_they_need_labels(draw):
    with pytest.raises(lpd.InputError, match="a label on every row"):
        draw(lpd.Problem.from_scores(sample(2)[0], range(2)), Figure().subplots())
