"""Public labelled rows whose labels a policy hides, against the same rows with every label.

Run: python -m tests.benchmarks.hidden_labels [SAMPLES]
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import lpdecide as lpd
from tests.benchmarks.grid import mean_and_error
from tests.benchmarks.measure import heading, row
from tests.conftest import SHARED

ROWS = 4_000


class Job(NamedTuple):
    """Rows whose ``score`` is in the top third get a label with the chance ``explored``."""

    data: str
    score: str
    limit: str
    explored: float
    has_propensity: bool
    stakes: dict


_CREDIT = {"loss": {"good": {"good": 0, "bad": 1}, "bad": {"good": 4, "bad": 0}}}
_REJECT = {"actions": ["*", "reject"]}
JOBS = [
    Job("credit_default", "p_bad", "share(bad) <= 20%", 0.1, True, _CREDIT),
    Job("credit_default", "p_bad", "miss(bad) <= 25%", 0.1, True, _CREDIT),
    Job("credit_default", "p_bad", "miss(bad) <= 25%", 0.1, False, _CREDIT),
    Job("credit_default", "p_bad", "share(bad) <= 20%", 0.0, False, _CREDIT),
    Job("adult", "p_high", "precision(high) >= 85%", 0.25, True, {}),
    Job("steel", "p_Other_Faults", "accepted_error <= 10%", 0.25, True, _REJECT),
]


def measured(job, samples):
    rows = pd.read_csv(SHARED / "data" / f"{job.data}_scores.csv")
    population = lpd.Problem.from_scores(rows, labels="label", **job.stakes)
    rows["chance"] = np.where(rows[job.score] > rows[job.score].quantile(2 / 3), job.explored, 1)
    found, propensity = [], "chance" if job.has_propensity else None
    for seed in range(samples):
        random = np.random.default_rng(seed)
        some = rows.sample(ROWS, replace=True, random_state=random)
        some["label"] = some.label.where(random.random(ROWS) < some.chance)
        problem = lpd.Problem.from_scores(some, labels="label", propensity=propensity, **job.stakes)
        solution = lpd.solve(problem, limits=job.limit)
        truth, estimate = lpd.evaluate(solution.rule, population), solution.held_out
        pairs = [(truth.value, estimate.interval)]
        pairs.append((truth.limits[0].value, estimate.limits[0].interval))
        covered = [low <= true <= high for true, (low, high) in pairs]
        found.append([estimate.value - truth.value, 100 * truth.limits[0].value, *covered])
    bias, limit, *covered = np.transpose(found)
    return [
        f"{job.data}, {job.limit}",
        f"{job.explored:.0%}, {'known' if job.has_propensity else 'not given'}",
        "{:+.4f} ± {:.4f}".format(*mean_and_error(bias)),
        "{:.2f}% ± {:.2f}".format(*mean_and_error(limit)),
        ", ".join(f"{share.mean():.0%}" for share in covered),
    ]


def main(samples=60):
    heading("Job", "Chance of a label", "Reported less true", "The limit", "Covered: value, limit")
    for cells in Parallel(-1, return_as="generator")(
        delayed(measured)(j, int(samples)) for j in JOBS
    ):
        row(*cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
