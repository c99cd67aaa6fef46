"""The k-nearest-neighbour rule, with ties settled by the data alone."""

from __future__ import annotations

from collections import Counter
from hashlib import blake2b
from typing import Self
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike

from lpdecide.classifiers.base import Classifier, Floats, Ints, sort_by_content
from lpdecide.classifiers.search import TIE_TOLERANCE, Metric, MetricSearch, ScanSearch, TreeSearch
from lpdecide.classifiers.settings import check_choice, check_whole
from lpdecide.errors import InputError

# Each metric is a Minkowski distance of this order, the last two after a change of coordinates.
_POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf, "cosine": 2, "mahalanobis": 2}
_SEARCHES: dict[str, type[TreeSearch | ScanSearch]] = {"kd-tree": TreeSearch, "scan": ScanSearch}

# With more features than this, a KD-tree visits too many of its leaves to beat a scan.
_MOST_TREE_FEATURES = 8
# Queries go in batches that fit in memory even if each ties with every stored point.
_BATCH_PAIRS = 2**23
_LEAST_BATCH_ROWS = 32
# Added to the winner of a tied vote, so that the largest probability is the predicted class.
_CASTING_VOTE = 1e-8


class NearestNeighbor(Classifier):
    """Assign the class that is most common among the k nearest training rows.

    Rows tied for the k-th place share the remaining votes equally. A tied vote goes to the class
    whose voters are nearer on average, and failing that to a draw that is fixed by the query and
    the classes' rows. So neither the order of the rows nor the names of the classes matter.

    Parameters
    ----------
    k : int, default 5
        The number of neighbours that vote.
    metric : {"euclidean", "manhattan", "chebyshev", "cosine", "mahalanobis"} or function
        The distance. ``"mahalanobis"`` uses the covariance of all training rows. A function takes
        two rows, and gives a number from 0 up. It is called for every pair, so it is slow.
    search : {"auto", "kd-tree", "scan"}
        How neighbours are found; the answers are the same. ``"auto"`` takes the KD-tree up to
        8 features, and otherwise scans in chunks, by matrix products where the metric allows.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    search_ : str
        The search in use.

    Examples
    --------
    >>> model = NearestNeighbor(k=3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict_proba([[0.5]]).round(2).tolist()
    [[0.67, 0.33]]
    """

    def __init__(
        self, k: int = 5, *, metric: str | Metric = "euclidean", search: str = "auto"
    ) -> None:
        self.k = k
        self.metric = metric
        self.search = search

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the rows ``X`` (rows, features) with their classes ``y`` (rows,)."""
        check_whole("k", self.k, 1)
        if not callable(self.metric):
            check_choice("metric", self.metric, _POWERS)
        check_choice(
            "search", self.search, ["auto", *(["scan"] if callable(self.metric) else _SEARCHES)]
        )
        rows, labels = self._training_set(X, y)
        if self.k > len(rows):
            raise InputError(
                f"k={self.k} is more than the training rows (n_samples={len(rows)}): lower k"
            )
        rows, labels = sort_by_content(rows, labels)
        self._signatures = _class_signatures(rows, labels)
        if self.metric == "mahalanobis":
            self._origin = rows[0].copy()
            self._whitener = _whitener(rows - self._origin)

        # Repeated rows are stored once with a count, or a query would tie with every copy.
        changes = (rows[1:] != rows[:-1]).any(axis=1) | (labels[1:] != labels[:-1])
        firsts = np.flatnonzero(np.append(True, changes))
        self._copies = np.diff(firsts, append=len(rows))
        self._labels = labels[firsts]
        self._index: TreeSearch | ScanSearch | MetricSearch
        if callable(self.metric):
            self.search_, self._index = "scan", MetricSearch(rows[firsts], self.metric)
            return self
        suited = "kd-tree" if rows.shape[1] <= _MOST_TREE_FEATURES else "scan"
        self.search_ = suited if self.search == "auto" else self.search
        self._index = _SEARCHES[self.search_](self._embed(rows[firsts]), _POWERS[self.metric])
        return self

    def _embed(self, rows: Floats) -> Floats:
        """Move rows to the coordinates in which the metric is a Minkowski distance."""
        if self.metric == "mahalanobis":
            return (rows - self._origin) @ self._whitener
        if self.metric == "cosine":
            # Dividing by the largest entry first makes proportional rows exactly equal.
            largest = np.abs(rows).max(axis=1, keepdims=True)
            rows = rows / np.where(largest > 0, largest, 1)
            length = np.linalg.norm(rows, axis=1, keepdims=True)
            # A zero row has no direction. An axis of its own sets it at right angles to the rest.
            return np.hstack([rows / np.maximum(length, 1), largest == 0])
        return rows

    def _probabilities(self, rows: Floats) -> Floats:
        step = max(_LEAST_BATCH_ROWS, _BATCH_PAIRS // len(self._labels))
        batches = (rows[start : start + step] for start in range(0, len(rows), step))
        votes = np.vstack([self._settle_ties(batch, *self._count(batch)) for batch in batches])
        return votes / votes.sum(axis=1, keepdims=True)

    def _count(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return each class's votes, and its voters' total distance, both (rows, classes)."""
        pairs = self._index.near(self._embed(rows), min(self.k, len(self._labels)))
        order = np.lexsort((pairs.distance, pairs.query))
        query, point, distance = pairs.query[order], pairs.point[order], pairs.distance[order]
        copies = self._copies[point]

        running = np.cumsum(copies)
        before = (running - copies)[np.searchsorted(query, np.arange(len(rows)))]
        radius = distance[np.searchsorted(running, before + self.k)][query]
        on_edge = np.abs(distance - radius) <= TIE_TOLERANCE * radius
        inner = copies * ((distance < radius) & ~on_edge)
        edge = copies * on_edge
        edge_share = (self.k - np.bincount(query, inner)) / np.bincount(query, edge)
        weight = inner + edge * edge_share[query]

        shape = len(rows), len(self.classes_)
        cell = query * shape[1] + self._labels[point]
        votes, reach = (
            np.bincount(cell, amount, shape[0] * shape[1]).reshape(shape).astype(float, copy=False)
            for amount in (weight, weight * distance)
        )
        return votes, reach

    def _settle_ties(self, rows: Floats, votes: Floats, reach: Floats) -> Floats:
        """Add a casting vote wherever several classes tie for the most votes."""
        leading = votes >= votes.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
        tied = np.flatnonzero(leading.sum(axis=1) > 1)
        reach = np.where(leading[tied], reach[tied], np.inf)
        nearest = reach <= reach.min(axis=1, keepdims=True) * (1 + TIE_TOLERANCE)
        winner = nearest.argmax(axis=1)
        for place in np.flatnonzero(nearest.sum(axis=1) > 1):
            query = (rows[tied[place]] + 0.0).tobytes()
            lots = {
                blake2b(self._signatures[label] + query).digest(): label
                for label in np.flatnonzero(nearest[place])
            }
            winner[place] = lots[min(lots)]
        votes[tied, winner] *= 1 + _CASTING_VOTE
        return votes


def _class_signatures(rows: Floats, labels: Ints) -> list[bytes]:
    """Identify each class by its rows rather than by its name."""
    seen: Counter[int] = Counter()
    signatures = []
    for label in range(labels.max() + 1):
        digest = crc32(rows[labels == label].data)
        # Classes with the very same rows must still draw different lots.
        signatures.append(f"{digest} {seen[digest]} ".encode())
        seen[digest] += 1
    return signatures


def _whitener(rows: Floats) -> Floats:
    """Return the map to unit covariance, which ignores directions in which no row varies."""
    spread = rows.std(axis=0)
    inverse_spread = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    scaled = (rows - rows.mean(axis=0)) * inverse_spread
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(rows))
    variances[variances < 1e-10] = np.inf
    return inverse_spread[:, None] * axes / np.sqrt(variances)
