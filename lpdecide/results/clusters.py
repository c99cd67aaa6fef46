"""Sampling error where the rows come in clusters, by Liang and Zeger's sandwich estimate.

The clusters are independent, so the variance of a sum over the rows is the sum of each cluster's
squared part in it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lpdecide.core.block import Block
from lpdecide.util.arrays import Array


@dataclass(frozen=True, eq=False)
class ClusterTallies:
    """A flat tally for each cluster of each run of rows. A cluster may span several runs.

    ``runs`` holds pairs: the clusters' ids, and a sparse matrix (clusters, strata * D * actions).
    """

    runs: tuple[tuple[Array, Any], ...]
    shape: tuple[int, int, int]

    @staticmethod
    def of(clusters: Array, truth: Block, shares: Array, strata: int) -> ClusterTallies:
        from scipy import sparse

        shape = strata, truth.x.shape[1], len(shares)
        ids, cluster = np.unique(clusters, return_inverse=True)
        action, row = np.nonzero(shares)
        terms = truth.x[row] * (truth.weight[row] * shares[action, row])[:, None]
        pair, feature = np.nonzero(terms)
        place = np.ravel_multi_index((truth.strata[row[pair]], feature, action[pair]), shape)
        entries = terms[pair, feature], (cluster[row[pair]], place)
        tallies = sparse.csr_array(entries, shape=(len(ids), np.prod(shape)))
        return ClusterTallies(((ids, tallies),), shape)

    @staticmethod
    def listed(tallies: Array) -> ClusterTallies:
        """From (clusters, strata, D, actions)."""
        from scipy import sparse

        flat = sparse.csr_array(tallies.reshape(len(tallies), -1))
        return ClusterTallies(((np.arange(len(tallies)), flat),), tallies.shape[1:])

    def __add__(self, other: ClusterTallies) -> ClusterTallies:
        return ClusterTallies(self.runs + other.runs, self.shape)

    @cached_property
    def _merged(self) -> Any:
        from scipy import sparse

        ids, tallies = zip(*self.runs, strict=True)
        cluster = np.unique(np.concatenate(ids), return_inverse=True)[1]
        membership = sparse.csr_array((np.ones(len(cluster)), (cluster, np.arange(len(cluster)))))
        return membership @ sparse.vstack(tallies, format="csr")

    def sums(self, table: Array, part: Array | int, count: int) -> Any:
        """Each cluster's part in ``count`` sums, as a sparse matrix (clusters, count).

        ``table`` and ``part`` broadcast to a tally. ``part`` says which sum each entry belongs to.
        """
        from scipy import sparse

        values, parts = (np.broadcast_to(array, self.shape).ravel() for array in (table, part))
        used = np.flatnonzero(values)
        entries = values[used], (used, parts[used])
        return self._merged @ sparse.csr_array(entries, shape=(len(values), count))


def sandwich(sums: Any) -> tuple[Array, Array]:
    """The variance of some sums, and the most that one cluster moves each down and up (2, sums).

    ``sums`` has each cluster's part in them, centred: (clusters, sums).
    """
    from scipy import sparse

    sums = sparse.csr_array(sums)
    clusters = sums.shape[0]
    variance = sums.power(2).sum(axis=0) * clusters / max(clusters - 1, 1)
    return variance, np.array([side.max(axis=0).toarray().ravel() for side in (-sums, sums)])
