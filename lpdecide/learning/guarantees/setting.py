"""What each way of guaranteeing shares: the rows, the walk, and a constant rule to fall back on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lpdecide.learning.candidates import MixableFamily
from lpdecide.learning.fit import Learner
from lpdecide.learning.guarantees.bounds import LimitBounds
from lpdecide.learning.sampling import (
    counts_of,
    generator_of,
    in_order,
    numbered_clusters,
    on_rows,
    part_of,
)
from lpdecide.learning.trials.untried import NEVER_UNTRIED
from lpdecide.lp.backends import minimiser
from lpdecide.lp.outcome import NoRule
from lpdecide.model.dependence import needs_truth
from lpdecide.model.goal import AVERAGE, Goal
from lpdecide.model.measures import Limit, cap_of
from lpdecide.model.objectives import objective_value
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.rules.rule import Rule
from lpdecide.solvers.answer import Answer
from lpdecide.util.arrays import Array
from lpdecide.util.text import percent

_HALVINGS = 14


class Refused(NoRule):
    """No rule passed. The nearest failed on this limit."""

    def __init__(self, limit: Limit) -> None:
        super().__init__(proved=False)
        self.limit = limit


def walk(
    passes: Callable[[int, float], bool], count: int, starts: Collection[int], risk: float
) -> list[int]:
    """The rules that pass, by Wiens's fallback procedure.

    Each start brings its part of the risk. A rule that passes hands its risk on, and one that fails
    loses it. The chance that any bad rule passes is then at most the whole risk.
    """
    passed, held = [], 0.0
    for at in range(count):
        held += risk * sum(start == at for start in starts) / len(starts)
        if held and passes(at, held):
            passed.append(at)
        else:
            held = 0.0
    return passed


class GuaranteeSetting:
    """One guarantee to be given. ``tests`` leaves out the limits that hold for any rows."""

    def __init__(self, whole: Learner, goal: Goal) -> None:
        assert goal.guarantee is not None
        self.whole, problem = whole, whole.problem
        self.problem, self.goal, self.risk = problem, goal, 1 - goal.guarantee
        self.sample = in_order(problem, problem.scores.sample())
        self.random = generator_of(problem, self.sample)
        self.every = [LimitBounds(problem, limit) for limit in goal.limits]
        self.tests = [test for test in self.every if not self._is_certain(test)]

    def _is_certain(self, test: LimitBounds) -> bool:
        limit = test.limit
        if limit.measure.is_rate and not limit.measure.is_parity and cap_of(limit) == 0:
            return not needs_truth(self.problem, limit.measure)  # The model bans it.
        if limit == NEVER_UNTRIED:
            return True
        return test.holds(np.repeat(test.span[:, None], len(test.quotient.names), axis=1))

    def split(self, share: float) -> tuple[Sample, Sample]:
        """Each row or cluster shapes the rules with that probability, and otherwise tests them."""
        if self.sample.clusters is None:
            counts = counts_of(self.sample)
            shaping = self.random.binomial(counts.round().astype(int), share) / counts
        else:
            cluster = numbered_clusters(self.sample)
            shaping = self.random.binomial(1, share, cluster.max() + 1)[cluster]
        if (shaping == 1).all() or not shaping.any():
            raise Refused(self.goal.limits[0])
        return part_of(self.sample, shaping), part_of(self.sample, 1 - shaping)

    def for_test(self, rows: Sample, shaping: Problem) -> Sample:
        """The rows as a test must count them."""
        completion = self.problem.scores.completion
        is_needed = any(test.is_estimated for test in self.tests)
        return completion.for_test(rows, shaping) if completion and is_needed else rows

    def learner(self, rows: Sample) -> Learner:
        return self.whole.on(on_rows(self.problem, rows))

    def loss(self, tally: Array, problem: Problem | None = None) -> float:
        value = objective_value(problem or self.problem, self.goal, tally)
        return np.inf if value is None else -self.goal.objective.sign(self.problem) * value

    def best(self, answers: Iterable[Answer]) -> Answer:
        return min(answers, key=lambda answer: self.loss(answer.tally))

    def answer(self, rule: Rule, tested: Sample, method: str, weight: float = 1.0) -> Answer:
        notes: tuple[str, ...] = ()
        if weight < 1:
            how = f"{percent(1 - weight)} of the time the rule" if weight else "the rule"
            notes = (
                f"These rows are too few to guarantee more, so {how} takes no notice of the row. "
                "More rows or looser limits would do better.",
            )
        tally = rule.reader.tally(rule.form, self.problem)
        return Answer(
            tally,
            None,
            False,
            "exact tests",
            method,
            rule=rule,
            relaxed=True,
            notes=notes,
            tested=tested,
        )

    def safe_mixtures(self) -> Iterator[Array]:
        """Action probabilities that meet the limits for any source, if given to every row."""
        actions = len(self.problem.actions)
        if any(test.measure.is_fractional for test in self.tests):
            return
        mixtures = [*np.eye(actions)]
        if not self.goal.deterministic:
            mixtures += [np.full(actions, 1 / actions), self._with_most_room()]
        if (missing := self.problem.inputs.missing) is not None:
            # Any share of new rows may be unscored, so only their action is given to every row.
            mixtures = [mixtures[self.problem.actions.index(missing)]]
        for mixture in mixtures:
            if self._is_safe(mixture):
                yield mixture

    def _is_safe(self, mixture: Array) -> bool:
        return all(test.holds(self._blended(test, None, mixture, 0)) for test in self.every)

    def _with_most_room(self) -> Array:
        """The mixture with most room under the worst class, in the limits that read no column."""
        actions, rows = len(self.problem.actions), []
        for test in self.every:
            if not test.limit.measure.is_parity and list(test.counted) == [()]:
                excess = test.scale * test.counted[()][test.given.any(axis=1)] - test.limit.bound
                rows += [
                    *(excess if test.limit.sense == "<=" else -excess) / (np.ptp(test.span) or 1)
                ]
        matrix = np.column_stack([np.reshape(rows, (-1, actions)), np.ones(len(rows))])
        # The variables are the actions' probabilities, and then the room, which is maximised.
        is_room = np.eye(actions + 1)[-1]
        capped, equal = (matrix, np.zeros(len(rows))), (1 - is_room[None], np.ones(1))
        found = minimiser(-is_room, capped, equal, low=-is_room, high=1.0)
        mixture = np.ones(actions) if found is None else found[:-1].clip(0)
        return mixture / mixture.sum()

    def _blended(
        self, test: LimitBounds, ends: Array | None, mixture: Array, weight: float
    ) -> Array:
        constant = np.repeat(
            test.range_under(mixture[:, None])[:, None], len(test.quotient.names), axis=1
        )
        return constant if ends is None else weight * ends + (1 - weight) * constant

    def most_weight(self, ends: Sequence[Array], mixture: Array) -> float:
        """How often a rule whose measures lie in ``ends`` may stand in for a safe mixture."""
        weight, too_much = 0.0, 1.0
        for _ in range(0 if self.goal.deterministic else _HALVINGS):
            middle = (weight + too_much) / 2
            pairs = zip(self.tests, ends, strict=True)
            holds = all(t.holds(self._blended(t, end, mixture, middle)) for t, end in pairs)
            weight, too_much = (middle, too_much) if holds else (weight, middle)
        return weight

    def diluted(
        self,
        model: MixableFamily,
        rule: Rule | None,
        ends: Sequence[Array],
        mixture: Array,
        tested: Sample,
    ) -> Answer:
        """Mix a rule whose measures lie in ``ends`` with just enough of a safe mixture."""
        weight = 0.0 if rule is None else self.most_weight(ends, mixture)
        mixed = self.mixed(model, rule, mixture, weight)
        return self.answer(mixed, tested, "a rule mixed with a constant one", weight)

    def constants(self, model: MixableFamily, tested: Sample) -> list[Answer]:
        """The safe mixtures as rules, each moved towards the best action as far as is safe.

        They take no risk, so the rows may choose among them.
        """
        mixtures = list(self.safe_mixtures())
        if self.problem.inputs.missing is None:
            pure, mass = np.eye(len(self.problem.actions)), self.problem.mass[:, :, None]
            best = min(pure, key=lambda taken: self.loss(mass * taken))
            ends = [self._blended(test, None, best, 0) for test in self.tests]
            weights = [self.most_weight(ends, mixture) for mixture in mixtures]
            moved = (w * best + (1 - w) * m for w, m in zip(weights, mixtures, strict=True) if w)
            mixtures += list(filter(self._is_safe, moved))
        return [self.diluted(model, None, [], mixture, tested) for mixture in mixtures]

    def mixed(self, model: MixableFamily, rule: Rule | None, mixture: Array, weight: float) -> Rule:
        parts = [
            (model.constant(a), (1 - weight) * mixture[a]) for a in np.flatnonzero(mixture).tolist()
        ]
        parts += [] if rule is None else [(rule, weight)]
        rules, weights = zip(*(part for part in parts if part[1]), strict=True)
        return model.mixed(rules, np.outer(weights, np.ones(self.problem.features.visible.strata)))

    def on_average(self, limits: Sequence[Limit]) -> Goal:
        return replace(self.goal, limits=tuple(limits), confidence=AVERAGE)
