"""What a guarantee needs of rows that come in clusters: each cluster is one observation."""

from __future__ import annotations

import numpy as np

from lpdecide.learning.sampling import counts_of, numbered_clusters
from lpdecide.model.sample import Sample

CLUSTER_NOTE = (
    "The tests take each cluster as one observation, and assume that no new cluster has more rows "
    "than the largest one here."
)


def largest_cluster(sample: Sample) -> float:
    """In rows. It is 1 if the rows are independent."""
    if sample.clusters is None:
        return 1.0
    return float(np.bincount(numbered_clusters(sample), counts_of(sample)).max())
