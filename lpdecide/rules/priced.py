"""The rule for unlabelled scores: the least priced loss, with a mixture for ties."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from lpdecide.core.argmin import Link, candidates, first_choice, tied_rows
from lpdecide.core.block import Block
from lpdecide.model.sample import Sample
from lpdecide.rules import stored
from lpdecide.rules.base import Job
from lpdecide.rules.scores import ScoreRule
from lpdecide.util.arrays import Array, one_hot
from lpdecide.util.text import find_name

# A group, and the actions that tie for a row of it.
Pattern = tuple[int, tuple[int, ...]]
# One way to break a tie: a fixed action, or a further loss table.
Breaker = int | Link
Ties = Mapping[Pattern, Sequence[tuple[float, Breaker]]]


def patterns(block: Block, allowed: Array) -> Iterator[tuple[Pattern, Array]]:
    """Each pattern of ties that occurs, with its rows."""
    tied = tied_rows(allowed)
    if not len(tied):
        return
    keys = np.vstack([np.packbits(allowed[:, tied], axis=0), block.group_index[tied]])
    order = np.lexsort(keys)
    changes = np.flatnonzero(np.diff(keys[:, order], axis=1).any(axis=0)) + 1
    for rows in np.split(tied[order], changes):
        actions = tuple(np.flatnonzero(allowed[:, rows[0]]).tolist())
        yield (0 if block.group is None else int(block.group[rows[0]]), actions), rows


def broken(breaker: Breaker, block: Block, allowed: Array) -> Array:
    """The shares with which a breaker settles tied rows."""
    if isinstance(breaker, Link):
        return first_choice(breaker.narrow(block, allowed))
    shares = np.zeros(allowed.shape)
    shares[breaker] = 1
    return shares


def priced_shares(links: Sequence[Link], ties: Ties, block: Block) -> Array:
    """A tie that ``ties`` does not list goes to the first of its actions."""
    allowed = candidates(links, block)
    shares = first_choice(allowed)
    if ties:
        for pattern, rows in patterns(block, allowed):
            if pattern in ties:
                tied, among = block[rows], allowed[:, rows]
                mixed = sum(weight * broken(way, tied, among) for weight, way in ties[pattern])
                shares[:, rows] = mixed / np.sum(mixed, axis=0)
    return shares


@dataclass(frozen=True, eq=False, repr=False)
class PricedRule(ScoreRule):
    """Takes the action with the least expected loss once the limits' prices are added.

    Prices alone do not make a rule: a limit is met exactly by sharing out the rows that tie. A rule
    that may not draw meets it instead with ``exceptions``: a few exact rows, and their actions.
    """

    kind = "priced"
    links: tuple[Link, ...]
    ties: Ties
    exceptions: tuple[Block, Array] | None = None

    def shares(self, read: Sample) -> Array:
        block = read.features()
        shares = priced_shares(self.links, self.ties, block)
        if self.exceptions is not None:
            listed, actions = self.exceptions
            known, prints = listed.fingerprints(), block.fingerprints()
            order = np.argsort(known)
            found = order.take(np.searchsorted(known, prints, sorter=order), mode="clip")
            rows = np.flatnonzero(known[found] == prints)
            shares[:, rows] = one_hot(actions[found[rows]], len(shares))
        return shares

    def settled(self) -> PricedRule:
        """The rule that breaks each tie in its likeliest way, and so never draws."""
        ties = {
            pattern: [(1.0, max(mixture, key=lambda part: part[0])[1])]
            for pattern, mixture in self.ties.items()
        }
        return replace(self, ties=ties)

    def describe(self) -> list[str]:
        if self.exceptions is None:
            return self._in_words()
        count = len(self.exceptions[1])
        return [*self._in_words(), f"except on {count:,} listed rows of scores, to meet the limits"]

    def _in_words(self) -> list[str]:
        breakers = (way for mixture in self.ties.values() for _, way in mixture)
        links = [*self.links, *(way for way in breakers if isinstance(way, Link))]
        if lines := self.as_thresholds(links, partial(priced_shares, self.links, self.ties)):
            return lines
        lines = ["take the action with the least expected loss, after the prices of the limits"]
        if self.job.goal.objective.kind == "maximin":
            lines = ["take the action with the least expected loss under the worst prior"]
        elif not self.job.goal.limits:
            lines = ["take the action with the least expected loss"]
        if len(self.job.groups) > 1:
            lines[0] += ", which differ by group"
        if self.links[0].tolerance > 0:
            lines += self.formulas(self.priced)
        if any(len(mixture) > 1 for mixture in self.ties.values()):
            lines.append("where actions tie, draw between them")
        return lines

    def fields(self) -> dict[str, Any]:
        def way(breaker: Breaker) -> dict[str, Any]:
            if isinstance(breaker, Link):
                return breaker.fields()
            return {"action": self.actions[breaker]}

        listed = {}
        if self.exceptions is not None:
            rows, chosen = self.exceptions
            listed["exceptions"] = {"rows": rows.x, "groups": rows.group_index, "actions": chosen}
        return {
            **listed,
            "least_loss": [link.fields() for link in self.links],
            "ties": [
                {
                    **({"group": self.job.groups[group]} if self.job.groups else {}),
                    "between": [self.actions[action] for action in actions],
                    "mixture": [{"weight": weight, **way(breaker)} for weight, breaker in mixture],
                }
                for (group, actions), mixture in self.ties.items()
            ],
        }

    @classmethod
    def from_fields(cls, job: Job, priced: Array, fields: Mapping[str, Any]) -> Self:
        def action(name: Any) -> int:
            return find_name(name, job.payoff.actions, "action", "ties")

        ties = {}
        for tie in fields["ties"]:
            group = find_name(tie["group"], job.groups, "group", "ties") if job.groups else 0
            weights = stored.probabilities([part["weight"] for part in tie["mixture"]], -1)
            breakers: list[Breaker] = [
                action(part["action"]) if "action" in part else Link.from_fields(part, job.shape)
                for part in tie["mixture"]
            ]
            between = tuple(sorted(map(action, stored.names(tie["between"], "between"))))
            ties[group, between] = list(zip(weights.tolist(), breakers, strict=True))
        first, *rest = (Link.from_fields(link, job.shape) for link in fields["least_loss"])
        exceptions = None
        if (listed := fields.get("exceptions")) is not None:
            x = stored.array(listed["rows"], -1, job.shape[1])
            rows = Block(
                x, np.ones(len(x)), stored.positions(listed["groups"], len(x), job.shape[0])
            )
            exceptions = rows, stored.positions(listed["actions"], len(x), job.shape[2])
        return cls(job, priced, (first, *rest), ties, exceptions)
