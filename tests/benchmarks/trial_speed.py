"""A large trial beside econml's DRLearner: python -m tests.benchmarks.trial_speed."""

import numpy as np

import lpdecide as lpd
from tests.benchmarks.dr_peer import dr_learner
from tests.benchmarks.measure import extra_memory, heading, row, seconds, timed
from tests.learning.trial_sources import ARMS, Setting


def main():
    heading("1,000,000 x 10, 3 arms", "Solve", "With its summary", "DRLearner", "Extra memory")
    for logging, propensity in [
        ("randomised", ""),
        ("confounded", "chance"),
        ("confounded", "estimate"),
    ]:
        setting = Setting(1_000_000, 3, "bent", logging, 10, propensity=propensity)
        rows = setting.sample(np.random.default_rng(5))
        rows["arm"] = np.argmax([rows["arm"] == name for name in ARMS], axis=0)
        x = np.column_stack([rows[name] for name in setting.names])
        stakes = {"gain": {0: "spend", 1: "spend - 0.3", 2: "spend - 0.5"}, "outcomes": "spend"}
        stakes["quantities"] = {"cost": {1: 0.3, 2: 0.5}}

        def solve(setting=setting, rows=rows, stakes=stakes):
            return lpd.solve(setting.problem(rows, **stakes), limits="mean(cost) <= 0.1")

        ours, whole = timed(solve, 2)[0], timed(lambda: str(solve()))[0]
        theirs = timed(lambda x=x, rows=rows: dr_learner(x, rows["arm"], rows["spend"])(x))[0]
        memory = extra_memory(lambda: str(solve())) / (x.nbytes * 13 / 10)
        row(propensity or logging, *map(seconds, (ours, whole, theirs)), f"{memory:.1f} inputs")


if __name__ == "__main__":
    main()
