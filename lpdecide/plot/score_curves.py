"""What labelled scores are worth at every threshold. Nothing is fitted, so no row flatters them."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from lpdecide.errors import InputError
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.plot import style
from lpdecide.results.evaluation import Evaluation
from lpdecide.util.arrays import Array
from lpdecide.util.text import find_name, shown

_THRESHOLDS = np.arange(1, 100) / 100
# Rows are put in order of their doubt, 1 less their highest score, in these bands.
_DOUBTS = np.geomspace(1e-16, 1, 50_000)


def decision_curve(
    subject: Problem | Evaluation, ax: Axes | None = None, *, of: Hashable = None
) -> Axes:
    """The net benefit of acting on the rows whose score reaches each threshold (Vickers and Elkin).

    Parameters
    ----------
    subject : Problem, Solution or Evaluation
        Of labelled scores.
    ax : matplotlib Axes, optional
    of : class, optional
        The class to act on. By default, the rarest.
    """
    problem, unit = _labelled(subject, "decision curve")
    prior = unit * problem.class_mass
    at = int(prior.argmin()) if of is None else find_name(of, problem.classes, "class", "of")
    (sums,) = problem.scores.total(partial(_by_threshold, unit, at))
    false, true = sums[:, ::-1].cumsum(axis=1)[:, -2::-1]
    odds, name = _THRESHOLDS / (1 - _THRESHOLDS), shown(problem.classes[at])
    with style.canvas(ax, f"The net benefit of acting on {name}") as ax:
        (ours,) = ax.plot(_THRESHOLDS, true - odds * false, color=style.BLUE)
        (everyone,) = ax.plot(
            _THRESHOLDS, prior[at] - odds * (1 - prior[at]), "--", color=style.RED
        )
        nobody = ax.axhline(0, color=style.GREY, ls=":")
        ax.set(xlim=(0, 1), ylim=(-0.15 * prior[at], 1.05 * prior[at]))
        style.name_axes(ax, f"threshold on P({name})", "net benefit")
        ax.xaxis.set_major_formatter(style.percentages())
        ax.grid(alpha=0.25)
        style.legend(ax, [(ours, "by the score"), (everyone, "on every row"), (nobody, "on none")])
    return ax


def risk_coverage(subject: Problem | Evaluation, ax: Axes | None = None) -> Axes:
    """The error among the rows with the highest top scores, against their share, with its area.

    Parameters
    ----------
    subject : Problem, Solution or Evaluation
        Of labelled scores.
    ax : matplotlib Axes, optional
    """
    problem, unit = _labelled(subject, "risk-coverage curve")
    (sums,) = problem.scores.total(partial(_by_doubt, unit))
    coverage, errors = sums[:, sums[0] > 0].cumsum(axis=1)
    risk = errors / coverage
    area = float(np.diff(coverage, prepend=0) @ risk)
    with style.canvas(ax, "What is gained by accepting only the surest rows") as ax:
        (curve,) = ax.plot(coverage, risk, color=style.BLUE)
        level = ax.axhline(risk[-1], color=style.GREY, ls="--")
        ax.set(xlim=(0, 1), ylim=(0, 1.2 * risk[coverage >= 0.05].max() or 1))
        style.name_axes(ax, "coverage", "accepted_error")
        ax.xaxis.set_major_formatter(style.percentages())
        ax.yaxis.set_major_formatter(style.percentages())
        ax.grid(alpha=0.25)
        style.legend(ax, [(curve, f"by the top score\n(area {area:.3g})"), (level, "at random")])
    return ax


def _labelled(subject: Problem | Evaluation, plot: str) -> tuple[Problem, Array]:
    """The problem, and the share of all the rows that a unit of each class's weight is."""
    problem = subject.problem if isinstance(subject, Evaluation) else subject
    source, inputs = style.expect(problem, Problem, plot).source, problem.inputs
    if not (source.has_columns and problem.classes and inputs.has_scores) or inputs.raw:
        raise InputError(f"{plot}: it needs rows of scores that are probabilities")
    if not source.labelled or source.unlabelled or source.unscored:
        raise InputError(f"{plot}: it needs a score and a label on every row")
    return problem, problem.per_unit(plot)


def _shares(unit: Array, sample: Sample) -> Array:
    return unit[sample.labels] * (1 if sample.weights is None else sample.weights)


def _by_threshold(unit: Array, at: int, sample: Sample) -> tuple[Array]:
    """The other classes and this one, by the number of thresholds that their scores reach."""
    bands = len(_THRESHOLDS) + 1
    place = np.searchsorted(_THRESHOLDS, sample.scores[:, at], "right") + bands * (
        sample.labels == at
    )
    return (np.bincount(place, _shares(unit, sample), 2 * bands).reshape(2, bands),)


def _by_doubt(unit: Array, sample: Sample) -> tuple[Array]:
    """All the rows in each band, and those whose highest score is for a wrong class."""
    place, shares = np.searchsorted(_DOUBTS, 1 - sample.scores.max(axis=1)), _shares(unit, sample)
    wrong = shares * (sample.scores.argmax(axis=1) != sample.labels)
    return (np.array([np.bincount(place, x, len(_DOUBTS) + 1) for x in (shares, wrong)]),)
