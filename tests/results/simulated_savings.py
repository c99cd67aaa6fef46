"""A review desk with a baseline, and samples of it whose true saving is known."""

import numpy as np

import lpdecide as lpd
from tests.data import sample_problem, source_problem

LOSS = np.array([[0, 1, 0.2], [4, 0, 0.2]])
ACTIONS = ["approve", "decline", "review"]
STAKES = {"loss": LOSS, "actions": ACTIONS}
CUTS = {"score": "p_1", "cuts": [0.3, 0.5], "actions": ["approve", "review", "decline"]}
CAP = "share(review) <= 15%"
# The objective, the confidence, and the most relative width. A worst case cannot be paired.
SETTINGS = [("bayes", "average", 0.8), ("bayes", 0.9, 0.8), ("maximin", "average", 1.01)]


def simulated(objective, confidence, samples):
    """For each sample, whether the saving's interval covers the truth, and its relative width.

    That is its width over the sum of the widths of the two rules' own intervals.
    """
    source, covered, widths = source_problem(2, 40_000, **STAKES), [], []
    before = lpd.evaluate(CUTS, source, objective).value
    for seed in range(samples):
        problem = sample_problem(800, 2, seed, **STAKES)
        solution = lpd.solve(problem, objective, CAP, baseline=CUTS, confidence=confidence)
        low, high = solution.saving.interval
        covered.append(low <= before - lpd.evaluate(solution.rule, source).value <= high)
        unpaired = np.ptp([solution.held_out.interval, solution.baseline.interval], axis=1).sum()
        widths.append((high - low) / unpaired)
    return covered, widths
