"""Choose the picture that fits a rule."""

from __future__ import annotations

from functools import partial

from matplotlib.axes import Axes

from lpdecide.densities.distributions.line import Line
from lpdecide.densities.distributions.normals import Normals
from lpdecide.errors import InputError
from lpdecide.plot import style
from lpdecide.plot.densities import draw_densities
from lpdecide.plot.heat import draw_table
from lpdecide.plot.plane import draw_normals
from lpdecide.plot.scores import draw_scores
from lpdecide.results.evaluation import Evaluation
from lpdecide.rules.intervals import IntervalRule
from lpdecide.rules.normal import NormalRule, RatioRule
from lpdecide.rules.scores import ScoreRule
from lpdecide.rules.table import TableRule
from lpdecide.util.text import shown


def rule(result: Evaluation, ax: Axes | None = None) -> Axes:
    """The rule itself.

    A table gives a heat map. One measurement gives the densities with the actions' regions and
    the error areas; two normal classes of many features give the same for their log likelihood
    ratio. Two normal features give regions in the plane. Scores give the action against the
    score, and against the amount if there is one.

    Parameters
    ----------
    result : Solution or Evaluation
    ax : matplotlib Axes, optional
    """
    found, problem = style.expect(result, Evaluation, "rule").rule, result.problem
    source = problem.source
    if isinstance(found, TableRule):
        draw = partial(draw_table, found)
    elif isinstance(found, ScoreRule):
        draw = partial(draw_scores, found, problem)
    elif isinstance(found, IntervalRule) and isinstance(source, Line):
        variable = "count" if source.counted else "measurement"
        draw = partial(draw_densities, found.regions, found.actions, source, problem, variable)
    elif isinstance(found, NormalRule) and found.source.features == 2:
        draw = partial(draw_normals, found)
    elif isinstance(found, RatioRule) and isinstance(source, Normals):
        variable = "log likelihood ratio of {1} to {0}".format(*map(shown, found.classes))
        line = found.source.ratio_line(source)
        draw = partial(draw_densities, found.regions, found.actions, line, problem, variable)
    else:
        raise InputError("rule: no plot shows three or more classes of three or more features")
    with style.canvas(ax, "The rule: which action is taken where") as ax:
        draw(ax)
    return ax
