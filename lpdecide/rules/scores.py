"""What the rules for model scores have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from lpdecide.core.argmin import Link
from lpdecide.core.block import Block
from lpdecide.errors import InputError
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample, as_table, column_titles, read_sample
from lpdecide.model.sources import Scores
from lpdecide.rules import words
from lpdecide.rules.base import Rule, same_names
from lpdecide.util import notebook
from lpdecide.util.arrays import Array
from lpdecide.util.text import figure, match_name, shown

_MOST_TERMS = 24


@dataclass(frozen=True, eq=False, repr=False)
class ScoreRule(Rule):
    """A rule whose action depends on a row's scores, group and amounts alone."""

    def read(self, rows: Any, groups: Any, amounts: Any) -> Sample:
        if isinstance(rows, Sample):
            return rows
        rows, title = as_table(rows, self.classes), self.job.titles.get("group", "group")
        if groups is None and match_name(title, column_titles(rows) or []) is not None:
            groups = title
        return read_sample(
            rows,
            self.classes,
            self.job.payoff.amounts,
            amounts=amounts,
            groups=groups if self.job.groups else None,
        )

    def checked(self, read: Sample) -> Sample:
        read.check(self.classes)
        return read.in_groups(self.job.groups)

    def evidence(self, read: Sample) -> Block:
        return replace(read, weights=None).block()

    def on(self, problem: Problem) -> Callable[[Sample], Array]:
        """`shares` for the rows of a problem, which may order its classes differently."""
        if not isinstance(problem.source, Scores):
            raise InputError("this rule is for model scores, and the problem has none")
        ours = self.job.payoff.amounts
        amounts = same_names(ours, problem.payoff.amounts, "amounts") if ours else []
        return partial(self._shares_on, self.class_order(problem), amounts)

    def _shares_on(self, classes: list[int], amounts: list[int], sample: Sample) -> Array:
        own = replace(
            sample,
            scores=sample.scores if classes == sorted(classes) else sample.scores[:, classes],
            amounts=sample.amounts[:, amounts] if amounts and sample.amounts is not None else None,
        )
        return self.shares(own.in_groups(self.job.groups))

    def tally(self, problem: Problem) -> Array:
        count = partial(_tally, self.on(problem), len(problem.mass))
        assert isinstance(problem.source, Scores)
        return problem.source.total(count)[0]

    def terms(self) -> list[str]:
        """The name of each of a row's D numbers."""
        scores = [f"p_{shown(name)}" for name in self.classes]
        amounts = self.job.payoff.amounts
        return scores + [f"{score} * {shown(name)}" for name in amounts for score in scores]

    def as_thresholds(self, links: Sequence[Link], decide: Callable[[Block], Array]) -> list[str]:
        """With two classes every cost is a line in the score, so actions change at crossings."""
        if self.job.shape[:2] != (1, 2) or len(self.actions) > words.MOST_LINES:
            return []
        crossings = set()
        for link in links:
            for one, two in combinations(link.loss[0].T, 2):
                at_zero, at_one = one - two
                if at_zero * at_one <= 0 and at_zero != at_one:
                    crossings.add(abs(at_zero / (at_zero - at_one)))
        edges = np.repeat(sorted(crossings), 2)
        middles = np.append(0, edges) / 2 + np.append(edges, 1) / 2
        shares = decide(Sample(np.column_stack([1 - middles, middles])).features()).T
        # A crossing at which nothing is drawn needs no line of its own.
        kept = (np.arange(len(shares)) % 2 == 0) | (shares.max(axis=1) < 1)
        kept |= np.isin(middles, (0, 1))
        edges, shares = edges[kept[1:]], shares[kept]
        changes = np.diff(shares, axis=0).any(axis=1)
        steps = edges[changes], shares[np.append(True, changes)]
        return words.shortened(words.intervals(self.terms()[1], *steps, self.actions))

    def formulas(self, loss: Array) -> list[str]:
        """The cost of each action as a sum, where that is short enough to read."""
        if loss.size > _MOST_TERMS or len(loss) > 1:
            return []
        lines = []
        for action, column in zip(self.actions, loss[0].T, strict=True):
            pairs = zip(column, self.terms(), strict=True)
            total = " + ".join(f"{figure(factor, 4)} {term}" for factor, term in pairs if factor)
            lines.append(f"  {shown(action)}: {total or 0}")
        return lines

    def columns(self) -> notebook.Columns:
        """The priced loss of each action."""
        groups = [f"{shown(name)}: " for name in self.job.groups] or [""]
        terms = [group + term for group in groups for term in self.terms()]
        table = self.priced.reshape(len(terms), -1)
        return notebook.titled("priced loss per", terms, self.actions, table.T)


def _tally(shares: Callable[[Sample], Array], groups: int, sample: Sample) -> tuple[Array]:
    return (sample.truth().tally(shares(sample), groups),)
