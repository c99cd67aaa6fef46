"""The Bayes rule for classes modelled as multivariate normal densities."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import softmax

from lpdecide.classifiers.base import Classifier, Floats
from lpdecide.classifiers.settings import check_choice, check_number
from lpdecide.errors import InputError

# A feature is a combination of the others if they leave less than this share of its variance.
_LEAST_OWN_VARIANCE = 1e-13


class GaussianBayes(Classifier):
    """Fit a normal density to each class by maximum likelihood, and apply Bayes' theorem.

    Parameters
    ----------
    covariance : {"separate", "shared", "diagonal"}
        A full matrix per class (quadratic surfaces), one pooled matrix (linear surfaces), or a
        diagonal matrix per class (naive Bayes).
    ridge : float, default 1e-6
        The share of each feature's overall variance that is added to every class's variance of
        it. This makes singular covariances usable, whatever the units of the features.
    prior : dict, optional
        The probability of each class. By default, its share of the training rows.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    densities_ : dict
        Each class's frozen ``scipy.stats.multivariate_normal``. A feature that is constant in
        training has variance 1 in every class, so it has no say.
    prior_ : dict
        Each class's probability.

    Examples
    --------
    >>> model = GaussianBayes("shared").fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
    >>> model.densities_["b"].mean.tolist(), model.prior_
    ([5.0], {'a': 0.5, 'b': 0.5})
    """

    def __init__(
        self,
        covariance: str = "separate",
        *,
        ridge: float = 1e-6,
        prior: Mapping[Any, float] | None = None,
    ) -> None:
        self.covariance = covariance
        self.ridge = ridge
        self.prior = prior

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the densities to the rows ``X`` (rows, features) and classes ``y`` (rows,)."""
        check_choice("covariance", self.covariance, ["separate", "shared", "diagonal"])
        check_number("ridge", self.ridge, 0)
        rows, labels = self._training_set(X, y)
        names = self.classes_.tolist()
        shares = np.bincount(labels) / len(labels)
        members = [rows[labels == label] for label in range(len(names))]

        # Measured from one of its own rows, a constant feature has exactly no variance.
        matrices = [np.atleast_2d(np.cov((group - group[0]).T, ddof=0)) for group in members]
        if self.covariance == "shared":
            matrices = [np.tensordot(shares, matrices, axes=1)] * len(names)
        elif self.covariance == "diagonal":
            matrices = [np.diag(np.diag(matrix)) for matrix in matrices]
        overall = (rows - rows[0]).var(axis=0)
        padding = np.diag(np.where(overall > 0, self.ridge * overall, 1))

        self.prior_ = self._prior(names, shares)
        self.densities_ = {
            name: self._density(name, group[0] + (group - group[0]).mean(axis=0), matrix + padding)
            for name, group, matrix in zip(names, members, matrices, strict=True)
        }
        return self

    def _density(self, name: Any, mean: Floats, matrix: Floats) -> Any:
        singular = InputError(
            f"the covariance of class {name!r} is singular: raise ridge (now {self.ridge:g})"
        )
        try:
            factor = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise singular from None
        if (np.diag(factor) ** 2 < _LEAST_OWN_VARIANCE * np.diag(matrix)).any():
            raise singular
        # Given the matrix itself, scipy takes features of very different scales for singularity.
        return stats.multivariate_normal(mean, stats.Covariance.from_cholesky(factor))

    def _prior(self, names: list[Any], shares: Floats) -> dict[Any, float]:
        if self.prior is None:
            return dict(zip(names, shares.tolist(), strict=True))
        if not isinstance(self.prior, Mapping) or set(self.prior) != set(names):
            raise InputError(
                f"prior must map each of the classes {names} to a probability; got {self.prior!r}"
            )
        for name in names:
            check_number(f"the prior of {name!r}", self.prior[name], 0, 1)
        total = math.fsum(self.prior.values())
        if abs(total - 1) > 1e-6:
            raise InputError(f"prior must sum to 1; it sums to {total:g}")
        return {name: self.prior[name] / total for name in names}

    def _probabilities(self, rows: Floats) -> Floats:
        log_density = np.column_stack([each.logpdf(rows) for each in self.densities_.values()])
        with np.errstate(divide="ignore"):
            log_prior = np.log(list(self.prior_.values()))
        return softmax(log_density + log_prior, axis=1)
