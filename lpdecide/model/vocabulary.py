"""A function for each measure.

In each, ``weight`` names a column by which the rows count, in that measure alone. A class or action
may be ``"*"``, for one limit on each. `Measure.where` picks a segment.
"""

from __future__ import annotations

from collections.abc import Hashable

from lpdecide.model.measures import Mean, Parity, Rate, Single


def miss(true_class: Hashable, *, weight: str | None = None) -> Rate:
    """P(assigned another class | this class): the misidentification error."""
    return Rate("miss", true_class, weight=weight)


def false_alarm(assigned: Hashable, *, weight: str | None = None) -> Rate:
    """P(assigned this class | another class): the false-identification error."""
    return Rate("false_alarm", assigned, weight=weight)


def recall(true_class: Hashable, *, weight: str | None = None) -> Rate:
    """P(assigned this class | this class)."""
    return Rate("recall", true_class, weight=weight)


def precision(true_class: Hashable, action: Hashable = None, *, weight: str | None = None) -> Rate:
    """P(this class | assigned this class), or P(this class | ``action``)."""
    return Rate("precision", true_class, action, weight=weight)


def sensitivity(true_class: Hashable, *, weight: str | None = None) -> Rate:
    """Another word for `recall`."""
    return Rate("recall", true_class, weight=weight, word="sensitivity")


def tpr(true_class: Hashable, *, weight: str | None = None) -> Rate:
    """The true positive rate: another word for `recall`."""
    return Rate("recall", true_class, weight=weight, word="tpr")


def fpr(assigned: Hashable, *, weight: str | None = None) -> Rate:
    """The false positive rate: another word for `false_alarm`."""
    return Rate("false_alarm", assigned, weight=weight, word="fpr")


def ppv(true_class: Hashable, action: Hashable = None, *, weight: str | None = None) -> Rate:
    """The positive predictive value: another word for `precision`."""
    return Rate("precision", true_class, action, weight=weight, word="ppv")


def specificity(true_class: Hashable, *, weight: str | None = None) -> Rate:
    """P(not assigned this class | another class), which is 1 less `false_alarm`."""
    return Rate("specificity", true_class, weight=weight)


def npv(true_class: Hashable, *, weight: str | None = None) -> Rate:
    """The negative predictive value: P(not this class | assigned another class)."""
    return Rate("npv", true_class, weight=weight)


def youden(true_class: Hashable, *, weight: str | None = None) -> Mean:
    """Sensitivity plus specificity, less 1."""
    return Mean("youden", true_class, weight=weight)


def net_benefit(true_class: Hashable, threshold: float | str, *, weight: str | None = None) -> Mean:
    """P(true positive), less the odds of the ``threshold`` times P(false positive)."""
    return Mean("net_benefit", true_class, threshold, weight=weight)


def share(action: Hashable, among: Hashable = None, *, weight: str | None = None) -> Rate:
    """P(this action), or P(this action | the class ``among``)."""
    return Rate("share", action, among, weight=weight)


def f1(true_class: Hashable, *, weight: str | None = None) -> Rate:
    """The harmonic mean of precision and recall."""
    return Rate("f1", true_class, weight=weight)


def fbeta(true_class: Hashable, beta: float = 1, *, weight: str | None = None) -> Rate:
    """The F-score in which recall counts ``beta`` times as much as precision."""
    return Rate("fbeta", true_class, beta, weight=weight)


def mean(quantity: Hashable, among: Hashable = None, *, weight: str | None = None) -> Mean:
    """The quantity for each row, on average; or given the class ``among``."""
    return Mean("mean", quantity, among, weight=weight)


def total(quantity: Hashable, among: Hashable = None, *, weight: str | None = None) -> Mean:
    """The problem's volume times the mean; or the part of that from the class ``among``."""
    return Mean("total", quantity, among, weight=weight)


def count(action: Hashable, among: Hashable = None, *, weight: str | None = None) -> Mean:
    """The problem's volume times the share; or the part of that from the class ``among``."""
    return Mean("count", action, among, weight=weight)


def gap(measure: Single, by: str | None = None, *, min_rows: int = 0) -> Parity:
    """The largest difference in a measure between the groups of a column.

    Groups with fewer than ``min_rows`` behind the measure are left out.
    """
    return Parity("gap", measure, by, min_rows=min_rows)


def ratio(measure: Single, by: str | None = None, *, min_rows: int = 0) -> Parity:
    """The lowest group's measure over the highest's. A floor of 80% is the four-fifths rule."""
    return Parity("ratio", measure, by, min_rows=min_rows)


error = Rate("error")
accepted_error = Rate("accepted_error")
accuracy = Rate("accuracy")
balanced_accuracy = Rate("balanced_accuracy")
macro_f1 = Rate("macro_f1")
coverage = Rate("coverage")
kappa = Mean("kappa")
mcc = Mean("mcc")
