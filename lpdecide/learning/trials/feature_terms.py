"""Choose the terms that covariates give, from what those alone show."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lpdecide.errors import InputError
from lpdecide.learning.sampling import counts_of
from lpdecide.model.categories import distinct_values
from lpdecide.model.sample import Coded, Covariate, Sample
from lpdecide.rules.additive import CategoryTerms, NumberTerms, Terms, count_terms
from lpdecide.util.arrays import Array

# Each of a few numbers may bend at its quartiles.
_KNOTS, _MOST_BENT = (0.25, 0.5, 0.75), 30
# A category's commonest values get an effect of their own.
_MOST_VALUES = 200
# The fit solves a dense system with a row for each term and action.
MAX_COEFFICIENTS = 6_000


def terms_for(covariates: Sequence[Covariate], sample: Sample, targets: int) -> tuple[Terms, ...]:
    """For a model of so many actions or classes."""
    counts, parts = counts_of(sample), list[Terms]()
    may_bend = sum(not covariate.is_category for covariate in covariates) <= _MOST_BENT
    for covariate in covariates:
        column = sample.covariates[covariate]
        if covariate.is_category:
            parts.append(_of_category(covariate.column, column, counts))
        else:
            parts.append(_of_number(covariate.column, column, counts, may_bend))
    if (size := count_terms(parts) * targets) > MAX_COEFFICIENTS:
        raise InputError(
            f"features: their {count_terms(parts):,} terms for {targets} actions or classes make "
            f""
            f"{size:,} coefficients, over the limit of {MAX_COEFFICIENTS:,}; list fewer, merge "
            "rare values, or list a model's predictions in their place"
        )
    return tuple(parts)


def _of_number(name: str, column: Array, counts: Array, may_bend: bool) -> NumberTerms:
    is_filled = ~np.isnan(column)
    values, counts, has_gaps = column[is_filled], counts[is_filled], not is_filled.all()
    if not (len(values) and np.ptp(values)):
        return NumberTerms(name, has_gaps, float(values[0]) if len(values) else 0.0, 1.0)
    mean = np.average(values, weights=counts)
    spread = math.sqrt(np.average((values - mean) ** 2, weights=counts)) or float(np.ptp(values))
    # Three digits of the spread are kept, so that the formula is short.
    digits = 2 - math.floor(math.log10(spread))
    centre, scale = round(float(mean), digits), round(spread, digits)
    levels = _KNOTS if may_bend else ()
    quartiles = np.quantile(values, levels, weights=counts, method="inverted_cdf")
    inner = {round(x, digits) for x in quartiles.tolist() if values.min() < x < values.max()}
    return NumberTerms(
        name, has_gaps, centre, scale, tuple((x - centre) / scale for x in sorted(inner))
    )


def _of_category(name: str, column: Coded, counts: Array) -> CategoryTerms:
    values, rows, has_gaps = distinct_values(name, column, counts)
    commonest = [at for at in np.argsort(-rows, kind="stable")[:_MOST_VALUES] if rows[at] > 1]
    return CategoryTerms(name, has_gaps, tuple(values[at] for at in sorted(commonest)))
