"""Choose the picture that fits a rule."""

from __future__ import annotations

from functools import partial

from matplotlib.axes import Axes

from lpdecide.densities.line import Line
from lpdecide.errors import InputError
from lpdecide.plot import style
from lpdecide.plot.densities import draw_densities
from lpdecide.plot.heat import draw_table
from lpdecide.plot.plane import draw_normals
from lpdecide.plot.score_regions import draw_scores
from lpdecide.results.evaluation import Evaluation
from lpdecide.rules.density_reader import NumberReader
from lpdecide.rules.forms import StepFunction
from lpdecide.rules.readers import ScoreReader
from lpdecide.rules.rule import Rule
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
    if not isinstance(found, Rule):
        raise InputError("rule: this plot is for a solved or saved rule")
    source, reader, actions = problem.source, found.reader, found.actions
    steps = found.form.steps[0] if isinstance(found.form, StepFunction) else None
    if isinstance(reader, ScoreReader):
        draw = partial(draw_scores, found, problem)
    elif not isinstance(reader, NumberReader):
        draw = partial(draw_table, found)
    elif steps and isinstance(source, Line):
        variable = "count" if source.is_discrete else "measurement"
        draw = partial(draw_densities, steps, actions, source, problem, variable)
    elif reader.source.features == 2:
        draw = partial(draw_normals, found, reader.source)
    elif steps:
        variable = "log likelihood ratio of {1} to {0}".format(*map(shown, found.classes))
        line = reader.source.ratio_line(source)
        draw = partial(draw_densities, steps, actions, line, problem, variable)
    else:
        raise InputError("rule: no plot shows three or more classes of three or more features")
    with style.canvas(ax, "The rule: which action is taken where") as ax:
        draw(ax)
    return ax
