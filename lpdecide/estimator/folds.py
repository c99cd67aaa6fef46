"""Fit the inner classifier, and score rows that it has not seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params, has_fit_parameter

from lpdecide.errors import InputError
from lpdecide.util.arrays import Array, spaced

# The rows to train on, and the rows to score.
Split = tuple[Array, Array]
# Models are compared on about this many rows.
_COMPARED_ROWS = 2_000


def weight_keyword(model: Any) -> str | None:
    """How ``fit`` takes weights without metadata routing, or None if it takes none."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        inner = weight_keyword(last)
        return inner and f"{name}__{inner}"
    if isinstance(model, BaseSearchCV):
        return weight_keyword(model.estimator)
    members = [member for _, member in getattr(model, "estimators", ()) if member != "drop"]
    if members:  # A vote or a stack hands the one keyword to all its members.
        takes = all(weight_keyword(member) == "sample_weight" for member in members)
    else:
        takes = has_fit_parameter(model, "sample_weight")
    return "sample_weight" if takes else None


def trained(model: Any, X: Any, y: Array, train: Array, params: Mapping[str, Any]) -> Any:
    """A copy of the model, fitted on some rows."""
    on_train = _check_method_params(X, params, train)
    return clone(model).fit(*_safe_split(model, X, y, train), **on_train)


def is_raw(model: Any) -> bool:
    """Whether the model gives margins, not probabilities."""
    return not hasattr(model, "predict_proba") and hasattr(model, "decision_function")


def scores_of(fitted: Any, X: Any, classes: Array) -> Array:
    """With a column for each class, also for one that the model never saw; or one for a margin."""
    raw = is_raw(fitted)
    known = np.asarray(fitted.decision_function(X) if raw else fitted.predict_proba(X))
    known = known.reshape(len(known), -1)
    if len(fitted.classes_) == len(classes):
        return known
    if raw and known.shape[1] == 1:
        known = np.hstack([-known, known])
    scores = np.full((len(known), len(classes)), -np.abs(known).max() if raw else 0.0)
    scores[:, np.searchsorted(classes, fitted.classes_)] = known
    return scores


def held_out_scores(
    model: Any, X: Any, y: Array, splits: Sequence[Split], params: Mapping[str, Any]
) -> tuple[Array, Array, list[Any]]:
    """The rows that some split holds out, their mean scores, and each split's model."""
    if get_tags(model).input_tags.pairwise and np.shape(X) != (len(y), len(y)):
        raise InputError(f"X: precomputed distances must be square, and these are {np.shape(X)}")
    if not any(len(test) for _, test in splits):
        raise InputError("cv: it holds out no row; give a number of folds, or use cv='prefit'")
    classes = np.unique(y)
    scores, seen, models = None, np.zeros(len(y)), []
    for train, test in splits:
        models.append(fitted := trained(model, X, y, train, params))
        held_out = scores_of(fitted, _safe_split(model, X, y, test, train)[0], classes)
        scores = np.zeros((len(y), held_out.shape[1])) if scores is None else scores
        scores[test] += held_out
        seen[test] += 1
    assert scores is not None
    rows = np.flatnonzero(seen)
    return rows, scores[rows] / seen[rows, None], models


def most_typical(models: Sequence[Any], X: Any, y: Array, splits: Sequence[Split]) -> int:
    """The position of the model whose scores are nearest to the mean of all the models' scores."""
    rows, classes = spaced(len(y), max(len(y) / _COMPARED_ROWS, 1)), np.unique(y)
    scores = np.array(
        [
            scores_of(model, _safe_split(model, X, y, rows, train)[0], classes)
            for model, (train, _) in zip(models, splits, strict=True)
        ]
    )
    return int(((scores - scores.mean(axis=0)) ** 2).sum(axis=(1, 2)).argmin())
