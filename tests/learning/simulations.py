"""How often guarantees fail on a known source. Tests draw a few samples, and benchmarks many."""

import numpy as np

import lpdecide as lpd
from tests.data import labelled, sample_problem, source_problem

TWO_MISSES = ["miss(1) <= 10%", "miss(0) <= 15%"]


def failures(samples, rows, classes, limits, confidence, **stakes):
    """How many fitted rules break a limit on the source, and their mean slack."""
    source = lpd.Problem.from_scores(labelled(100_000, classes, 10**6)[0], **stakes)
    slacks = []
    for seed in range(samples):
        scores, labels = labelled(rows, classes, seed)
        problem = lpd.Problem.from_scores(scores, labels=labels, **stakes)
        rule = lpd.solve(problem, limits=limits, confidence=confidence).rule
        slacks.append(min(limit.slack for limit in lpd.evaluate(rule, source).limits))
    return np.sum(np.array(slacks) < 0), np.mean(slacks)


def gap_failures(samples, confidence):
    """How many fitted rules break a limit on a gap on the source, and their mean accuracy."""
    limit, broken, values = "gap(recall(1), by=region) <= 10%", 0, []
    source = source_problem(2, 20_000)
    for seed in range(samples):
        rule = lpd.solve(sample_problem(1_500, 2, seed), limits=limit, confidence=confidence).rule
        result = lpd.evaluate(rule, source)
        broken += not result.limits[0].met
        values.append(result.value)
    return broken, np.mean(values)
