"""List every deterministic rule of a small table, and find those that are admissible."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.lp.backends import minimiser
from lpdecide.lp.enumeration import deterministic_rules, require_small
from lpdecide.model.goal import Case
from lpdecide.model.problem import Problem
from lpdecide.model.sources import Table
from lpdecide.results.textbook import rule_number
from lpdecide.util import notebook
from lpdecide.util.arrays import Array, frozen
from lpdecide.util.layout import as_lines
from lpdecide.util.text import figure, shown

MAX_PROGRAMS = 5_000
_MOST_PRINTED = 256


@dataclass(frozen=True, eq=False, repr=False)
class Enumeration:
    """Every deterministic rule of a table. ``print`` it for the rules f1, f2, ... as a table.

    Attributes
    ----------
    choices : array (rules, measurements)
        The position in ``problem.actions`` of each measurement's action.
    conditional : array (rules, classes)
        Each rule's expected gain or loss given each class.
    """

    problem: Problem
    choices: Array
    conditional: Array

    def __len__(self) -> int:
        return len(self.choices)

    def __getitem__(self, index: int) -> dict[Hashable, Hashable]:
        """A rule as ``{measurement: action}``, which `lpdecide.evaluate` accepts. f1 is rule 0."""
        actions = (self.problem.actions[action] for action in self.choices[index])
        return dict(zip(self.problem.source.measurements, actions, strict=True))

    @cached_property
    def admissible(self) -> Array:
        """For each rule, whether no other does as well for every class and better for one.

        The other may be a mixture. So these are the Bayes rules of priors that give every class
        some weight.
        """
        found = np.zeros(len(self), bool)
        for choices in _bayes_rules(self.problem):
            found[rule_number(choices, len(self.problem.actions))] = True
        return frozen(found, bool)

    def columns(self) -> notebook.Columns:
        problem, word = self.problem, self.problem.payoff.word
        actions = np.fromiter(problem.actions, object)
        columns: dict[str, Any] = {"rule": [f"f{at + 1}" for at in range(len(self))]}
        columns |= {
            f"on {name}": actions[chosen]
            for name, chosen in zip(self[0], self.choices.T, strict=True)
        }
        columns |= {
            f"{word} given {name}": values
            for name, values in zip(problem.classes, self.conditional.T, strict=True)
        }
        if problem.prior is not None:
            columns[f"expected {word}"] = self.conditional @ problem.prior
        worst = np.max if problem.payoff.is_loss else np.min
        columns[f"worst {word}"] = worst(self.conditional, axis=1)
        return {**columns, "admissible": self.admissible}

    def to_frame(self) -> Any:
        """A row for each rule."""
        return notebook.frame(self.columns())

    def to_dict(self) -> dict[str, Any]:
        """The rules as ``lpdecide enumerate --json`` prints them."""
        parts = zip(self.conditional.tolist(), self.admissible.tolist(), strict=True)
        return {
            "rules": [
                {
                    "name": f"f{at + 1}",
                    "rule": self[at],
                    "conditional": dict(zip(self.problem.classes, values, strict=True)),
                    "admissible": is_admissible,
                }
                for at, (values, is_admissible) in enumerate(parts)
            ]
        }

    def lines(self) -> list[str]:
        """Of many rules, only the admissible ones."""
        is_long, (*columns, _) = len(self) > _MOST_PRINTED, self.columns().items()
        table = [[*(shown(title) for title, _ in columns), "admissible"]]
        named = 1 + self.choices.shape[1]
        for at in np.flatnonzero(self.admissible | (not is_long))[:_MOST_PRINTED]:
            cells = [
                (shown if place < named else figure)(column[at])
                for place, (_, column) in enumerate(columns)
            ]
            table.append([*cells, "yes" if self.admissible[at] else ""])
        count = f"{self.admissible.sum():,} of the {len(self):,} rules are admissible"
        why = "no rule or mixture of rules does as well for every class and better for one"
        rest = [f"Only {len(table) - 1} of those are listed; --json has every rule."] * is_long
        return [*(line.rstrip() for line in as_lines(table)), "", f"{count}: {why}.", *rest]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        return f"<Enumeration: {len(self):,} deterministic rules>"

    def _repr_html_(self) -> str:
        return notebook.html_text(self.lines())


def enumerate_rules(problem: Problem | Case) -> Enumeration:
    """List every deterministic rule of a table with its conditional gains, up to 100,000 rules.

    Parameters
    ----------
    problem : Problem or Case
        From a table of measurements.

    Examples
    --------
    >>> rules = enumerate_rules(Problem.from_likelihood({"a": [0.8, 0.2], "b": [0.1, 0.9]}))
    >>> rules[1], rules.conditional[1].tolist()
    ({'d1': 'a', 'd2': 'b'}, [0.8, 0.9])
    >>> rules.admissible.tolist()
    [True, True, False, True]
    """
    problem = problem.problem if isinstance(problem, Case) else problem
    likelihood = _likelihood(problem)
    require_small(len(likelihood), len(problem.actions))
    choices = deterministic_rules(np.ones((len(problem.actions), len(likelihood)), bool))
    conditional = sum(
        problem.table.T[chosen] * row for chosen, row in zip(choices.T, likelihood, strict=True)
    )
    return Enumeration(problem, choices, frozen(conditional))


def _likelihood(problem: Problem) -> Array:
    """The probability of each measurement given each class: (measurements, classes)."""
    if not isinstance(problem.source, Table):
        raise InputError("enumerate_rules needs a table of measurements")
    return problem.source.block.x * problem.per_class


def _bayes_rules(problem: Problem) -> list[tuple[int, ...]]:
    """Extend each partial rule by a measurement, while it is Bayes for some positive prior."""
    classes, programs = len(problem.classes), 0
    # A partial rule is its choices, their excess loss over each other action for each class, and
    # a prior under which no excess is above 0.
    partial = [((), np.empty((0, classes)), np.ones(classes))]
    for likelihood in _likelihood(problem):
        longer: list[Any] = []
        for action, loss in enumerate(problem.loss.T):
            added = (loss - problem.loss.T) * likelihood
            added /= np.abs(added).max(axis=1, keepdims=True) + tol.TINY
            for choices, excess, prior in partial:
                excess = np.vstack([excess, added])
                if (added @ prior > tol.DIFFERENCED * np.abs(added) @ prior).any():
                    if (programs := programs + 1) > MAX_PROGRAMS:
                        raise InputError(
                            f"finding the admissible rules takes over {MAX_PROGRAMS:,} linear "
                            "programs, which is the limit; use fewer measurements or actions"
                        )
                    prior = _positive_prior(excess)
                longer += [] if prior is None else [((*choices, action), excess, prior)]
        partial = longer
    return [choices for choices, _, _ in partial]


def _positive_prior(excess: Array) -> Any:
    """Weights of at least 1 under which no row of ``excess`` is above 0, or None."""
    # A solver's tolerance would let a tiny excess pass that nothing can offset.
    if ((excess >= 0).all(axis=1) & excess.any(axis=1)).any():
        return None
    return minimiser(np.ones(excess.shape[1]), (excess, np.zeros(len(excess))), low=1.0)
