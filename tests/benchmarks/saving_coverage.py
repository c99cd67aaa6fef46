"""How often the saving's 95% interval covers the truth: python -m tests.benchmarks.saving_coverage

It exits with status 1 if an interval covers too seldom, or is hardly narrower than an unpaired one.
"""

import sys

import numpy as np

from tests.results.simulated_savings import SETTINGS, simulated

LEAST_COVERED = 0.88


def main(samples="25"):
    passed = True
    print("| Objective | Confidence | Covered | Width, of the two rules' own |\n|---|---|--:|--:|")
    for objective, confidence, widest in SETTINGS:
        covered, widths = simulated(objective, confidence, int(samples))
        print(f"| {objective} | {confidence} | {np.mean(covered):.0%} | {np.mean(widths):.2f} |")
        passed &= np.mean(covered) >= LEAST_COVERED and np.mean(widths) < widest
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
