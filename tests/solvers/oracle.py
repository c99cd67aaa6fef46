"""Small problems and their optima in exact fractions, from the definitions of the rates.

Nothing here imports the product. Classes and actions are numbers: action c assigns class c, and an
action past the last class assigns none. A rule is a flat vector of f(action | measurement).
"""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from itertools import product

import numpy as np

from tests.solvers.simplex import maximum

RATIOS = ("precision", "precision_of_action", "accepted_error")
# Each kind: its spelling, then the event and the condition as functions of the true class t, the
# action a, whether that action assigns a class, and the rate's own class c and action b.
KINDS = {
    "miss": ("miss({c})", lambda t, a, assigns, c, b: (assigns and a != t, t == c)),
    "false_alarm": ("false_alarm({c})", lambda t, a, assigns, c, b: (a == c, t != c)),
    "recall": ("recall({c})", lambda t, a, assigns, c, b: (a == c, t == c)),
    "error": ("error", lambda t, a, assigns, c, b: (assigns and a != t, True)),
    "share": ("share({b})", lambda t, a, assigns, c, b: (a == b, True)),
    "share_among": ("share({b}, among={c})", lambda t, a, assigns, c, b: (a == b, t == c)),
    "precision": ("precision({c})", lambda t, a, assigns, c, b: (t == c, a == c)),
    "precision_of_action": (
        "precision({c}, action={b})",
        lambda t, a, assigns, c, b: (t == c, a == b),
    ),
    "accepted_error": ("accepted_error", lambda t, a, assigns, c, b: (a != t, assigns)),
}


@dataclass(frozen=True)
class Rate:
    kind: str
    of_class: int = 0
    of_action: int = 0

    def spelt(self, names):
        return KINDS[self.kind][0].format(c=names[self.of_class], b=names[self.of_action])

    def tables(self, classes, actions):
        """The event and its condition, each as 0 or 1 by class and action."""
        holds = KINDS[self.kind][1]
        cells = [
            [holds(t, a, a < classes, self.of_class, self.of_action) for a in range(actions)]
            for t in range(classes)
        ]
        event, given = np.moveaxis(np.array(cells, int), -1, 0)
        return event * given, given


@dataclass(frozen=True)
class Limit:
    rate: Rate
    sense: str
    bound: Fraction

    @property
    def sign(self):
        return 1 if self.sense == "<=" else -1

    def loosened(self, by):
        return replace(self, bound=self.bound + self.sign * by)

    def spelt(self, names):
        return f"{self.rate.spelt(names)} {self.sense} {float(self.bound)!r}"


@dataclass(frozen=True, eq=False)
class Task:
    """``likelihood`` is (classes, measurements), ``gain`` (classes, actions)."""

    likelihood: np.ndarray
    prior: np.ndarray
    gain: np.ndarray
    objective: str = "bayes"
    rate: Rate | None = None
    limits: tuple[Limit, ...] = ()
    prior_range: tuple[tuple[Fraction, Fraction], ...] | None = None
    deterministic: bool = False

    @property
    def sign(self):
        return -1 if self.objective == "minimize" else 1

    @property
    def shape(self):
        return self.likelihood.shape[1], self.gain.shape[1]

    @cached_property
    def conditional(self):
        """Each class's expected gain, as a vector over the rule."""
        return (self.likelihood[:, :, None] * self.gain[:, None]).reshape(len(self.gain), -1)

    @cached_property
    def parts(self):
        """A function from a rate to its numerator and denominator, as vectors over the rule."""
        joint = self.likelihood.T * self.prior
        return cache(
            lambda rate: [(joint @ t.astype(object)).ravel() for t in rate.tables(*self.gain.shape)]
        )

    @cached_property
    def priors(self):
        """The corners of the set of priors that the objective guards against."""
        if self.objective == "bayes":
            return [self.prior]
        ranges, corners = self.prior_range or [(0, 1)] * len(self.prior), set()
        for ends, free in product(product(*ranges), range(len(ranges))):
            rest = 1 - sum(ends) + ends[free]
            if ranges[free][0] <= rest <= ranges[free][1]:
                corners.add((*ends[:free], rest, *ends[free + 1 :]))
        return [np.array(corner, object) for corner in sorted(corners)]

    def rate_of(self, rate, rule):
        top, bottom = (_dot(part, rule) for part in self.parts(rate))
        return top / bottom if bottom else None

    def value_of(self, rule):
        if self.rate:
            return self.rate_of(self.rate, rule)
        gains = [_dot(row, rule) for row in self.conditional]
        return min(prior @ gains for prior in self.priors)

    @cached_property
    def rows(self):
        """Vectors whose product with a rule that meets the limits is at most 0.

        Under a range of priors, a limit that pools classes has one for each corner of the range.
        """
        rows = []
        for limit in self.limits:
            pools = limit.rate.tables(*self.gain.shape)[1].any(axis=1).sum() > 1
            for prior in self.priors if pools and self.prior_range else [self.prior]:
                top, bottom = replace(self, prior=prior).parts(limit.rate)
                rows.append(limit.sign * (top - limit.bound * bottom))
        return rows

    @cached_property
    def whole_rules(self):
        """Every deterministic rule that meets the limits."""
        measurements, actions = self.shape
        rules = map(np.concatenate, product(np.eye(actions, dtype=object), repeat=measurements))
        return [rule for rule in rules if all(_dot(row, rule) <= 0 for row in self.rows)]

    @cached_property
    def optimum(self):
        """The best value, or None if the limits cannot be met."""
        rates = [limit.rate for limit in self.limits if limit.rate.kind in RATIOS]
        if not all(self._can_be_positive(self.parts(rate)[1]) for rate in rates):
            return None
        if self.deterministic:
            values = [v for v in map(self.value_of, self.whole_rules) if v is not None]
            return max(values, key=lambda value: self.sign * value, default=None)
        if self.rate:
            return self._best_quotient(*self.parts(self.rate))
        # One more variable is the value, counted up from the least gain so that it is at least 0.
        floor = self.gain.min()
        below = [(np.append(-prior @ self.conditional, 1), -floor) for prior in self.priors]
        best = self._with_extra(np.append(0 * self.conditional[0], 1), below, [], scaled=False)
        return None if best is None else best + floor

    def room_to_improve(self, rule):
        """The most that the classes' gains can rise in sum, with none falling and no loss in value.

        A rival must keep a ratio objective's denominator too. Otherwise there is often no best
        one, since the gains rise as the denominator shrinks towards nothing.
        """
        kept = [(row, max(row @ rule, 0)) for row in self.rows]
        kept += [(-row, -row @ rule) for row in self.conditional]
        if self.rate:
            top, bottom = self.parts(self.rate)
            kept.append((self.sign * (self.value_of(rule) * bottom - top), 0))
            kept.append((-bottom, -bottom @ rule))
        total = self.conditional.sum(axis=0)
        return maximum(total, kept, [(row, 1) for row in self._sums]) - total @ rule

    @property
    def _sums(self):
        measurements, actions = self.shape
        return np.repeat(np.eye(measurements, dtype=object), actions, axis=1)

    def _can_be_positive(self, vector):
        if self.deterministic:
            return any(_dot(vector, rule) for rule in self.whole_rules)
        return bool(self._with_extra(np.append(vector, 0), [], [], scaled=False))

    def _best_quotient(self, top, bottom):
        """Charnes and Cooper: scale the rule by one more variable, so that the bottom is 1."""
        unit = [(np.append(bottom, 0), 1)]
        best = self._with_extra(np.append(self.sign * top, 0), [], unit, scaled=True)
        return None if best is None else self.sign * best

    def _with_extra(self, gain, at_most, equal, scaled):
        limits = [(np.append(row, 0), 0) for row in self.rows]
        sums = [(np.append(row, -int(scaled)), int(not scaled)) for row in self._sums]
        return maximum(gain, limits + at_most, sums + equal)


def _dot(vector, rule):
    return sum(entry * share for entry, share in zip(vector, rule, strict=True) if share)
