"""The figures of any rule, as users get them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lpdecide.model import profile
from lpdecide.model.features import Features
from lpdecide.model.goal import Goal
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.results import incomplete_words, printout
from lpdecide.results.clusters import ClusterTallies
from lpdecide.results.drift import Drift
from lpdecide.results.figures import Figures, LimitResult
from lpdecide.results.imputed_moments import ImputedMoments, model_errors
from lpdecide.results.intervals import Moments
from lpdecide.results.moved_columns import moved_columns
from lpdecide.results.objective_words import objective_word
from lpdecide.results.reading import reading_fields
from lpdecide.rules.decider import Decider, Shares
from lpdecide.rules.rule import Rule
from lpdecide.rules.score_reader import ScoreReader
from lpdecide.rules.spec import same_names
from lpdecide.util import notebook
from lpdecide.util.arrays import Array
from lpdecide.util.text import figure


class Evaluation(Figures):
    """The figures of a rule on a problem. What does not apply is None.

    Attributes
    ----------
    value : float
        The objective, as a gain, loss or measure.
    limits : tuple of LimitResult
    quantities : {name: {"mean": float, "total": float}}
    groups : {column: {value: {"rows": float, measure: float}}}
        Each measure that is limited or compared by that column.
    group_intervals : {column: {value: {measure: (float, float)}}}
        A 95% interval for each, on new labelled rows.
    shares : {action: float}
    conditional : {class: float}
        The expected gain or loss given each class.
    confusion : {class: {action: float}}
        P(class, action), where there is a prior.
    errors : {class: {"miss": float, "false_alarm": float}}
        The two error rates of each class that an action assigns.
    evidence, posterior, by_measurement, conditional_error : dict
        For a table with a prior: P(measurement), P(class | measurement), each action's expected
        gain or loss given it, and the chance of an error. `working` gives them for densities too.
    interval : (float, float)
        A 95% interval for ``value``, on new labelled rows.
    estimated_prior : {class: float}
        For new rows with no labels, on the assumption that only the prior has moved.
    baseline : Evaluation
        The figures of the baseline rule. ``baseline_value`` is its objective.
    saving : Saving
        How much better than the baseline the rule is; with labels, on new rows.
    switches : {baseline's action: {rule's action: float}}
        The share of the rows that go from the one to the other.
    agreement : {"kappa": float, "mcc": float}
        On labelled rows, where actions assign classes.
    contrasts : tuple of Contrast
        For a trial: the paired difference from no targeting, the logged policy and each action.
    untried : {action: (int, int)}
        For a log: how many rows had next to no chance of it, and how many of those it goes to.
    unlabelled : Unlabelled
        Where only some rows have a label: how many have none, and how far they could move it.
    """

    def to_dict(self) -> dict[str, Any]:
        """The figures as the command's ``--json`` prints them."""
        fields = {
            "read": reading_fields(self.problem),
            "interval": self.interval,
            "quantities": self.quantities or None,
            "groups": self.groups or None,
            "shares": None if self.problem.classes and not self.drift else self.shares,
            "conditional": self.conditional or None,
            **self.worked,
            "confusion": self.confusion,
            "errors": self.errors if self.knows_classes else None,
            "group_intervals": self.group_intervals or None,
            "contrasts": [contrast.to_dict() for contrast in self.contrasts] or None,
            "untried": {a: {"rows": n, "given": k} for a, (n, k) in self.untried.items()} or None,
            "unlabelled": self.unlabelled and self.unlabelled.to_dict(),
            "baseline_value": self.baseline_value,
            "baseline": self.baseline.to_dict() if isinstance(self.baseline, Evaluation) else None,
            "saving": self.saving and self.saving.to_dict(),
            "switches": self.switches,
            "agreement": self._shown_agreement,
            "notes": self.remarks or None,
        }
        limits = [
            {"limit": str(result.limit), "value": result.value, **self._about(result)}
            for result in self.limits
        ]
        drift = {**self.drift.fields(), "notes": self.drift.lines()} if self.drift else {}
        return {"value": self.value, "limits": limits, **present(fields), **drift}

    @property
    def remarks(self) -> list[str]:
        """What the figures of a trial, or of partly labelled rows, show and assume."""
        return [*incomplete_words.warnings(self), *incomplete_words.notes(self)]

    @property
    def _shown_agreement(self) -> dict[str, float | None] | None:
        return (self.agreement or None) if self.in_full else None

    def _about(self, result: LimitResult) -> dict[str, Any]:
        estimated = {"estimated": result.estimated} if self.drift else {}
        return {"interval": result.interval, "broken": result.broken, **estimated}

    def columns(self) -> notebook.Columns:
        classes, actions = self.problem.classes, self.problem.actions
        if not self.knows_classes:
            return {"action": actions, "share": list((self.shares or {}).values())}
        rates = {
            rate: [self.errors.get(name, {}).get(rate) for name in classes]
            for rate in ("miss", "false_alarm")
        }
        shares = zip(actions, self.given_class.T, strict=True)
        return {
            "class": classes,
            self.problem.payoff.word: list(self.conditional.values()),
            **(rates if self.errors else {}),
            **{f"share({action})": column for action, column in shares},
        }

    def to_frame(self) -> Any:
        """A row for each class: its expected gain or loss, error rates and share of each action.

        For values, a row for each action.
        """
        return notebook.frame(self.columns())

    def lines(self) -> list[str]:
        return printout.of_evaluation(self)

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        return f"<Evaluation: {objective_word(self)}, value {figure(self.value)}>"

    def _repr_html_(self) -> str:
        return notebook.html_text(self.lines())


def evaluated(rule: Decider, problem: Problem, goal: Goal) -> Evaluation:
    """Count what the rule does on the problem, with intervals on labels or past decisions."""
    if problem.inputs.has_scores and not problem.is_learned:
        return Evaluation(problem, goal, rule, rule.tally_on(problem))
    source, shares = rule.shares_on(problem)
    features = problem.features
    tally, moments = source.total(partial(_counted, rule, shares, features), features)
    errors = model_errors(
        source, lambda sample: features.truth(sample).tally(shares(sample), features.strata)
    )
    if errors is not None:
        moments = replace(moments, draws=ClusterTallies.listed(errors))
    return Evaluation(problem, goal, rule, tally, moments)


def on_unlabelled(rule: Rule, problem: Problem, goal: Goal, needed: Features) -> Evaluation:
    """For new rows of scores with no labels. ``needed`` leaves out what is only tabled."""
    source, shares = rule.shares_on(problem)
    cells, fitted = None, rule.fitted
    if fitted is not None:
        assert isinstance(rule.reader, ScoreReader)
        count = partial(_cells, fitted.profile.edges, rule.reader.score_order(problem))
        cells = source.total(count)
    drift = Drift.of(rule, needed, cells)
    drift = replace(drift, moved=moved_columns(fitted, source) if fitted else ())
    # Under a stated prior, or on the rows that it was solved for, nothing is a sample of new rows.
    if problem.stated_prior is not None or drift.are_fitted_rows:
        drift = replace(drift, basis="none" if problem.inputs.raw else "scores")
        return replace(evaluated(rule, problem, goal), drift=drift)
    features = problem.features
    tally, moments = source.total(partial(_counted, rule, shares, features), features)
    if drift.basis != "estimate":
        return Evaluation(problem, goal, rule, tally, moments, drift=drift)
    assert isinstance(rule.reader, ScoreReader)
    order = np.argsort(same_names(rule.classes, problem.classes, "classes"))
    by_scores = partial(_by_scores, rule.reader.posteriors_on(problem), order, shares, features)
    tally = drift.estimated(problem, tally, source.total(by_scores, features)[0])
    # The classes are known only as totals, so the rows are left behind.
    return Evaluation(
        problem.counted_as(tally.sum(axis=2)), goal, rule, tally, moments, drift=drift
    )


def _by_scores(
    posteriors: Shares, order: Array, shares: Shares, features: Features, sample: Sample
) -> tuple[Array]:
    """The tally if each row's class followed the probabilities that the rule reads."""
    block = features.block(sample, posteriors(sample)[:, order])
    return (block.tally(shares(sample), features.strata),)


def _cells(edges: Array, order: list[int], sample: Sample) -> tuple[Array, float]:
    return profile.counted(edges, replace(sample, scores=sample.scores[:, order]))


def _counted(
    rule: Decider, shares: Shares, features: Features, sample: Sample
) -> tuple[Array, Moments]:
    return counted(features, rule.counted_on(sample), shares(sample))


def counted(features: Features, sample: Sample, shares: Array) -> tuple[Array, Moments]:
    """The tally and the second moments of labelled rows that got these shares."""
    truth, kind = features.truth(sample), Moments if sample.imputed is None else ImputedMoments
    return truth.tally(shares, features.strata), kind.of(features, sample, truth, shares)


def present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
