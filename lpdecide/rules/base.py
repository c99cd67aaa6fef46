"""What every rule can do."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from lpdecide.core.block import Block
from lpdecide.errors import InputError
from lpdecide.model.goal import Goal
from lpdecide.model.payoff import Payoff
from lpdecide.model.problem import Problem
from lpdecide.model.sources import Scores
from lpdecide.rules.capacity import capacities, within_capacity
from lpdecide.rules.draws import Draws, Seed
from lpdecide.util import notebook
from lpdecide.util.arrays import Array, ReadOnly, slices
from lpdecide.util.parallel import on_threads
from lpdecide.util.tables import Names
from lpdecide.util.text import listing


@dataclass(frozen=True, eq=False)
class Job:
    """What a rule was made for. It is saved with the rule, so that new rows can be judged by it."""

    classes: Names
    payoff: Payoff
    goal: Goal
    prior: Array | None = None
    groups: Names = ()
    titles: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def of(problem: Problem, goal: Goal) -> Job:
        source = problem.source
        titles = source.titles if isinstance(source, Scores) else {}
        asked = Goal(goal.objective, goal.limits, goal.prior_range)
        return Job(
            problem.classes, problem.payoff, asked, problem.stated_prior, source.groups, titles
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a table for this job."""
        return (len(self.groups) or 1, *self.payoff.table.shape)


@dataclass(frozen=True, eq=False, repr=False)
class Rule(ReadOnly, ABC):
    """A decision rule f(action | row).

    ``priced`` is the loss table with the limits' prices added. It says which rows gain most from
    an action.
    """

    kind: ClassVar[str]
    job: Job
    priced: Array

    @property
    def actions(self) -> Names:
        return self.job.payoff.actions

    @property
    def classes(self) -> Names:
        return self.job.classes

    def probabilities(self, rows: Any, *, groups: Any = None, amounts: Any = None) -> Array:
        """The probability of each action: (rows, actions), in the order of ``actions``.

        ``rows`` holds scores, as for `Problem.from_scores`, or else measurements.
        """
        read = self.read(rows, groups, amounts)
        result = np.empty((len(read), len(self.actions)))

        def fill(run: slice) -> None:
            result[run] = self.shares(self.checked(read[run])).T

        self._over_runs(len(read), fill)
        return result

    def decide(
        self,
        rows: Any,
        *,
        groups: Any = None,
        amounts: Any = None,
        ids: Any = None,
        seed: Seed = None,
        batch: bool = False,
    ) -> Array:
        """One action for each row, drawn where the rule randomises.

        Parameters
        ----------
        rows, groups, amounts
            As for `probabilities`.
        ids : (rows,), optional
            A row's draw then depends on its id and the seed alone, whatever rows come with it.
        seed : int or numpy.random.Generator, optional
            Without ids or a seed, every call draws afresh. To repeat a series of calls without
            ids, pass them one generator: an integer would give each call the same draws.
        batch : bool
            Also meet each ``share(action) <=`` limit by count, keeping the rows that gain most.
        """
        read = self.read(rows, groups, amounts)
        draws = Draws.of(len(read), ids, seed)
        if batch:
            read = self.checked(read)
            numbers = draws.at(np.arange(len(read)))
            return self.named(self.choose_batch(self.shares(read), self.costs(read), numbers))
        chosen = np.empty(len(read), np.intp)

        def fill(run: slice) -> None:
            chosen[run] = draws.choose(self.shares(self.checked(read[run])), run.start)

        self._over_runs(len(read), fill)
        return self.named(chosen)

    def named(self, chosen: Array) -> Array:
        """The actions at these positions, each in its own type."""
        kinds = {type(action) for action in self.actions}
        plain = len(kinds) == 1 and kinds <= {bool, int, float}
        return (np.array(self.actions) if plain else np.fromiter(self.actions, object)).take(chosen)

    def choose_batch(self, shares: Array, costs: Array, draws: Array) -> Array:
        """The position of each row's action, with the capacities met by count."""
        room = capacities(self.job.goal.limits, self.actions, len(draws))
        return within_capacity(shares, costs, draws, room)

    def costs(self, read: Any) -> Array:
        """The priced expected loss of each action: (actions, rows)."""
        block = self.evidence(read)
        return block.costs(self.priced) * block.weight

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rule as JSON, whole or not at all. `lpdecide.load_rule` reads it."""
        from lpdecide.rules.storage import save_rule

        save_rule(self, path)

    def to_frame(self) -> Any:
        """The rule as a table: a pandas frame, or a polars one where pandas is not installed."""
        return notebook.frame(self.columns())

    @property
    def measured(self) -> tuple[str, ...]:
        """The columns of a file that hold a row's measurement."""
        return ("measurement",)

    def checked(self, read: Any) -> Any:
        """A run of the rows that `read` gave, once it is known to be sound."""
        return read

    def class_order(self, problem: Problem) -> list[int]:
        """Where each of the rule's classes stands in the problem."""
        return same_names(self.classes, problem.classes, "classes")

    @abstractmethod
    def read(self, rows: Any, groups: Any, amounts: Any) -> Any:
        """The user's rows as something that has a length and can be sliced."""

    @abstractmethod
    def shares(self, read: Any) -> Array:
        """The probability of each action: (actions, rows)."""

    @abstractmethod
    def evidence(self, read: Any) -> Block:
        """The rows as the class weights that ``priced`` applies to, weighted to sum to 1."""

    @abstractmethod
    def tally(self, problem: Problem) -> Array:
        """The rule's tally on a problem's source, with the actions in the rule's order."""

    @abstractmethod
    def describe(self) -> list[str]:
        """The rule in words, in a few printable lines."""

    @abstractmethod
    def columns(self) -> notebook.Columns:
        """The rule as a table."""

    @abstractmethod
    def fields(self) -> dict[str, Any]:
        """What the rule file holds beside the job."""

    @classmethod
    @abstractmethod
    def from_fields(cls, job: Job, priced: Array, fields: Mapping[str, Any]) -> Self:
        """The inverse of `fields`. Damage raises KeyError, TypeError or ValueError."""

    def _over_runs(self, rows: int, fill: Callable[[slice], None]) -> None:
        on_threads(fill, slices(rows, max(self.job.payoff.table.shape)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: actions {listing(self.actions, 5)}>"

    def __str__(self) -> str:
        return "\n".join(self.describe())

    def _repr_html_(self) -> str:
        return notebook.html_table(repr(self), self.columns())


def same_names(ours: Names, theirs: Names, kind: str) -> list[int]:
    """The position of each of the rule's names among the problem's, which must be the same set."""
    position = {str(name): index for index, name in enumerate(theirs)}
    if set(position) != set(map(str, ours)):
        raise InputError(
            f"the rule has the {kind} {listing(ours)}, but the problem has {listing(theirs)}; "
            f"give the problem the same {kind}"
        )
    return [position[str(name)] for name in ours]
