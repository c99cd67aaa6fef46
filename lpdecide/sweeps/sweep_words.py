"""A sweep as a table, in the words and units of `solve`."""

from __future__ import annotations

from dataclasses import replace
from typing import Protocol

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.model.measures import Limit
from lpdecide.results import summary
from lpdecide.results.elements import Statistic
from lpdecide.results.intervals import Interval
from lpdecide.results.objective_words import (
    Asked,
    improving_verb,
    in_objective,
    objective_name,
    objective_title,
)
from lpdecide.results.reading import reading_lines
from lpdecide.sweeps.references import Reference
from lpdecide.sweeps.stepping import Step
from lpdecide.util.layout import as_lines
from lpdecide.util.text import figure, percent, printable

_MOST_LINES = 25


class Sweep(Asked, Protocol):
    """`result.Sweep` says what each member is."""

    @property
    def limit(self) -> Limit: ...

    @property
    def steps(self) -> tuple[Step, ...]: ...

    @property
    def chosen(self) -> Step | None: ...

    @property
    def references(self) -> tuple[Reference, ...]: ...

    @property
    def has_held_out(self) -> bool: ...


def lines(sweep: Sweep) -> list[str]:
    """A table of evenly spaced steps, with the chosen one among them, and the references."""
    picks = np.linspace(0, len(sweep.steps) - 1, min(len(sweep.steps), _MOST_LINES)).round()
    listed = {sweep.steps[int(at)].bound: sweep.steps[int(at)] for at in picks}
    if sweep.chosen:
        listed[sweep.chosen.bound] = sweep.chosen
    rows = [_cells(sweep, listed[bound]) for bound in sorted(listed)]
    titles = [title for title in rows[0] if any(row[title] != "-" for row in rows)]
    table = as_lines([titles, *([row[title] for title in titles] for row in rows)])
    found = reading_lines(sweep.problem)
    if sweep.has_held_out:
        method = summary.new_rows_method(replace(sweep.goal, limits=(sweep.limit,)))
        found.append(f"On new rows ({method})")
    found += [line.rstrip() for line in table]
    if len(picks) < len(sweep.steps):
        found.append(f"{len(picks)} of {len(sweep.steps):,} steps (--json has them all)")
    return [*found, *_beside(sweep), *_cautions(sweep)]


def _cells(sweep: Sweep, step: Step) -> dict[str, str]:
    measure, new = sweep.limit.measure, step.held_out
    interval = new.interval if new else None
    value = rate = price = at_random = "-"
    if step.message is None:
        value = str(_in_column(sweep, new.value if new else step.value, interval))
        value += " on the fitted rows" * (sweep.has_held_out and not new)
        rate = _measured(sweep, new.rate if new else step.rate)
    if step.price is not None:
        price = summary.marginal_amount(sweep, measure, step.price)
    if step.untargeted is not None:
        at_random = _in_column(sweep, step.untargeted, interval).number
    each = "point" if measure.is_rate else "unit"
    return {
        f"{printable(measure)} {sweep.limit.sense}": measure.shown(step.bound),
        objective_title(sweep): value,
        "the same at random": at_random,
        "comes to": rate,
        f"at the margin, loosening {improving_verb(sweep)} per {each}": price,
        "status": step.status,
        "": "<- chosen" if step is sweep.chosen else "",
    }


def _in_column(sweep: Sweep, value: float | None, interval: Interval | None) -> Statistic:
    """The heading has the unit."""
    return replace(in_objective(sweep, value, interval), unit="")


def _measured(sweep: Sweep, rate: float | None) -> str:
    measure = sweep.limit.measure
    if not sweep.has_held_out:
        return measure.shown(rate)
    return percent(rate, 3) if measure.is_rate else figure(rate, 3)


def _beside(sweep: Sweep) -> list[str]:
    """Each reference, and whether it beats the whole curve."""
    sign = sweep.goal.objective.sign(sweep.problem)
    steps = [step for step in sweep.steps if step.value is not None]
    curve = [(step.held_out or step).value or 0.0 for step in steps]
    interval = next((step.held_out.interval for step in steps if step.held_out), None)
    found = []
    for each in sweep.references:
        value = replace(in_objective(sweep, each.value, interval), interval="")
        line = f"{each.name}: {objective_name(sweep)} {value}"
        if each.rate is not None:
            line += f", with {printable(sweep.limit.measure)} at {_measured(sweep, each.rate)}"
        if curve and all(sign * (each.value - x) > tol.PRINTED * abs(x) for x in curve):
            line += "; that is better than every step"
        found.append(line)
    return ["", *found] if found else []


def _cautions(sweep: Sweep) -> list[str]:
    found = []
    if not isinstance(level := sweep.goal.confidence, str):
        found.append(
            "At each step alone, the chance of a rule that breaks a limit on new rows is at most "
            f"{percent(1 - level)}. That does not cover a step chosen for its value."
        )
    # The loosest step without a rule says the most: those past it fail for the same reason.
    for status in ("infeasible", "error"):
        if failed := [step for step in sweep.steps if step.status == status]:
            step = failed[-1 if sweep.limit.sense == "<=" else 0]
            found += [
                "",
                *f"At {sweep.limit.measure.shown(step.bound)}, {step.message}".splitlines(),
            ]
    return found
