"""Fit the smooth model of what a rule does not see: the class, a blind group, or an outcome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lpdecide.errors import InputError
from lpdecide.learning.logistic import Coefficients, Regression
from lpdecide.learning.sampling import effective_weights
from lpdecide.model.features import Axis
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.rules.calibration import Calibration, Input, Logits, design, normalised
from lpdecide.util.arrays import Array
from lpdecide.util.text import find_name, quoted

# With two outcomes, each of a few inputs may bend at these quantiles.
_KNOTS, _MOST_BENT = (0.05, 0.25, 0.5, 0.75, 0.95), 8
# Past this many classes, their scores are only sharpened or softened, and shifted.
_MOST_MIXED = 60
# A score of 0 counts as half the least that any row shows, within these.
_FLOORS = 1e-12, 0.02
# Where the labels would reverse a lone score, it keeps this share of its steepest slope.
_LEAST_SLOPE = 0.02


class Calibrator:
    """Fits all the rows once, and then parts of them with the same terms and penalties."""

    def __init__(self, problem: Problem, sample: Sample) -> None:
        features, self.weight = problem.features, effective_weights(sample)
        self.inputs = _inputs(problem, sample, self.weight)
        self.parts: dict[str, _Part] = {}
        terms = design(self.inputs, sample)

        def axes(chosen: Sequence[Axis]) -> list[tuple[Array, int]]:
            return [(axis.positions(sample), len(axis)) for axis in chosen]

        if (labels := sample.labels) is not None:
            scores = sample.scores.shape[1]
            start, tied = np.zeros((2, len(terms), features.classes))
            if features.classes == 2 and not sample.raw:
                start[1, 1] = 1
            elif features.classes == scores > 2:
                tied[1 : 1 + scores] = np.eye(scores)
                start = start if sample.raw else tied
            regression = Regression(terms, 1, start, tied, axes(features.axes), labels)
            self.parts["classes"] = _Part(regression, self.inputs, self.weight)
        if (hidden := features.blind.stratum(sample)) is not None:
            start = np.zeros((len(terms), features.blind.strata))
            regression = Regression(terms, 1, start, start, axes(features.visible.axes), hidden)
            self.parts["groups"] = _Part(regression, self.inputs, self.weight)

    def calibration(self, shares: Array | None = None) -> Calibration | None:
        """On all the rows, or on these shares of them. None if there is nothing to model."""
        weight = None if shares is None else self.weight * shares
        logits = {name: part.logits(weight) for name, part in self.parts.items()}
        return Calibration(self.inputs, **logits) if logits else None


class _Part:
    """One regression, on terms that are centred and scaled."""

    def __init__(self, given: Regression, inputs: Sequence[Input], weight: Array) -> None:
        self.inputs, outcomes, count = inputs, given.start.shape[1], len(inputs)
        self.centre = np.append(0, np.average(given.terms[1:], axis=1, weights=weight))
        centred = given.terms - self.centre[:, None]
        spread = np.sqrt(np.average(centred**2, axis=1, weights=weight))
        # Logarithms of probabilities have a scale of their own, however little they vary.
        for at, term in enumerate(inputs, 1):
            spread[at] = spread[at] if term.scale == "plain" else max(spread[at], 1)
        # A bend is measured in its input's own spread, and scores that are tied in a common one.
        spread[1 + count :] = np.repeat(spread[1 : 1 + count], [len(term.knots) for term in inputs])
        is_tied = given.tied.any(axis=1)
        spread[is_tied] = np.sqrt(np.mean(spread[is_tied] ** 2)) if is_tied.any() else 1
        self.spread = np.where(spread > 1e-9 * np.abs(self.centre), spread, np.inf)
        size = np.where(np.isfinite(self.spread), self.spread, 0)[:, None]
        start = given.start * size
        start[0] = self.centre @ given.start
        tied = given.tied * (size if given.start.any() else 1)
        tied[0] = self.centre / self.spread @ tied
        self.regression = replace(
            given,
            terms=centred / self.spread[:, None],
            plain=1 + count if outcomes == 2 else 1,
            start=start,
            tied=tied,
            learned=1 if tied.any() and outcomes > _MOST_MIXED else len(start),
        )
        self.whole = self.regression.fit(weight)

    def logits(self, weight: Array | None) -> Logits:
        found: Coefficients = (
            self.whole if weight is None else self.regression.refit(weight, self.whole)
        )
        weights = self.regression.table(found) / self.spread[:, None]
        if len(self.inputs) == 1 and weights.shape[1] == 2:
            slopes = weights[1:, 1].cumsum()
            # A raw score runs the way that it does in its middle. A probability only rises.
            middle = slopes[len(slopes) // 2 - 1 :][:2].sum()
            sign = -1 if middle < 0 and not self.regression.start.any() else 1
            slopes = sign * np.maximum(sign * slopes, _LEAST_SLOPE * np.abs(slopes).max())
            weights[1:, 1] = np.diff(slopes, prepend=0)
        weights[0] -= self.centre @ weights
        return Logits(weights, found.effects)


def _inputs(problem: Problem, sample: Sample, weight: Array) -> tuple[Input, ...]:
    features, scores = problem.features, normalised(sample)
    columns: dict[int | str, Array] = dict(enumerate(scores.T))
    if not sample.raw and features.classes <= 2:
        columns = {1: scores[:, 1]} if problem.classes else {}
    if not problem.classes:
        columns |= {name: sample.amounts[name] for name in features.amounts}
    guesses = _guesses(problem, sample)
    inputs = []
    for source, values in (columns | guesses).items():
        least = np.minimum(values, 1 - values)
        floor = float(np.clip(least[least > 0].min(initial=1) / 2, *_FLOORS))
        if isinstance(source, int) and not sample.raw and features.classes > 2:
            term = Input(source, "log", float(np.clip(scores[scores > 0].min() / 2, *_FLOORS)))
        elif least.min() >= 0 and least.any():
            term = Input(source, "logit", floor)
        else:
            term = Input(source)
        if features.classes <= 2 and len(columns) + len(guesses) <= _MOST_BENT:
            z = term.of(values)
            knots = np.unique(np.quantile(z, _KNOTS, weights=weight, method="inverted_cdf"))
            term = replace(term, knots=tuple(knots[(z.min() < knots) & (knots < z.max())].tolist()))
        inputs.append(term)
    return tuple(inputs)


def _guesses(problem: Problem, sample: Sample) -> dict[str, Array]:
    found = {}
    for axis in problem.features.blind.axes:
        for value, column in problem.inputs.blind[axis.column].items():
            find_name(value, sample.groups[axis.column].names, f"{axis.column} value", "blind")
            found[column] = sample.amounts[column]
            if not 0 <= found[column].min() <= found[column].max() <= 1:
                raise InputError(f"blind: the column {quoted(column)} must hold probabilities")
    return found


def outcome_lines(sample: Sample) -> dict[str, tuple[float, float]]:
    """For each prediction x, the line a + b x that its outcomes follow.

    The line is drawn towards x itself, the more so the noisier the outcomes are.
    """
    weight, lines = effective_weights(sample), {}
    for name, outcome in sample.outcomes.items():
        x = sample.amounts[name]
        mean, error = np.average(x, weights=weight), outcome - x
        bias, squares = np.average(error, weights=weight), weight @ (x - mean) ** 2
        noise = np.average((error - bias) ** 2, weights=weight)
        # Before the outcomes are seen, b is 1 give or take 1/2, and a is 0 give or take x's size.
        slope = max(1 + weight @ ((x - mean) * error) / (squares + 4 * noise or 1), _LEAST_SLOPE)
        size = weight @ x**2
        lines[name] = float(mean + bias * size / (size + noise or 1) - slope * mean), float(slope)
    return lines
