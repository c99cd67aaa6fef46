"""`RuleClassifier`: a decision rule on top of any scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    column_or_1d,
    has_fit_parameter,
    validate_data,
)

from lpdecide.api import Limits, solve
from lpdecide.errors import InputError
from lpdecide.model.block import Array
from lpdecide.model.goal import Objective
from lpdecide.model.problem import Problem


class RuleClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit a classifier, and the best rule on its out-of-fold scores.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``
    objective, limits, prior_range, deterministic, confidence
        As for `lpdecide.solve`.
    gain, loss, gain_per, loss_per, actions, prior
        As for `Problem.from_scores`. Amounts come from ``amounts=``, or from the columns of X.
    group_column : str or int, optional
        The column of X that holds the groups for ``gap`` limits, in place of ``groups=``.
    cv : int, splitter or "prefit"
        How the scores are kept out of fold. With "prefit", or a ``FrozenEstimator``, the
        classifier is used as it is, and must not have been trained on the rows given to `fit`.
    random_state : int, optional
        Seeds the folds, and the draws of a randomised rule.

    Attributes
    ----------
    estimator_, classes_
    solution_ : Solution
    rule_ : Rule

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = RuleClassifier(GaussianNB(), limits=["miss(0) <= 2%"]).fit(X, y)
    >>> model.solution_.limits[0].met, model.predict(X[:2]).tolist()
    (True, [0, 0])
    """

    def __init__(
        self,
        estimator: Any,
        objective: Objective | str = "bayes",
        limits: Limits = None,
        *,
        gain: Any = None,
        loss: Any = None,
        gain_per: Mapping[str, Any] | None = None,
        loss_per: Mapping[str, Any] | None = None,
        actions: Iterable[Hashable] | None = None,
        prior: Any = None,
        prior_range: Mapping[Any, Any] | None = None,
        deterministic: bool = False,
        confidence: float | None = None,
        group_column: str | int | None = None,
        cv: Any = 5,
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.objective = objective
        self.limits = limits
        self.gain = gain
        self.loss = loss
        self.gain_per = gain_per
        self.loss_per = loss_per
        self.actions = actions
        self.prior = prior
        self.prior_range = prior_range
        self.deterministic = deterministic
        self.confidence = confidence
        self.group_column = group_column
        self.cv = cv
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, amounts: Any = None
    ) -> Self:
        """``groups`` are those of ``gap`` limits; they do not steer the folds."""
        validate_data(self, X, y, skip_check_array=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
        X, y, weights = indexable(X, y, sample_weight)
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, ensure_non_negative=True, dtype=float)
            if weights.shape != y.shape or not weights.any():
                raise InputError("sample_weight: give one weight a row, and not all of them zero")
        if (isinstance(self.cv, str) and self.cv == "prefit") or isinstance(
            self.estimator, FrozenEstimator
        ):
            check_is_fitted(self.estimator)
            self.estimator_ = self.estimator
            scores = self.estimator_.predict_proba(X)
        else:
            self.estimator_ = self._fitted(X, y, weights)
            scores = self._out_of_fold(X, y, weights)
        self.classes_ = np.asarray(self.estimator_.classes_)
        stakes = ("gain", "loss", "gain_per", "loss_per", "actions", "prior")
        problem = Problem.from_scores(
            scores,
            self.classes_,
            labels=y,
            weights=weights,
            **self._columns(X, groups, amounts),
            **{name: getattr(self, name) for name in stakes},
        )
        self.solution_ = solve(
            problem,
            self.objective,
            self.limits,
            prior_range=self.prior_range,
            deterministic=self.deterministic,
            confidence=self.confidence,
        )
        self.rule_ = self.solution_.rule
        self._draws = np.random.default_rng(self.random_state)
        return self

    def predict(self, X: Any, groups: Any = None, amounts: Any = None, ids: Any = None) -> Array:
        """An action for each row: a label of the type that `fit` was given, or another action.

        Without ``ids`` each call goes on drawing where the last one stopped. With them, a row's
        action depends on that row alone.
        """
        check_is_fitted(self)
        seed = self._draws if ids is None else self.random_state
        columns = self._columns(X, groups, amounts)
        chosen = self.rule_.decide(self.estimator_.predict_proba(X), **columns, ids=ids, seed=seed)
        only_labels = set(self.rule_.actions) <= set(self.rule_.classes)
        return chosen.astype(self.classes_.dtype) if only_labels else chosen

    def probabilities(self, X: Any, groups: Any = None, amounts: Any = None) -> Array:
        """The probability of each action: (rows, actions), in the order of ``rule_.actions``."""
        check_is_fitted(self)
        scores = self.estimator_.predict_proba(X)
        return self.rule_.probabilities(scores, **self._columns(X, groups, amounts))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, amounts: Any = None
    ) -> float:
        """The expected accuracy, in which an action that assigns no class is not right."""
        shares = self.probabilities(X, groups, amounts)
        actions = np.fromiter(self.rule_.actions, object)
        right = column_or_1d(y).astype(object)[:, None] == actions
        return float(np.average((shares * right).sum(axis=1), weights=sample_weight))

    def _columns(self, X: Any, groups: Any, amounts: Any) -> dict[str, Any]:
        if groups is None and self.group_column is not None:
            groups = _safe_indexing(X, self.group_column, axis=1)
        if amounts is None and (self.gain_per or self.loss_per) and hasattr(X, "columns"):
            amounts = X
        return {"groups": groups, "amounts": amounts}

    def _fitted(self, X: Any, y: Array, weights: Array | None) -> Any:
        """The weights also go to the classifier, if it takes them."""
        model = last = clone(self.estimator)
        prefix = ""
        while isinstance(last, Pipeline):
            name, last = last.steps[-1]
            prefix += "" if get_config()["enable_metadata_routing"] else f"{name}__"
        weighed = weights is not None and has_fit_parameter(last, "sample_weight")
        return model.fit(X, y, **({f"{prefix}sample_weight": weights} if weighed else {}))

    def _out_of_fold(self, X: Any, y: Array, weights: Array | None) -> Array:
        classes, sizes = np.unique(y, return_counts=True)
        splitter = self.cv
        if isinstance(splitter, int):
            folds = max(2, min(splitter, sizes.max()))
            splitter = StratifiedKFold(folds, shuffle=True, random_state=self.random_state or 0)
        scores, seen = np.zeros((len(y), len(classes))), np.zeros(len(y))
        for train, test in check_cv(splitter, y, classifier=True).split(X, y):
            part = None if weights is None else weights[train]
            model = self._fitted(_safe_indexing(X, train), y[train], part)
            known = np.ix_(test, np.searchsorted(classes, model.classes_))
            scores[known] += model.predict_proba(_safe_indexing(X, test))
            seen[test] += 1
        if not seen.all():
            raise InputError("cv: every row must be held out at least once; or use cv='prefit'")
        return scores / seen[:, None]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
