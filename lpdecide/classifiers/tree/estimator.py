"""The decision tree as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from lpdecide.classifiers.base import Classifier, Floats, sort_by_content
from lpdecide.classifiers.settings import check_choice, check_number, check_whole
from lpdecide.classifiers.tree.nodes import Node
from lpdecide.classifiers.tree.printing import indented, node_texts
from lpdecide.classifiers.tree.prune import prune
from lpdecide.classifiers.tree.splitters import RULES
from lpdecide.errors import InputError


class DecisionTree(Classifier):
    """A binary tree, grown by entropy purity. Printing a fitted tree shows its questions.

    At each node a rule gives every row a score, and the score is cut where the least entropy is
    left. The Fisher and Bayes rules first divide the classes at the node into two groups. The tree
    does not depend on the order of the rows.

    Parameters
    ----------
    split : {"threshold", "fisher", "quadratic", "linear", "principal", "best"}
        The score: one feature, Fisher's linear discriminant, the Bayes quadratic or Bayes linear
        discriminant, or the first principal component. ``"best"`` chooses among the five at each
        node. A threshold stands in where the chosen rule has no cut to offer.
    max_depth : int, optional
        The most questions on the way to a leaf.
    min_samples_split : int, default 2
        A node with fewer rows is a leaf.
    min_samples_leaf : int, default 1
        No cut leaves fewer rows on a side.
    min_gain : float, default 0
        The least fall in entropy, in bits per row of the node, that is worth a question.
    purity : float, default 1
        A node in which one class has this share of the rows is a leaf.
    pruning : {None, "pessimistic", "cost-complexity"}
        Keep the subtree with the fewest errors, counted as each leaf's upper 75% confidence
        bound, or as the training error rate plus ``leaf_cost`` for each leaf.
    leaf_cost : float, default 0.005
    smoothing : float, default 1
        The weight, in rows, of the parent's probabilities in each node's. Up to 1, it changes a
        leaf's class only to settle a tie. At 0, the probabilities are the leaf's class shares.
    ridge : float, default 1
        The weight, in rows, of the node's feature variances in each covariance estimate.
    parameter_cost : float, default 1.5
        The bits of entropy that ``"best"`` charges a rule for each parameter it fits. The default
        is about one nat, the charge of Akaike's information criterion.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    nodes_ : list of Node
        The root first. Each has ``counts``, ``depth``, ``question`` and ``children``.
    n_leaves_, depth_ : int

    Examples
    --------
    >>> print(DecisionTree().fit([[1], [2], [6], [8]], ["low", "low", "high", "high"]))
    x0 <= 4?
    yes: low (2 of 2)
    no: high (2 of 2)
    """

    def __init__(
        self,
        split: str = "threshold",
        *,
        max_depth: int | None = None,
        min_samples_split: int = 2,
        min_samples_leaf: int = 1,
        min_gain: float = 0.0,
        purity: float = 1.0,
        pruning: str | None = None,
        leaf_cost: float = 0.005,
        smoothing: float = 1.0,
        ridge: float = 1.0,
        parameter_cost: float = 1.5,
    ) -> None:
        self.split = split
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_gain = min_gain
        self.purity = purity
        self.pruning = pruning
        self.leaf_cost = leaf_cost
        self.smoothing = smoothing
        self.ridge = ridge
        self.parameter_cost = parameter_cost

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow and prune the tree on the rows ``X`` (rows, features) and classes ``y`` (rows,)."""
        # Growing needs numba, which is slow to import.
        from lpdecide.classifiers.tree.grow import Grower, Growth

        self._check_settings()
        rows, labels = self._training_set(X, y)
        if self.split != "threshold":
            # Means and covariances are rounded differently in each order of summation.
            rows, labels = sort_by_content(rows, labels)
        growth = Growth(**{each.name: getattr(self, each.name) for each in fields(Growth)})
        nodes = Grower(rows, labels, growth).grow()
        self.nodes_ = prune(nodes, self.pruning, self.leaf_cost) if self.pruning else nodes
        self.n_leaves_ = (len(self.nodes_) + 1) // 2
        self.depth_ = self.nodes_[-1].depth
        self._shares = _smoothed_shares(self.nodes_, self.smoothing)
        return self

    def _check_settings(self) -> None:
        check_choice("split", self.split, ["threshold", *RULES, "best"])
        check_choice("pruning", self.pruning, [None, "pessimistic", "cost-complexity"])
        if self.max_depth is not None:
            check_whole("max_depth", self.max_depth, 0)
        check_whole("min_samples_split", self.min_samples_split, 2)
        check_whole("min_samples_leaf", self.min_samples_leaf, 1)
        check_number("purity", self.purity, 0, 1)
        check_number("ridge", self.ridge, 1e-6)
        for name in ("min_gain", "leaf_cost", "smoothing", "parameter_cost"):
            check_number(name, getattr(self, name), 0)

    def _probabilities(self, rows: Floats) -> Floats:
        leaves = np.empty(len(rows), dtype=np.intp)
        stack = [(0, np.arange(len(rows)))]
        while stack:
            place, members = stack.pop()
            node = self.nodes_[place]
            if node.question is None:
                leaves[members] = place
            elif members.size:
                stack += zip(node.children, node.question.divide(rows, members), strict=True)
        return self._shares[leaves]

    def to_text(
        self,
        feature_names: Sequence[str] | None = None,
        *,
        digits: int = 6,
        max_terms: int | None = 4,
    ) -> str:
        """Write the tree with a line per node.

        Parameters
        ----------
        feature_names : sequence of str, optional
            By default the columns of the training frame, or ``x0``, ``x1``, ...
        digits : int, default 6
            Significant digits.
        max_terms : int or None, default 4
            Show only this many of a score's terms, the most influential first. None shows all.

        Returns
        -------
        str
        """
        texts = self.node_texts(feature_names, digits=digits, max_terms=max_terms)
        return indented(self.nodes_, texts)

    def node_texts(
        self, feature_names: Sequence[str] | None, *, digits: int, max_terms: int | None
    ) -> list[str]:
        """The words of `to_text` for each of ``nodes_``."""
        check_is_fitted(self)
        check_whole("digits", digits, 1)
        if max_terms is not None:
            check_whole("max_terms", max_terms, 1)
        if feature_names is None:
            numbered = [f"x{feature}" for feature in range(self.n_features_in_)]
            feature_names = getattr(self, "feature_names_in_", numbered)
        if len(feature_names) != self.n_features_in_:
            raise InputError(
                f"feature_names must hold {self.n_features_in_} names; got {len(feature_names)}"
            )
        winners = self._shares.argmax(axis=1)
        classes = [str(name) for name in self.classes_]
        return node_texts(self.nodes_, winners, classes, list(feature_names), digits, max_terms)

    def __str__(self) -> str:
        return self.to_text() if hasattr(self, "nodes_") else repr(self)


def _smoothed_shares(nodes: list[Node], smoothing: float) -> Floats:
    """Return each node's class probabilities, (nodes, classes)."""
    counts = np.array([node.counts for node in nodes], dtype=float)
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts / sizes
    parents = np.zeros(len(nodes), dtype=np.intp)
    for place, node in enumerate(nodes):
        for child in node.children:
            parents[child] = place
    # The nodes are listed level by level, so each level is a slice that needs only the last.
    starts = np.flatnonzero(np.diff([node.depth for node in nodes])) + 1
    for level in np.split(np.arange(len(nodes)), starts)[1:]:
        borrowed = smoothing * shares[parents[level]]
        shares[level] = (counts[level] + borrowed) / (sizes[level] + smoothing)
    return shares
