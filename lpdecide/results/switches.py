"""Who gets another action under a rule than under its baseline."""

from __future__ import annotations

from functools import partial

import numpy as np

from lpdecide.model.features import Features
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.rules.decider import Decider, Shares
from lpdecide.util.arrays import Array


def switch_table(problem: Problem, baseline: Decider, rule: Decider) -> Array:
    """The share of the rows, by the baseline's action and the rule's. Each draws for itself."""
    source, before = baseline.shares_on(problem)
    source, after = rule.shares_on(problem.with_source(source))
    count = partial(_counted, problem.features, problem.per_unit(""), before, after)
    table = source.total(count, problem.features)[0]
    return table / table.sum()


def _counted(
    features: Features, unit: Array, before: Shares, after: Shares, sample: Sample
) -> tuple[Array]:
    truth = features.truth(sample)
    weights = truth.weight * (truth.x[:, : features.classes] @ unit)
    return (np.dot(before(sample) * weights, after(sample).T),)
