"""`RuleClassifier`: a decision rule on top of any scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from lpdecide.api import Limits, evaluate, solve
from lpdecide.errors import InputError
from lpdecide.estimator.columns import (
    checked_labels,
    column_of,
    named_columns,
    refuse_scaled,
    row_ids,
)
from lpdecide.estimator.folds import (
    Split,
    held_out_scores,
    is_raw,
    most_typical,
    scores_of,
    weight_keyword,
)
from lpdecide.model.frames import collected, column_titles, named_column
from lpdecide.model.goal import Goal, Objective, read_goal
from lpdecide.model.problem import Problem
from lpdecide.model.tree_size import read_tree
from lpdecide.rules.draws import Draws, drawn
from lpdecide.util.arrays import Array
from lpdecide.util.text import listing, match_name, match_names

Params = Mapping[str, Any]


class RuleClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit a classifier, and the best rule on its out-of-fold scores.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, or else ``decision_function``
    objective, limits, prior_range, deterministic, confidence
        As for `lpdecide.solve`.
    gain, loss, gain_per, loss_per, actions, prior, quantities, volume, blind, bounds
        As for `Problem.from_scores`. The columns that cells and limits name come from ``amounts=``
        and ``groups=``, or from X. A ``blind`` column must not be in X.
    tree : dict, or a depth
        As for `lpdecide.solve`. Its ``columns`` may name the scores, as ``p_CLASS``, and any of X.
    group_column : str or int, optional
        The column of X that holds the groups for ``gap`` limits, in place of ``groups=``.
    cv : int, splitter or "prefit"
        How the scores are kept out of fold. The rule is fitted on the rows that are held out.
        With "prefit", or a ``FrozenEstimator``, the classifier is used as it is, and must not have
        been trained on the rows given to `fit`. A guarantee covers only the model that was tested,
        so with a ``confidence`` level one split is used and its model is kept: half the rows for an
        int, and otherwise the splitter's last split.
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
        confidence: float | str | None = None,
        quantities: Mapping[str, Any] | None = None,
        volume: float | None = None,
        blind: Any = None,
        bounds: Mapping[str, Any] | None = None,
        tree: Mapping[str, Any] | int | None = None,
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
        self.quantities = quantities
        self.volume = volume
        self.blind = blind
        self.bounds = bounds
        self.tree = tree
        self.group_column = group_column
        self.cv = cv
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        amounts: Any = None,
        **fit_params: Any,
    ) -> Self:
        """``groups`` serve a splitter that needs them, and ``gap`` limits that have no column.

        ``fit_params`` go to the classifier's ``fit``. With metadata routing on, the classifier and
        the splitter each get what they request of all the keywords.
        """
        X = collected(X)
        validate_data(self, X, y, skip_check_array=True)
        X, y, weights = indexable(X, checked_labels(y), sample_weight)
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, ensure_non_negative=True, dtype=float)
            if weights.shape != y.shape or not weights.any():
                raise InputError("sample_weight: give one weight a row, and not all of them zero")
        settings = {name: getattr(self, name) for name in ("objective", "limits", "confidence")}
        goal = read_goal(Goal(), (), **settings)
        classes = (
            self.estimator.classes_
            if self._is_prefit() and hasattr(self.estimator, "classes_")
            else np.unique(y)
        )
        self._named = named_columns(goal, classes, self._stakes(), X, groups, amounts)
        if hidden := [name for name in self._named.blind if name in (column_titles(X) or ())]:
            raise InputError(
                f"blind: the classifier would see {listing(hidden)} in X; pass it as groups="
            )
        columns = {"labels": y, "weights": weights, **self._columns(X, groups, amounts)}
        for name in self._named.amounts if amounts is None else ():
            refuse_scaled(X, name)
        self._trained_on: Array | None = None
        if self._is_prefit():
            if fit_params:
                raise InputError(
                    f"fit: the classifier is not fitted again, so leave out {listing(fit_params)}"
                )
            check_is_fitted(self.estimator)
            self.estimator_ = self.estimator
            self.classes_ = np.asarray(self.estimator_.classes_)
            scores = scores_of(self.estimator_, X, self.classes_)
        else:
            routed = self._routed(fit_params, sample_weight=weights, groups=groups, amounts=amounts)
            rows, scores = self._fit_classifier(X, y, *routed, goal)
            if self._folds_need_groups():
                columns["cluster"] = routed[1]["groups"]
            columns = {name: _on_rows(column, rows, len(y)) for name, column in columns.items()}
        self.solution_ = solve(
            self._problem(scores, columns),
            self.objective,
            self.limits,
            prior_range=self.prior_range,
            deterministic=self.deterministic,
            confidence=self.confidence,
            tree=self.tree,
        )
        self.rule_ = self.solution_.rule
        return self

    def predict(self, X: Any, groups: Any = None, amounts: Any = None, ids: Any = None) -> Array:
        """An action for each row: a label of the type that `fit` was given, or another action.

        With ``ids``, a row's draw depends on its id alone. Otherwise, with a ``random_state`` it
        depends on the row's features and its rank among equal rows, and without one it is fresh.
        """
        X = collected(X)
        shares = self.probabilities(X, groups, amounts).T
        seed = None if self.random_state is None else self._seed()
        if ids is not None or seed is None:
            chosen = Draws.of(shares.shape[1], ids, seed).choose(shares)
        else:
            chosen, mixed = shares.argmax(axis=0), np.flatnonzero(shares.max(axis=0) < 1)
            draws = Draws.of(len(mixed), row_ids(X, mixed), seed).at(np.arange(len(mixed)))
            chosen[mixed] = drawn(shares[:, mixed], draws)
        actions = self.rule_.named(chosen)
        only_labels = set(self.rule_.actions) <= set(self.rule_.classes)
        return actions.astype(self.classes_.dtype) if only_labels else actions

    def probabilities(self, X: Any, groups: Any = None, amounts: Any = None) -> Array:
        """The probability of each action: (rows, actions), in the order of ``rule_.actions``."""
        X = collected(X)
        scores = self._scores(X)
        return self.rule_.probabilities(scores, **self._columns(X, groups, amounts, deciding=True))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, amounts: Any = None
    ) -> float:
        """The objective on these rows, with its sign turned if less is better.

        By default that is the expected accuracy. An undefined rate counts as the worst there is.
        """
        X = collected(X)
        scores = self._scores(X)
        columns = {"labels": checked_labels(y), "weights": sample_weight}
        problem = self._problem(scores, columns | self._columns(X, groups, amounts))
        result = evaluate(self.rule_, problem, limits=[])
        sign = result.goal.objective.sign(problem)
        if result.value is not None:
            return sign * result.value
        return np.nan if result.goal.objective.measure is None else min(sign, 0.0)

    def get_metadata_routing(self) -> MetadataRouter:
        """This estimator's own requests, and those of its classifier and its splitter."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if self._is_prefit():
            return router
        to_fit = MethodMapping().add(caller="fit", callee="fit")
        to_split = MethodMapping().add(caller="fit", callee="split")
        router.add(estimator=self.estimator, method_mapping=to_fit)
        return router.add(splitter=self.cv, method_mapping=to_split)

    def _is_prefit(self) -> bool:
        named = isinstance(self.cv, str) and self.cv == "prefit"
        return named or isinstance(self.estimator, FrozenEstimator)

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return self.random_state.randint(2**31)
        return self.random_state or 0

    def _routed(self, fit_params: Params, **columns: Any) -> tuple[Params, Params]:
        """The keywords for the classifier's ``fit``, and those for the splitter's ``split``."""
        given = {name: column for name, column in columns.items() if column is not None}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **given, **fit_params)
            return routed.estimator.fit, routed.splitter.split
        for_fit, for_split = dict(fit_params), {}
        if "sample_weight" in given and (keyword := weight_keyword(self.estimator)):
            for_fit.setdefault(keyword, given["sample_weight"])
        if "groups" in given and self._folds_need_groups():
            for_split["groups"] = given["groups"]
        return for_fit, for_split

    def _fit_classifier(
        self, X: Any, y: Array, params: Params, split_params: Params, goal: Goal
    ) -> tuple[Array, Array]:
        """Set ``estimator_``, and return the rows that were held out with their scores.

        A model that is fitted again on all the rows scores on another scale, which would move what
        the limits count. So under limits, a model that scored held-out rows is kept.
        """
        self.classes_ = np.unique(y)
        keeps_a_fold = bool(goal.limits or goal.guarantee)
        if not keeps_a_fold:
            self.estimator_ = clone(self.estimator).fit(X, y, **params)
        splits = self._splits(X, y, split_params, just_one=bool(goal.guarantee))
        rows, scores, models = held_out_scores(self.estimator, X, y, splits, params)
        if keeps_a_fold:
            # Splits that never hold out some rows, as in time, are not alike: the last knows most.
            kept = most_typical(models, X, y, splits) if len(rows) == len(y) else -1
            self.estimator_, self._trained_on = models[kept], splits[kept][0]
        return rows, scores

    def _splits(self, X: Any, y: Array, params: Params, just_one: bool) -> list[Split]:
        splitter = self.cv
        if isinstance(splitter, int):
            folds = min(2 if just_one else splitter, np.unique(y, return_counts=True)[1].max())
            splitter = StratifiedKFold(max(2, folds), shuffle=True, random_state=self._seed())
        if self._folds_need_groups() and "groups" not in params:
            raise InputError(f"cv: {type(splitter).__name__} needs groups; pass groups= to fit")
        splits = check_cv(splitter, y, classifier=True).split(X, y, **params)
        everyone = np.arange(len(y))
        listed = [(everyone[train], everyone[test]) for train, test in splits]
        return listed[-1:] if just_one else listed

    def _folds_need_groups(self) -> bool:
        splits = hasattr(self.cv, "get_n_splits")
        return splits and bool(get_routing_for_object(self.cv).consumes("split", ["groups"]))

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        if self._trained_on is not None and get_tags(self.estimator_).input_tags.pairwise:
            X = check_array(X, accept_sparse="csr")[:, self._trained_on]
        return scores_of(self.estimator_, X, self.classes_)

    def _columns(self, X: Any, groups: Any, amounts: Any, deciding: bool = False) -> dict[str, Any]:
        named, titles = self._named, column_titles(groups)
        if self.group_column is not None and (groups is None or self._folds_need_groups()):
            groups, titles = column_of(X, self.group_column), None
        found = {}
        if named.uses_default and groups is not None:
            found = {"group": groups} if titles is None else {str(t): groups[t] for t in titles}
        for name in named.groups:
            if not (deciding and name in named.blind):
                holder = X if match_name(name, titles or ()) is None else groups
                found[name] = named_column(holder, name, "groups")
        table = X if amounts is None else amounts
        if column_titles(table) is not None:
            amounts = {name: named_column(table, name, "amounts") for name in named.amounts}
        if asked := self._asked(X):
            is_bare = amounts is not None and column_titles(amounts) is None
            amounts = asked | ({named.amounts[0]: amounts} if is_bare else amounts or {})
        return {"groups": found or None, "amounts": amounts}

    def _asked(self, X: Any) -> dict[str, Any]:
        """The columns of X that a tree may ask about, by name or by position."""
        names = (read_tree(self.tree).columns or ()) if self.tree is not None else ()
        if not names:
            return {}
        titles = column_titles(X) or list(range(self.n_features_in_))
        found = zip(names, match_names(names, titles), strict=True)
        return {name: column_of(X, titles[at]) for name, at in found if at is not None}

    def _stakes(self) -> dict[str, Any]:
        names = ("gain", "loss", "gain_per", "loss_per", "actions", "quantities", "blind")
        return {name: getattr(self, name) for name in names}

    def _problem(self, scores: Array, columns: Mapping[str, Any]) -> Problem:
        given = {name: getattr(self, name) for name in ("prior", "volume", "bounds")}
        raw = is_raw(self.estimator_)
        return Problem.from_scores(
            scores, self.classes_, raw=raw, **columns, **given, **self._stakes()
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _on_rows(column: Any, rows: Array, total: int) -> Any:
    """Some rows of a column, or of each in a dict."""
    if isinstance(column, Mapping):
        return {name: _on_rows(values, rows, total) for name, values in column.items()}
    if column is None or len(rows) == total:
        return column
    if len(column) != total:
        raise InputError(f"groups and amounts need one entry for each of the {total:,} rows")
    return np.asarray(column, None if hasattr(column, "dtype") else object)[rows]
