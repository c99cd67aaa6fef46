"""The reliability diagram of labelled scores."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from lpdecide.errors import InputError
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.plot import style
from lpdecide.plot.score_regions import leading_score, score_name
from lpdecide.results.evaluation import Evaluation
from lpdecide.results.intervals import binomial_bounds
from lpdecide.util.arrays import Array

_BINS = 10


def reliability(subject: Problem | Evaluation, ax: Axes | None = None) -> Axes:
    """How often a score comes true, in ten bins of the score, with 95% intervals.

    With two classes the score is that of the second. With more it is each row's highest.

    Parameters
    ----------
    subject : Problem, Solution or Evaluation
        Of labelled scores.
    ax : matplotlib Axes, optional
    """
    problem = subject.problem if isinstance(subject, Evaluation) else subject
    source = style.expect(problem, Problem, "reliability").source
    if not (source.has_columns and source.labelled):
        raise InputError("reliability: the plot needs rows of scores with labels")
    if problem.inputs.raw or not problem.classes:
        raise InputError("reliability: the plot needs scores that are probabilities")
    (sums,) = problem.scores.total(_binned)
    *weighted, squared = sums[:, sums[0] > 0]
    rows, scores, hits = np.array(weighted) * weighted[0] / squared  # In Kish's effective rows.
    seen = hits / rows
    reach = np.abs(np.array(binomial_bounds(hits, rows, 0.025)) - seen)
    event = f"the class is {problem.classes[1]}" if len(problem.classes) == 2 else "it is right"
    with style.canvas(ax, "Can the scores be taken as probabilities?") as ax:
        (ideal,) = ax.plot([0, 1], [0, 1], color=style.GREY, ls="--")
        found = ax.errorbar(scores / rows, seen, reach, fmt="o-", color=style.BLUE, capsize=3)
        style.name_axes(ax, score_name(problem), f"how often {event}")
        ax.xaxis.set_major_formatter(style.percentages())
        ax.yaxis.set_major_formatter(style.percentages())
        ax.grid(alpha=0.25)
        style.legend(
            ax, [(found, "the labels, with\n95% intervals"), (ideal, "true probabilities")]
        )
    return ax


def _binned(sample: Sample) -> tuple[Array]:
    sample = sample.with_labels()
    score, of_class = leading_score(sample)
    weight = np.ones(len(sample)) if sample.weights is None else sample.weights
    squared = weight if sample.squared_weights is None else sample.squared_weights
    place = (score * _BINS).astype(int).clip(0, _BINS - 1)
    columns = (1, score, sample.labels == of_class, squared / weight)
    sums = [np.bincount(place, weight * column, _BINS) for column in columns]
    return (np.array(sums),)
