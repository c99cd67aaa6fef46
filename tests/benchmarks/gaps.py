"""The true gap and accuracy under a limit on many groups: python -m tests.benchmarks.gaps [N]."""

import sys

import numpy as np

import lpdecide as lpd
from tests.learning.shifted_groups import GAP, problem_of, rows_of, truth

SETTINGS = {
    "10 alike": (np.zeros(10), 4_000),
    "20 alike": (np.zeros(20), 4_000),
    "10, log odds shifted by up to 0.3": (np.linspace(-0.3, 0.3, 10), 4_000),
    "5, by up to 0.8": (np.linspace(-0.8, 0.8, 5), 4_000),
    "The same": (np.linspace(-0.8, 0.8, 5), 40_000),
}


def measured(shifts, rows, seed):
    """The true gap, the reported one, the accuracy, and whether the interval covers."""
    solution = lpd.solve(problem_of(rows_of(shifts, rows, seed)), limits=GAP)
    recalls, _, accuracy = truth(solution.rule, shifts)
    gap, (low, high) = np.ptp(recalls), solution.gaps[0].interval
    return gap, solution.gaps[0].value, accuracy, low <= gap <= high


def main(samples):
    print("| Groups | Rows | True gap | Reported | Accuracy | Covered |\n|---|--:|--:|--:|--:|--:|")
    for name, (shifts, rows) in SETTINGS.items():
        found = 100 * np.array([measured(shifts, rows, 1_000 + seed) for seed in range(samples)])
        mean, error = found.mean(axis=0), found.std(axis=0) / np.sqrt(samples - 1)
        print(
            f"| {name} | {rows:,} | {mean[0]:.1f}% ± {error[0]:.1f} | {mean[1]:.1f}% "
            f"| {mean[2]:.1f}% ± {error[2]:.1f} | {mean[3]:.0f}% |"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 40)
