"""A model that is a weighted sum of terms, each from one covariate.

A number gives z = (x - centre) / scale, and max(z - knot, 0) for each knot. A gap counts as the
centre. A category gives an indicator for each listed value. Either may have an indicator of a gap.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from lpdecide.model.categories import positions_among
from lpdecide.model.sample import Coded, Covariate, Sample
from lpdecide.rules import stored
from lpdecide.util.arrays import Array, ReadOnly, slices
from lpdecide.util.tables import Names

# The terms are worked out for runs of rows, of about this many numbers.
_RUN_NUMBERS = 2**19


@dataclass(frozen=True)
class NumberTerms:
    """In order: z, the indicator of a gap if it ``has_gaps``, and the bends."""

    column: str
    has_gaps: bool
    centre: float
    scale: float
    knots: tuple[float, ...] = ()

    def __len__(self) -> int:
        return 1 + self.has_gaps + len(self.knots)

    @property
    def covariate(self) -> Covariate:
        return Covariate(self.column)

    def fill(self, terms: Array, values: Array) -> None:
        z = np.divide(values - self.centre, self.scale, out=terms[0])
        is_gap = np.isnan(z)
        z[is_gap] = 0
        if self.has_gaps:
            terms[1] = is_gap
        bends = terms[1 + self.has_gaps :]
        np.maximum(np.subtract(z, np.array(self.knots)[:, None], out=bends), 0, out=bends)


@dataclass(frozen=True)
class CategoryTerms:
    """In order: the indicator of each value, and that of a gap if it ``has_gaps``."""

    column: str
    has_gaps: bool
    values: Names
    knots = ()

    def __len__(self) -> int:
        return len(self.values) + self.has_gaps

    @property
    def covariate(self) -> Covariate:
        return Covariate(self.column, is_category=True)

    def fill(self, terms: Array, column: Coded) -> None:
        positions = positions_among(column, self.values)
        terms[: len(self.values)] = positions == np.arange(len(self.values))[:, None]
        if self.has_gaps:
            terms[-1] = positions == len(self.values) + 1


Terms = NumberTerms | CategoryTerms


def count_terms(parts: Sequence[Terms]) -> int:
    """With the first term, which is 1."""
    return 1 + sum(map(len, parts))


def places_of(parts: Sequence[Terms]) -> list[tuple[Array, Array]]:
    """For each covariate, the positions of its straight terms and those of its bends."""
    ends = 1 + np.cumsum([len(part) for part in parts], dtype=int)
    return [
        (np.arange(end - len(part), end - len(part.knots)), np.arange(end - len(part.knots), end))
        for part, end in zip(parts, ends, strict=True)
    ]


def terms_of(parts: Sequence[Terms], sample: Sample) -> Array:
    """(terms, rows)."""
    terms, start = np.empty((count_terms(parts), len(sample))), 1
    terms[0] = 1
    for part in parts:
        part.fill(terms[start : start + len(part)], sample.covariates[part.covariate])
        start += len(part)
    return terms


def runs_of(parts: Sequence[Terms], sample: Sample) -> list[slice]:
    return slices(len(sample), count_terms(parts), _RUN_NUMBERS)


def without_bends(parts: Sequence[Terms], is_used: Array) -> tuple[tuple[Terms, ...], Array]:
    """Without the bends that ``is_used`` does not mark, and which of the terms are left."""
    kept, is_kept = [], np.ones(len(is_used), bool)
    for part, (_, bends) in zip(parts, places_of(parts), strict=True):
        is_kept[bends] = is_used[bends]
        if isinstance(part, NumberTerms):
            part = replace(part, knots=tuple(compress(part.knots, is_used[bends])))
        kept.append(part)
    return tuple(kept), is_kept


@dataclass(frozen=True, eq=False)
class AdditiveModel(ReadOnly):
    """``weights`` is (terms, targets)."""

    parts: tuple[Terms, ...]
    weights: Array

    @staticmethod
    def of(parts: Sequence[Terms], weights: Array) -> AdditiveModel:
        """Leaves out the bends that have no weight."""
        kept, is_kept = without_bends(parts, np.asarray(weights.any(axis=1)))
        return AdditiveModel(kept, weights[is_kept])

    def __call__(self, sample: Sample) -> Array:
        """(targets, rows)."""
        found = np.empty((self.weights.shape[1], len(sample)))
        for run in runs_of(self.parts, sample):
            found[:, run] = self.weights.T @ terms_of(self.parts, sample[run])
        return found

    def written(self) -> dict[str, Any]:
        def fields(part: Terms) -> dict[str, Any]:
            if isinstance(part, NumberTerms):
                return vars(part) | {"knots": list(part.knots)}
            return vars(part) | {"values": stored.spelt(part.values)}

        return {"terms": list(map(fields, self.parts)), "weights": self.weights}

    @staticmethod
    def stored(fields: Any, targets: int) -> AdditiveModel:
        """The reverse. Raises ValueError on damage."""
        parts = tuple(map(_stored_terms, fields["terms"]))
        return AdditiveModel(parts, stored.array(fields["weights"], count_terms(parts), targets))


def _stored_terms(fields: Any) -> Terms:
    column, has_gaps = str(fields["column"]), fields["has_gaps"] is True
    if "values" in fields:
        return CategoryTerms(column, has_gaps, stored.names(fields["values"], "values"))
    centre, scale = stored.array([fields["centre"], fields["scale"]], 2).tolist()
    if scale <= 0:
        raise ValueError("the scale of a feature is not above 0")
    knots = tuple(stored.array(fields["knots"], -1).tolist())
    return NumberTerms(column, has_gaps, centre, scale, knots)
