"""Count the right and wrong answers, prices included, on random mixes of the whole limit language.

Run it as ``python -m tests.benchmarks.language``. It fails on any answer that is wrong or
uncertified. A search that finds no rule for a goal that is not convex is only counted.
"""

import argparse
import sys
from collections import Counter

from tests.solvers.differential import verdict
from tests.solvers.mixes import SOURCES, mix_of

BACKENDS = ("auto", "scipy")
# The rows, their copies and the sources: for one LP, for smoothing or refinement, for screening.
SIZES = {"few": (12, 1, SOURCES), "some": (900, 1, SOURCES[1:]), "many": (900, 60, SOURCES[1:])}
OUTCOMES = ("right", "not found", "uncertified", "wrong")


def hunt(size, seeds):
    counts = Counter()
    for seed in seeds:
        mix = mix_of(seed, *SIZES[size], convex=size != "few")
        found = verdict(mix, backend=BACKENDS[seed % 2])
        counts[found if found in OUTCOMES else "wrong"] += 1
        if found != "right":
            print(f"  {size} rows, problem {seed}: {found}", flush=True)
    print(f"{size} rows:", ", ".join(f"{counts[word]:,} {word}" for word in OUTCOMES), flush=True)
    return counts["wrong"] + counts["uncertified"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for size, count in zip(SIZES, (2000, 150, 50), strict=True):
        parser.add_argument(f"--{size}", type=int, default=count, help=f"problems on {size} rows")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    given = vars(parser.parse_args())
    first = given["first"]
    return int(sum(hunt(size, range(first, first + given[size])) for size in SIZES) > 0)


if __name__ == "__main__":
    sys.exit(main())
