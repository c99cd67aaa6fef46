"""The rule for a table of named measurements."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lpdecide.core.block import Block
from lpdecide.errors import InputError
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Coded, named_column, row_number
from lpdecide.model.sources import Table
from lpdecide.rules import stored, words
from lpdecide.rules.base import Job, Rule
from lpdecide.util import notebook
from lpdecide.util.arrays import Array, frozen
from lpdecide.util.tables import Names, aligned, distribution, numbers
from lpdecide.util.text import find_name, quoted, shown


@dataclass(frozen=True, eq=False, repr=False)
class TableRule(Rule):
    """``matrix`` is f(action | measurement): (measurements, actions), each row summing to 1.

    ``weights`` is the table that the rule was made from: (measurements, classes).
    """

    kind = "table"
    measurements: Names
    matrix: Array
    weights: Array

    @staticmethod
    def written(rule: Any, problem: Problem, place: str) -> TableRule:
        """From a matrix, or from ``{measurement: action or {action: probability}}``."""
        source, actions = problem.source, problem.actions
        if not isinstance(source, Table):
            raise InputError(f"{place}: a rule by measurement needs a table of measurements")
        if isinstance(rule, Mapping):
            rule = aligned(rule, source.measurements, "measurement", place)
        entries = list(rule) if np.iterable(rule) and not isinstance(rule, str) else []
        if len(entries) != len(source.measurements):
            raise InputError(f"{place}: give an action for each measurement")
        matrix = np.zeros((len(entries), len(actions)))
        for row, name, entry in zip(matrix, source.measurements, entries, strict=True):
            where = f"{place}, measurement {quoted(name)}"
            if isinstance(entry, Mapping):
                entry = aligned(entry, actions, "action", where, fill=0)
            if not isinstance(entry, list | tuple | np.ndarray):
                row[find_name(entry, actions, "action", where)] = 1
            elif len(entry) == len(actions):
                row[:] = distribution(numbers(entry, where), where)
            else:
                raise InputError(f"{where}: {len(entry)} numbers for {len(actions)} actions")
        job = Job.of(problem, Goal())
        return TableRule(
            job, problem.payoff.loss[None], source.measurements, frozen(matrix), source.block.x
        )

    def read(self, rows: Any, groups: Any, amounts: Any) -> Array:
        column = named_column(rows, "measurement", "rows") if hasattr(rows, "columns") else rows
        coded = Coded.of(column, "measurements")
        return coded.among(self.measurements, "measurement", row_number)

    def shares(self, read: Array) -> Array:
        return self.matrix.T[:, read]

    def evidence(self, read: Array) -> Block:
        totals = self.weights.sum(axis=1)
        return Block(self.weights, 1 / np.where(totals > 0, totals, 1))[read]

    def tally(self, problem: Problem) -> Array:
        source = problem.source
        if not isinstance(source, Table):
            raise InputError("this rule is for a table of measurements, and the problem has none")
        names = Coded(source.measurements, np.arange(len(source.block)))
        rows = names.among(self.measurements, "measurement", lambda _: "the problem")
        return source.block.tally(self.shares(rows), 1)

    def describe(self) -> list[str]:
        # In a long table the randomised rows are the ones to see.
        rows = np.arange(len(self.matrix))
        if len(rows) > words.MOST_LINES + 1:
            rows = np.argsort(self.matrix.max(axis=1) == 1, kind="stable")[: words.MOST_LINES]
        lines = [
            f"on {shown(self.measurements[row])}: {words.mix(self.matrix[row], self.actions)}"
            + ("" if self.weights[row].any() else " (it never occurs)")
            for row in rows
        ]
        return words.shortened(lines, "--json", len(self.matrix))

    def columns(self) -> notebook.Columns:
        return notebook.titled("measurement", self.measurements, self.actions, self.matrix.T)

    def fields(self) -> dict[str, Any]:
        return {"measurements": self.measurements, "matrix": self.matrix, "weights": self.weights}

    @classmethod
    def from_fields(cls, job: Job, priced: Array, fields: Mapping[str, Any]) -> Self:
        names = stored.names(fields["measurements"], "measurements")
        matrix = stored.probabilities(fields["matrix"], len(names), len(job.payoff.actions))
        weights = stored.array(fields["weights"], len(names), len(job.payoff.table))
        return cls(job, priced, names, matrix, weights)
