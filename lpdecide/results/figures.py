"""What a rule achieves on a problem, as numbers. `evaluation` and `solution` say what each is."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit, Mean, Measure, right_actions, wrong_actions
from lpdecide.model.objectives import conditional_payoff, objective_value
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient, depends_on_class, measure_value
from lpdecide.model.ranges import at_worst_prior
from lpdecide.results import breakdown
from lpdecide.results.contrasts import Contrast, contrasts, meets_limits
from lpdecide.results.drift import Basis, Drift
from lpdecide.results.expected_gap import ExpectedGap
from lpdecide.results.intervals import TAIL, Interval, Moments
from lpdecide.results.saving import Rival, Saving, savings
from lpdecide.results.switches import switch_table
from lpdecide.results.unlabelled import Unlabelled
from lpdecide.results.working import Working
from lpdecide.rules.density_words import likely_counts
from lpdecide.util.arrays import Array, ReadOnly, frozen
from lpdecide.util.layout import nested

ByName = dict[Hashable, Any]

_MOST_CONSTANT_NUMBERS = 10_000_000


@dataclass(frozen=True)
class Clash:
    """One limit of a smallest clashing set, and its best value with the others of the set kept.

    Unless it is ``proved``, that value is only the best that a search found.
    """

    limit: Limit
    reachable: float | None
    proved: bool = True


@dataclass(frozen=True)
class LimitResult:
    """A limit, the value that the rule gives (None if undefined), and what else is known of it.

    ``price`` is how much the objective improves per unit by which the bound is loosened.
    ``interval`` is a 95% interval for the value, where it was counted on new labelled rows.
    ``broken`` says that it fails by more than sampling error can explain, among so many limits.
    ``estimated`` says that counting it would take labels, which the rows lack.
    """

    limit: Limit
    value: float | None
    met: bool
    price: float | None = None
    interval: Interval | None = None
    broken: bool = False
    estimated: bool = False

    @property
    def slack(self) -> float | None:
        return None if self.value is None else self.limit.slack(self.value)


@dataclass(frozen=True, eq=False, repr=False)
class Figures(ReadOnly):
    """The numbers of an `Evaluation`, each derived from the rule's tally when first read.

    Those that take more passes over the rows are given only ``in_full``, and so not for a baseline.
    ``instability`` is what cross-validating a trial's rule adds to the variance of a saving.
    """

    problem: Problem
    goal: Goal
    rule: Any
    tally: Array
    moments: Moments | None = None
    prices: tuple[float | None, ...] = ()
    drift: Drift | None = None
    gaps: tuple[ExpectedGap, ...] = ()
    in_full: bool = False
    instability: float = 0.0
    baseline: Figures | None = field(default=None, kw_only=True)

    def basis(self, measure: Measure | None) -> Basis | None:
        """Where a figure comes from, if it needs labels and the rows have none."""
        counted = measure or Mean("mean", self.problem.payoff.word)
        if self.drift is None:
            return None
        is_whole = not counted.is_quotient or (
            measure is None and self.goal.objective.is_worst_case
        )
        return self.drift.basis if is_whole or depends_on_class(self.problem, counted) else None

    @property
    def knows_classes(self) -> bool:
        return bool(self.problem.classes) and not (self.drift and self.drift.basis == "none")

    @property
    def estimated_prior(self) -> ByName | None:
        return self.drift.prior if self.drift else None

    @cached_property
    def value(self) -> float | None:
        if self.basis(self.goal.objective.measure) == "none" or not self.has_objective:
            return None
        return objective_value(self.problem, self.goal, self.tally)

    @cached_property
    def interval(self) -> Interval | None:
        if self.moments is None or self.value is None or self.basis(self.goal.objective.measure):
            return None
        return self.moments.of_objective(self.problem, self.goal, self.tally)

    @cached_property
    def limits(self) -> tuple[LimitResult, ...]:
        results = []
        for limit, price in zip_longest(self.goal.limits, self.prices):
            worst = at_worst_prior(self.problem, self.goal, limit, self.tally)
            quotient = Quotient.of(self.problem, worst.measure)
            value, met = quotient.value(self.tally), quotient.meets(limit, self.tally)
            if (basis := self.basis(limit.measure)) in ("estimate", "none"):
                # With no labels to show it, a limit is not called broken.
                if basis == "none":
                    value, met = None, True
                results.append(LimitResult(limit, value, met, estimated=basis != "none"))
                continue
            interval = wider = None
            if self.moments is not None and not basis:
                interval = self.moments.of_measure(quotient, self.tally)
            if self.moments is not None and not met:  # Bonferroni's correction.
                wider = self.moments.of_measure(quotient, self.tally, TAIL / len(self.goal.limits))
            broken = not met and all(limit.slack(end) < 0 for end in wider or ())
            results.append(LimitResult(limit, value, met, price, interval, broken, bool(basis)))
        for gap in self.gaps:
            results[gap.position] = self._with_expected(results[gap.position], gap)
        return tuple(results)

    def _with_expected(self, counted: LimitResult, gap: ExpectedGap) -> LimitResult:
        """Chance widens a counted gap, so on new rows the expected one takes its place."""
        if counted.value is None:
            return counted
        return replace(counted, value=gap.value, met=True, interval=gap.interval, broken=False)

    @cached_property
    def best_constant(self) -> tuple[Hashable, float] | None:
        """The best action for every row that meets the limits, and its value."""
        problem, goal, values = self.problem, self.goal, {}
        for at, action in enumerate(problem.actions):
            tally = problem.constant_tally(at)
            value = objective_value(problem, goal, tally)
            if value is not None and meets_limits(problem, goal, tally):
                values[action] = value
        sign = goal.objective.sign(problem)
        return max(values.items(), key=lambda pair: sign * pair[1], default=None)

    @property
    def baseline_value(self) -> float | None:
        return self.baseline.value if self.baseline else None

    @cached_property
    def saving(self) -> Saving | None:
        if self.baseline is None or self.drift is not None:
            return None
        baseline, (new, on_tested_rows) = self.baseline, self._on_new_rows()
        rival = Rival(baseline.rule, baseline.tally, baseline.value, baseline.interval)
        return savings(self, new, [rival], on_tested_rows)[0]

    @cached_property
    def switches(self) -> ByName | None:
        if self.baseline is None or not self.baseline.problem.source.has_columns:
            return None
        problem = self.baseline.problem
        table = switch_table(problem, self.baseline.rule, self.rule)
        return nested(problem.actions, problem.actions, table)

    @property
    def has_objective(self) -> bool:
        """Past decisions may be audited with no gains at all."""
        is_stated = self.goal.objective.measure is not None or self.problem.inputs.has_scores
        return is_stated or bool(self.problem.table.any())

    @cached_property
    def agreement(self) -> dict[str, float | None]:
        problem = self.problem
        if not (problem.labelled and right_actions(problem.classes, problem.actions).any()):
            return {}
        return {kind: measure_value(problem, Mean(kind), self.tally) for kind in ("kappa", "mcc")}

    @cached_property
    def contrasts(self) -> tuple[Contrast, ...]:
        if not self.in_full or self.problem.inputs.trial is None:
            return ()
        return contrasts(self, *self._on_new_rows())

    def _on_new_rows(self) -> tuple[Any, Callable[[Problem], Problem | None]]:
        """The estimate for new rows if these are not new, and the rows that tested a guarantee."""
        return None, lambda problem: None

    @cached_property
    def untried(self) -> dict[Hashable, tuple[int, int]]:
        problem, found = self.problem, {}
        if not self.in_full or problem.payoff.untried is None:
            return {}
        rows_per_weight = problem.source.counts(problem.features).sum() / problem.class_mass.sum()
        for factor, table in problem.payoff.untried.items():
            feature, action = 1 + problem.features.factors.index(factor), int(table.argmax())
            rows = rows_per_weight * self.tally[:, feature].sum(axis=0)
            found[problem.actions[action]] = round(rows.sum()), round(rows[action])
        return found

    @cached_property
    def unlabelled(self) -> Unlabelled | None:
        if not (self.in_full and self.problem.source.unlabelled):
            return None
        return Unlabelled.of(self.rule, self.problem, self.goal, self.tally)

    @cached_property
    def quantities(self) -> dict[str, dict[str, float | None]]:
        found = (
            breakdown.quantities(self.problem, self.rule, self.tally) if self.has_objective else {}
        )
        return {
            name: figures
            for name, figures in found.items()
            if self.basis(Mean("mean", name)) != "none"
        }

    @cached_property
    def group_tables(self) -> dict[str, breakdown.GroupTable]:
        tables = breakdown.groups(self.problem, self.goal, self.rule, self.tally)
        for row in (row for table in tables.values() for row in table.values()):
            for key in [k for k in row if not isinstance(k, str) and self.basis(k) == "none"]:
                del row[key]
        return tables

    @cached_property
    def groups(self) -> dict[str, ByName]:
        return {
            column: {name: {str(key): x for key, x in row.items()} for name, row in table.items()}
            for column, table in self.group_tables.items()
        }

    @cached_property
    def group_intervals(self) -> dict[str, ByName]:
        if self.moments is None or self.drift is not None:
            return {}
        return breakdown.intervals(self.problem, self.goal, self.tally, self.moments)

    @cached_property
    def shares(self) -> ByName | None:
        if self.problem.prior is None:
            return None
        shares = self.problem.prior @ self.given_class
        return dict(zip(self.problem.actions, shares.tolist(), strict=True))

    @cached_property
    def given_class(self) -> Array:
        """P(action | class): (classes, actions). A class without weight has a row of zeros."""
        counts = self.tally[:, : self.problem.features.classes].sum(axis=0)
        return frozen(counts * self.problem.per_class[:, None])

    @cached_property
    def conditional(self) -> ByName:
        known = self.knows_classes
        return self._by_class(conditional_payoff(self.problem, self.tally)) if known else {}

    @cached_property
    def confusion(self) -> ByName | None:
        if self.problem.prior is None or not self.knows_classes:
            return None
        joint = self.problem.prior[:, None] * self.given_class
        return nested(self.problem.classes, self.problem.actions, joint)

    @cached_property
    def errors(self) -> ByName:
        if not self.knows_classes:
            return {}
        problem = self.problem
        right = right_actions(problem.classes, problem.actions)
        wrong = wrong_actions(problem.classes, problem.actions)
        misses = self._by_class((self.given_class * wrong).sum(axis=1))
        # With two classes "another class" is one class, so no prior is needed.
        weight = problem.prior if len(right) > 2 else (problem.class_mass > 0) * 1.0
        errors = {}
        for index in np.flatnonzero(right.any(axis=1)):
            alarms = None
            if weight is not None and (others := np.delete(weight, index)).any():
                assigned = np.delete(self.given_class[:, right[index].argmax()], index)
                alarms = float(others @ assigned / others.sum())
            name = problem.classes[index]
            errors[name] = {"miss": misses[name], "false_alarm": alarms}
        return errors

    def working(self, points: Any = None) -> Working:
        """The evidence, the posteriors, each action's risk and the chance of error.

        For a maximin solution they are under the worst prior.

        Parameters
        ----------
        points : measurements, optional
            Any numbers, for densities. By default, every measurement of a table.
        """
        if (prior := self.working_prior) is None:
            raise InputError("the posteriors depend on the prior, and none is given")
        return Working.of(self.problem, self.rule, prior, points, self._charges())

    def _charges(self) -> Array | None:
        """What the limits charge each action on each class, if the rule was solved for here."""
        return None

    @property
    def working_prior(self) -> Array | None:
        return self.problem.prior

    @cached_property
    def _worked_points(self) -> Any:
        """Those that the case names; else a table's measurements, or the likely counts."""
        source = self.problem.source
        if self.goal.at:
            return self.goal.at
        if source.measurements:
            return source.measurements
        return likely_counts(source) if source.is_discrete else None

    @cached_property
    def shown_working(self) -> Working | None:
        if not self.goal.at and (self._worked_points is None or self.working_prior is None):
            return None
        return self.working(self._worked_points)

    @cached_property
    def worked(self) -> dict[str, Any]:
        """The fields of the JSON output. They are under the problem's own prior, if it has one."""
        prior, points = self.problem.prior, self._worked_points
        if prior is None or points is None:
            return self.working(points).to_dict() if self.goal.at else {}
        return Working.of(self.problem, self.rule, prior, points).to_dict()

    @property
    def evidence(self) -> ByName | None:
        return self.worked.get("evidence")

    @property
    def posterior(self) -> ByName | None:
        return self.worked.get("posterior")

    @property
    def by_measurement(self) -> ByName | None:
        return self.worked.get("by_measurement")

    @property
    def conditional_error(self) -> ByName | None:
        return self.worked.get("conditional_error")

    def _by_class(self, values: Array) -> ByName:
        known = zip(self.problem.classes, values.tolist(), self.problem.class_mass, strict=False)
        return {name: value + 0.0 if mass > 0 else None for name, value, mass in known}


def constants_are_quick(problem: Problem, limits: int) -> bool:
    """Whether there are rows, and every constant action can be counted under so many limits."""
    numbers = len(problem.actions) * np.prod(problem.shape) * (1 + limits)
    return bool(problem.source.has_columns and numbers <= _MOST_CONSTANT_NUMBERS)
