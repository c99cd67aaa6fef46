"""The objective's name, and its values and their differences, as a reader is shown them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from lpdecide.model.goal import REGRET, Goal
from lpdecide.model.problem import Problem
from lpdecide.results.elements import Statistic, within_ends
from lpdecide.results.figures import Figures
from lpdecide.results.intervals import Interval
from lpdecide.util.text import figure, fold, percent, printable, shown


class Asked(Protocol):
    """A result or a sweep."""

    @property
    def problem(self) -> Problem: ...

    @property
    def goal(self) -> Goal: ...


def objective_name(result: Asked) -> str:
    """Such as "expected loss", or the measure."""
    objective = result.goal.objective
    if objective.measure is not None:
        return printable(objective.measure)
    word = "regret" if objective.kind == REGRET else result.problem.payoff.word
    name = "accuracy" if _is_accuracy(result) else f"expected {word}"
    return name + (" under the worst prior" if objective.is_worst_case else "")


def objective_word(result: Asked) -> str:
    """The objective as its user would say it: on losses, maximin is minimax."""
    objective = result.goal.objective
    is_minimax = objective.kind == "maximin" and result.problem.payoff.is_loss
    return "minimax" if is_minimax else printable(objective)


def is_rate(result: Asked) -> bool:
    """Whether the objective is shown as a percentage."""
    measure = result.goal.objective.measure
    return _is_accuracy(result) if measure is None else measure.is_rate


def _is_accuracy(result: Asked) -> bool:
    return result.problem.is_accuracy and result.goal.objective.kind != REGRET


def objective_figure(result: Asked, value: float | None) -> str:
    return percent(value) if is_rate(result) else figure(value)


def objective_unit(result: Asked) -> str:
    """What the user's gain or loss is in, if the objective is that."""
    payoff, measure = result.problem.payoff, result.goal.objective.measure
    is_payoff = measure is None or (
        measure.kind in ("mean", "total") and fold(measure.base.name) in ("gain", "loss")
    )
    return shown(payoff.unit) if payoff.unit and is_payoff and not is_rate(result) else ""


def objective_title(result: Asked) -> str:
    """For an axis or a column."""
    unit = objective_unit(result)
    return objective_name(result) + f" ({unit})" * bool(unit)


def objective_statistic(result: Figures) -> Statistic:
    return in_objective(result, result.value, result.interval)


def in_objective(result: Asked, value: float | None, interval: Interval | None) -> Statistic:
    show, side = partial(objective_figure, result), within_ends if is_rate(result) else np.sign
    return Statistic.of(show, value, interval, objective_unit(result), side=side)


def beside_objective(result: Figures, value: float) -> Statistic:
    """Another rule's value, with as many digits as the rows support for this one's."""
    interval = (getattr(result, "held_out", None) or result).interval
    return replace(in_objective(result, value, interval), interval="")


def improving_verb(result: Asked) -> str:
    """What a looser limit does to the objective."""
    return "adds" if result.goal.objective.sign(result.problem) > 0 else "saves"


def difference(result: Asked, change: float) -> str:
    """Of two values of the objective."""
    if is_rate(result):
        return in_points(change, 3)
    return f"{figure(change, 3)} {objective_unit(result)}".rstrip()


def in_points(change: float, digits: int) -> str:
    """A difference of two rates, in percentage points."""
    number = figure(100 * change, digits)
    return f"{number} point" if number == "1" else f"{number} points"
