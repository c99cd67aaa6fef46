"""What 300 labels cost or gain, as a share of the best rule's gain over a constant action.

Run: python -m tests.benchmarks.few_labels [SAMPLES]
"""

import sys

import numpy as np
from scipy.special import expit, logit, ndtri
from sklearn.linear_model import LogisticRegression

import lpdecide as lpd
from tests.benchmarks.measure import heading, row

ROWS, MISS, SEED = 300, 5, 23
NORMAL = ndtri((np.arange(10_000) + 0.5) / 10_000)
# The mean of the true log odds, and the score that they are given.
SCORES = {
    "Calibrated": (-1, expit),
    "Calibrated, for a class of 6%": (-3.5, expit),
    "Rounded to tenths": (-1, lambda z: expit(z).round(1).clip(0.01, 0.99)),
    "0.4 too high in log odds": (-1, lambda z: expit(z + 0.4)),
    "1.3 times too sure": (-1, lambda z: expit(1.3 * z)),
    "Twice too sure": (-1, lambda z: expit(2 * z)),
    "For even classes, where one is 6%": (-3.5, lambda z: expit(z + 2.7)),
}


def shares_lost(mean, score_of, random):
    z, new = 1.5 * random.normal(size=ROWS) + mean, 1.5 * NORMAL + mean
    scores, new_scores, labels = score_of(z), score_of(new), (random.random(ROWS) < expit(z)) * 1
    problem = lpd.Problem.from_scores(scores, labels=labels, loss=[[0, 1], [MISS, 0]])
    plain = LogisticRegression().fit(logit(scores)[:, None], labels)
    flagged = [
        lpd.solve(problem).rule.probabilities(new_scores)[:, 1],
        new_scores > 1 / (1 + MISS),
        plain.predict_proba(logit(new_scores)[:, None])[:, 1] > 1 / (1 + MISS),
    ]
    worth = (1 + MISS) * expit(new) - 1
    best = worth.clip(0).sum()
    return np.abs(best - np.array(flagged) @ worth) / (best - max(worth.sum(), 0))


def main(samples=200):
    heading("The scores are", "lpdecide", "The scores as they are", "Logistic regression")
    for name, source in SCORES.items():
        random = np.random.default_rng(SEED)
        lost = 100 * np.array([shares_lost(*source, random) for _ in range(int(samples))])
        errors = lost.std(axis=0) / np.sqrt(len(lost))
        row(name, *map("{:.1f}% ± {:.1f}".format, lost.mean(axis=0), errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
