"""Estimate a classifier's errors on new rows: by hold-out, k-fold or leave-one-out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv
from sklearn.base import clone
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.multiclass import check_classification_targets

from lpdecide.classifiers.base import Floats, Ints, hold_out, shuffle_within_classes
from lpdecide.classifiers.settings import check_choice, check_number, check_whole
from lpdecide.errors import InputError


@dataclass(frozen=True)
class Proportion:
    """``count`` of ``total`` rows, with a Clopper-Pearson interval from ``low`` to ``high``.

    Examples
    --------
    >>> print(Proportion.counted(3, 50, confidence=0.95))
    6.0% (1.3% to 16.5%)
    """

    count: int
    total: int
    low: float
    high: float

    @classmethod
    def counted(cls, count: int, total: int, confidence: float) -> Proportion:
        """Attach the two-sided interval to a count."""
        tail = (1 - confidence) / 2
        low = betaincinv(count, total - count + 1, tail) if count > 0 else 0
        high = betaincinv(count + 1, total - count, 1 - tail) if count < total else 1
        return cls(int(count), int(total), float(low), float(high))

    @property
    def value(self) -> float | None:
        """The proportion, or None when there was no row to count."""
        return self.count / self.total if self.total else None

    def __str__(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True, eq=False)
class ErrorEstimate:
    """A classifier's record on rows that it was not trained on. See `estimate_error`.

    Attributes
    ----------
    method : str
        Such as ``"holdout"``, ``"5-fold"`` or ``"leave-one-out"``.
    classes : tuple
        The sorted labels. Every class axis follows this order.
    confusion : ndarray of shape (classes, classes)
        Counts of the tested rows, by true class and then by assigned class.
    confidence : float
        The level of each interval, taken singly.
    rows : ndarray of shape (tested,)
        The positions of the tested rows, ascending: all rows, except under hold-out.
    scores : ndarray of shape (tested, classes) or None
        Each tested row's probabilities, from the model that did not see it. A class which that
        model never saw has 0. None if the estimator has no ``predict_proba``.
    """

    method: str
    classes: tuple[Any, ...]
    confusion: Ints
    confidence: float
    rows: Ints = field(repr=False)
    scores: Floats | None = field(repr=False)

    def __post_init__(self) -> None:
        for array in (self.confusion, self.rows, self.scores):
            if array is not None:
                array.setflags(write=False)

    @property
    def error(self) -> Proportion:
        """The share of the tested rows that were assigned a wrong class."""
        tested = len(self.rows)
        return Proportion.counted(tested - self.confusion.trace(), tested, self.confidence)

    @property
    def miss(self) -> dict[Any, Proportion]:
        """Each class's misidentification error: P(assigned another class | true c)."""
        totals = self.confusion.sum(axis=1)
        return self._by_class(totals - self.confusion.diagonal(), totals)

    @property
    def false_alarm(self) -> dict[Any, Proportion]:
        """Each class's false-identification error: P(assigned c | true class is not c)."""
        others = len(self.rows) - self.confusion.sum(axis=1)
        return self._by_class(self.confusion.sum(axis=0) - self.confusion.diagonal(), others)

    def _by_class(self, counts: Ints, totals: Ints) -> dict[Any, Proportion]:
        return {
            name: Proportion.counted(count, total, self.confidence)
            for name, count, total in zip(self.classes, counts, totals, strict=True)
        }

    def __str__(self) -> str:
        false_alarm = self.false_alarm
        table = [["class", "rows", "miss", "false alarm"]] + [
            [str(name), f"{miss.total:,}", str(miss), str(false_alarm[name])]
            for name, miss in self.miss.items()
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        heading = (
            f"Error {self.error} on {len(self.rows):,} rows, by {self.method}, "
            f"with {100 * self.confidence:g}% intervals"
        )
        lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
        return "\n".join([heading, *lines])


def estimate_error(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    method: str = "holdout",
    *,
    test_share: float = 0.5,
    folds: int = 5,
    confidence: float = 0.95,
    seed: int | None = 0,
    jobs: int = 1,
) -> ErrorEstimate:
    """Train copies of a classifier on some rows, and count their errors on the others.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline
        It is cloned, not changed.
    X : array or data frame of shape (rows, features)
    y : array-like of shape (rows,)
    method : {"holdout", "kfold", "leave-one-out"}
        The first two divide each class at random, in proportion.
    test_share : float, default 0.5
        The share of the rows that ``"holdout"`` tests on.
    folds : int, default 5
        The number of parts for ``"kfold"``. A class may have fewer rows than this.
    confidence : float, default 0.95
        The level of the intervals. They treat the tested rows as independent trials, which is
        approximate when models share training rows.
    seed : int or None, default 0
        Seeds the division of the rows.
    jobs : int, default 1
        The number of models trained at once; -1 for one per processor.

    Returns
    -------
    ErrorEstimate

    Examples
    --------
    >>> from lpdecide.classifiers import NearestNeighbor
    >>> X, y = [[0], [1], [3], [7], [8]], ["a", "a", "b", "b", "b"]
    >>> estimate = estimate_error(NearestNeighbor(k=1), X, y, "leave-one-out")
    >>> estimate.confusion.tolist(), estimate.error.value
    ([[2, 0], [1, 2]], 0.2)
    """
    check_choice("method", method, ["holdout", "kfold", "leave-one-out"])
    check_number("confidence", confidence, 0, 1, strict=True)
    if jobs != -1:
        check_whole("jobs", jobs, 1)
    classes, labels = _read_labels(y, X.shape[0] if hasattr(X, "shape") else len(X))
    parts = _test_parts(labels, method, test_share, folds, check_random_state(seed))
    outcomes = Parallel(n_jobs=jobs)(
        delayed(_train_and_test)(estimator, X, classes, labels, part) for part in parts
    )
    assigned, scores = zip(*outcomes, strict=True)
    tested = np.concatenate(parts)
    confusion = np.zeros((len(classes), len(classes)), dtype=np.intp)
    np.add.at(confusion, (labels[tested], np.concatenate(assigned)), 1)
    order = np.argsort(tested)
    return ErrorEstimate(
        method=f"{folds}-fold" if method == "kfold" else method,
        classes=tuple(classes.tolist()),
        confusion=confusion,
        confidence=confidence,
        rows=tested[order],
        scores=None if any(each is None for each in scores) else np.vstack(scores)[order],
    )


def _read_labels(y: ArrayLike, rows: int) -> tuple[NDArray[Any], Ints]:
    """Return the sorted classes, and each row's class number."""
    names = np.asarray(y)
    if names.shape != (rows,):
        raise InputError(
            f"y must hold a label for each of the {rows} rows; got shape {names.shape}"
        )
    unsortable = InputError("y has missing labels or labels of mixed types")
    if names.dtype.kind == "f" and np.isnan(names).any():
        raise unsortable
    try:
        classes, labels = np.unique(names, return_inverse=True)
    except TypeError:
        raise unsortable from None
    if len(classes) < 2:
        raise InputError(f"y must hold at least two classes; got {classes.tolist()}")
    check_classification_targets(names)
    return classes, labels


def _test_parts(
    labels: Ints, method: str, test_share: float, folds: int, random: np.random.RandomState
) -> list[Ints]:
    """Return the rows that each model is tested on. It is trained on all the others."""
    if method == "leave-one-out":
        return list(np.arange(len(labels))[:, None])
    if method == "holdout":
        check_number("test_share", test_share, 0, 1, strict=True)
        held = np.flatnonzero(hold_out(labels, test_share, random))
        if not held.size:
            raise InputError(
                f"test_share={test_share:g} leaves none of the {len(labels)} rows to test on: "
                "raise it, or use leave-one-out"
            )
        return [held]
    check_whole("folds", folds, 2)
    if folds > len(labels):
        raise InputError(f"folds={folds} is more than the {len(labels)} rows: lower folds")
    # Dealing the rows like cards spreads every class evenly, however small it is.
    deck = shuffle_within_classes(labels, random)
    return [deck[fold::folds] for fold in range(folds)]


def _train_and_test(
    estimator: Any, X: Any, classes: NDArray[Any], labels: Ints, test: Ints
) -> tuple[Ints, Floats | None]:
    """Return the class numbers assigned to the test rows, and their probabilities."""
    train = np.delete(np.arange(len(labels)), test)
    seen = np.unique(labels[train])
    scores = np.zeros((len(test), len(classes)))
    if len(seen) == 1:
        # Many estimators refuse a single class, and there is only one answer to give.
        scores[:, seen] = 1
        return np.repeat(seen, len(test)), scores

    model = clone(estimator).fit(_safe_indexing(X, train), classes[labels[train]])
    rows = _safe_indexing(X, test)
    assigned = _class_numbers(model.predict(rows), classes)
    if not hasattr(model, "predict_proba"):
        return assigned, None
    scores[:, _class_numbers(model.classes_, classes)] = model.predict_proba(rows)
    return assigned, scores


def _class_numbers(names: ArrayLike, classes: NDArray[Any]) -> Ints:
    numbers = {name: number for number, name in enumerate(classes.tolist())}
    try:
        return np.array([numbers[name] for name in np.asarray(names).tolist()])
    except KeyError as unknown:
        raise InputError(f"the estimator predicted {unknown}, which is not a class of y") from None
