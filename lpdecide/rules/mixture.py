"""The rule that a search on labelled scores finds: a mixture of least-loss rules."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lpdecide.core.argmin import Link, candidates, first_choice
from lpdecide.core.block import Block
from lpdecide.model.sample import Sample
from lpdecide.rules import stored
from lpdecide.rules.base import Job
from lpdecide.rules.scores import ScoreRule
from lpdecide.util.arrays import Array
from lpdecide.util.text import percent, printable, shown

# Scores are often rounded to six decimals, so a smaller one says no more than this does.
_LEAST_SCORE = 5e-7


def log_scores(scores: Array) -> Array:
    """The inputs of the recalibration: a constant, and the logarithm of each score."""
    values = np.asarray(scores, float)
    logs = np.log(values / values.sum(axis=1, keepdims=True) + _LEAST_SCORE)
    return np.column_stack([np.ones(len(values)), logs])


def recalibrated(scores: Array, calibration: Array) -> Array:
    """Apply a multinomial model, (1 + classes, classes), to the log scores."""
    logits = log_scores(scores) @ calibration
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Choice:
    """A rule that never draws: a chain of loss tables on raw or on recalibrated scores.

    ``words`` says the same more simply, where that is possible.
    """

    links: tuple[Link, ...]
    calibrated: bool
    words: str = ""

    def shares(self, block: Block) -> Array:
        return first_choice(candidates(self.links, block))


@dataclass(frozen=True, eq=False, repr=False)
class MixtureRule(ScoreRule):
    """Follows one of its ``choices``, drawn with the ``weights`` (groups, choices) of the group."""

    kind = "mixture"
    calibration: Array
    choices: tuple[Choice, ...]
    weights: Array

    def shares(self, read: Sample) -> Array:
        blocks = {
            calibrated: self.evidence(read) if calibrated else read.features()
            for calibrated in {choice.calibrated for choice in self.choices}
        }
        group = 0 if read.groups is None else read.groups.index
        mixed = sum(
            weights[group] * choice.shares(blocks[choice.calibrated])
            for weights, choice in zip(self.weights.T, self.choices, strict=True)
        )
        return mixed / np.sum(mixed, axis=0)

    def evidence(self, read: Sample) -> Block:
        return replace(read, weights=None).block(recalibrated(read.scores, self.calibration))

    def describe(self) -> list[str]:
        if len(self.choices) == 1:
            return self._in_words(self.choices[0])
        order = np.argsort(-self.weights.sum(axis=0))
        if len(self.weights) > 1 or len(order) > 3:
            count = np.count_nonzero(self.weights, axis=1).max()
            draws = [f"draw between {count} such rules, where they differ"] * int(count > 1)
            return [self._general(self.choices[order[0]]), *draws]
        lines = []
        for index in order:
            own = [f"  {line}" for line in self._in_words(self.choices[index])]
            lines += [f"{percent(self.weights[0, index])} of the time:", *own]
        return lines

    def _general(self, choice: Choice) -> str:
        scores = "recalibrated scores" if choice.calibrated else "scores"
        groups = ", with prices for each group" * (len(self.weights) > 1)
        return f"take the action with the least priced loss on the {scores}{groups}"

    def _in_words(self, choice: Choice) -> list[str]:
        if choice.words:
            return [printable(choice.words)]
        first, *rest = (link.loss for link in choice.links)
        costs = np.abs(first).sum(axis=(0, 1))
        if np.count_nonzero(costs) == len(costs) - 1 and (first == first[:, :1]).all():
            return [f"always: {shown(self.actions[costs.argmin()])}"]
        if not choice.calibrated and (lines := self.as_thresholds(choice.links, choice.shares)):
            return lines
        lines = self.formulas(first)
        if lines and rest and np.unique(first, axis=2).shape != first.shape:
            lines += ["and among equals, the least of", *self.formulas(rest[0])]
        return [self._general(choice), *lines]

    def fields(self) -> dict[str, Any]:
        return {
            "calibration": self.calibration,
            "weights": self.weights,
            "choices": [
                {
                    "in_words": choice.words,
                    "calibrated": choice.calibrated,
                    "least_loss": [x.fields() for x in choice.links],
                }
                for choice in self.choices
            ],
        }

    @classmethod
    def from_fields(cls, job: Job, priced: Array, fields: Mapping[str, Any]) -> Self:
        def read(choice: Any) -> Choice:
            first, *rest = (Link.from_fields(link, job.shape) for link in choice["least_loss"])
            if not isinstance(choice["calibrated"], bool):
                raise ValueError("calibrated is neither true nor false")
            return Choice((first, *rest), choice["calibrated"], str(choice["in_words"]))

        count, choices = len(job.classes), tuple(map(read, fields["choices"]))
        calibration = stored.array(fields["calibration"], 1 + count, count)
        weights = stored.probabilities(fields["weights"], job.shape[0], len(choices))
        return cls(job, priced, calibration, choices, weights)
