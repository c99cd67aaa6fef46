"""Check each promise on a known source.

Run: python -m tests.benchmarks.simulated [TRIALS] [average|guarantees|failure_rates|intervals]...
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

import lpdecide as lpd
from lpdecide.model.binding import bind
from lpdecide.model.goal import Goal, read_goal
from tests.benchmarks.measure import heading, row
from tests.benchmarks.real import of_limit
from tests.data import sample_problem, source_problem
from tests.learning.simulations import TWO_MISSES, failures, gap_failures


class Job(NamedTuple):
    name: str
    rows: int
    classes: int
    limits: tuple
    stakes: dict = {}  # noqa: RUF012
    objective: str | None = None


REVIEW = {"loss": [[0, 1, 0.2], [4, 0, 0.2]], "actions": [0, 1, "review"]}
MINUTES = {
    **REVIEW,
    "quantities": {"minutes": {"review": "2 + pages"}},
    "bounds": {"pages": [1, 9]},
}
REJECT, RECALL = {"actions": ["*", "reject"]}, "maximize recall(1)"
MONEY = {"loss": {0: {0: 0, 1: "0.1 * amount"}, 1: {0: "amount", 1: 0}}}
JOBS = [
    Job("A miss cap", 300, 2, ("miss(1) <= 5%",)),
    Job("The same, three classes", 600, 3, ("miss(2) <= 10%",)),
    Job("The same, raw score", 1_000, 2, ("miss(1) <= 5%",), {"raw": ["bureau"]}),
    Job("The same, 20 groups", 2_000, 2, ("miss(1) <= 5%", "gap(share(1), by=lot) <= 60%")),
    Job("Precision", 1_500, 2, ("precision(1) >= 85%",), {}, RECALL),
    Job("Rejecting", 1_500, 5, ("accepted_error <= 20%",), REJECT, "minimize share(reject)"),
    Job("F1", 2_000, 2, ("f1(1) >= 70%",), {}, RECALL),
    Job("Miss and review", 2_000, 2, ("miss(1) <= 3%", "share(review) <= 15%"), REVIEW),
    Job("A segment", 2_000, 2, ("recall(1 | region=east) >= 90%",)),
    Job("A budget", 2_000, 2, ("mean(minutes) <= 0.8",), MINUTES),
    Job(
        "A weighted rate",
        2_000,
        2,
        ("miss(1, weight=pages) <= 10%",),
        {"bounds": {"pages": [1, 9]}},
    ),
    Job("A stated prior", 2_000, 2, ("share(1) <= 10%",), {"prior": [0.8, 0.2]}),
    Job("A gap", 3_000, 2, ("gap(recall(1), by=region) <= 8%",)),
    Job("A ratio", 3_000, 2, ("ratio(share(1), by=region) >= 90%",), {"loss": [[0, 1], [4, 0]]}),
    Job(
        "Equalized odds",
        6_000,
        2,
        tuple(f"gap({x}(1), by=region) <= 8%" for x in ("recall", "false_alarm")),
    ),
    Job(
        "A blind gap",
        3_000,
        2,
        ("gap(recall(1), by=region) <= 4%",),
        {"blind": {"region": {"west": "guess_west"}}},
    ),
]


def runs(job, trials, confidence):
    """Each solution with its evaluation on the source."""
    source = source_problem(job.classes, **job.stakes)
    source = bind(source, read_goal(Goal(), (), limits=job.limits))[0]
    for seed in range(trials):
        problem = sample_problem(job.rows, job.classes, seed, **job.stakes)
        try:
            solution = lpd.solve(problem, job.objective, job.limits, confidence=confidence)
        except (lpd.SolverError, lpd.InfeasibleError):
            continue
        yield solution, lpd.evaluate(solution.rule, source)


def covers(estimate, truth):
    """Whether the intervals of the objective and of the first limit hold the true values."""
    pairs = [(estimate, truth), *zip(estimate.limits[:1], truth.limits, strict=False)]
    return [bool(x.interval and x.interval[0] <= y.value <= x.interval[1]) for x, y in pairs]


def coverage(found):
    held = [covers(new, truth) for solution, truth in found if (new := solution.held_out)]
    return ", ".join(f"{share:.0%}" for share in np.mean(held, axis=0))


def average(trials):
    heading("Job", "First limit", "Mean on new rows", "Objective", "No rule", "held_out covers")
    for job in JOBS:
        found = list(runs(job, trials, "average"))
        truths = [truth for _, truth in found]
        mean, error = of_limit(truths, 0)
        value = np.mean([truth.value for truth in truths])
        row(
            job.name,
            job.limits[0],
            f"{mean:.4f} ± {error:.4f}",
            f"{value:.4f}",
            trials - len(found),
            coverage(found),
        )


def guarantees(trials):
    heading("Job", "Rules that break a limit", "Objective", "Refused", "held_out covers")
    for job in JOBS:
        found = list(runs(job, trials, 0.95))
        broken = sum(not all(limit.met for limit in truth.limits) for _, truth in found) / trials
        value = np.mean([truth.value for _, truth in found])
        row(job.name, f"{broken:.1%}", f"{value:.4f}", trials - len(found), coverage(found))


def failure_rates(trials):
    """A guarantee must fail no more often than it says, and must not be needlessly safe."""
    heading("Job", "Rules that break a limit", "Allowed by chance", "Mean slack or accuracy")
    most = binom.ppf(0.99, trials, 0.1)
    for name, rows, classes, limits, stakes, most_slack in (
        ("A miss cap at 90%", 600, 2, "miss(1) <= 10%", {}, 0.045),
        ("The same, three classes", 600, 3, "miss(1) <= 10%", {}, 0.045),
        ("Two miss caps at 90%", 3_000, 2, TWO_MISSES, {"actions": [0, 1, "review"]}, 0.04),
    ):
        broken, slack = failures(trials, rows, classes, limits, 0.9, **stakes)
        row(name, broken, f"at most {most:.0f}", f"{slack:.4f}")
        assert broken <= most
        assert slack < most_slack
    # Thresholds by rank use all of their risk, so too few failures are a fault as well.
    broken, accuracy = gap_failures(trials, 0.75)
    fewest, most = binom.ppf([0.005, 0.995], trials, 0.25)
    row("A gap at 75%", broken, f"{fewest:.0f} to {most:.0f}", f"{accuracy:.4f}")
    assert fewest <= broken <= most
    assert accuracy > 0.78


def intervals(trials):
    """`evaluate` on new rows, for a fixed rule."""
    heading("Job", "Covers the objective, and the limit")
    limits = ["recall(1, weight=amount) >= 50%"]
    rule = lpd.solve(sample_problem(5_000, 2, 10**5, **MONEY), limits=limits).rule
    truth = lpd.evaluate(rule, source_problem(2, 2_000_000, **MONEY))
    found = [
        covers(lpd.evaluate(rule, sample_problem(500, 2, s, **MONEY)), truth)
        for s in range(5 * trials)
    ]
    row(
        "Lognormal amounts, sigma 2, 500 rows",
        *[", ".join(f"{x:.1%}" for x in np.mean(found, axis=0))],
    )

    rule = lpd.solve(sample_problem(5_000, 2, 10**5), limits="miss(1) <= 10%").rule
    truth, found = lpd.evaluate(rule, source_problem(2, 500_000)), []
    for seed in range(5 * trials):
        weights = np.random.default_rng([seed, 1]).integers(1, 20, 500)
        found.append(
            covers(lpd.evaluate(rule, sample_problem(500, 2, seed, weights=weights)), truth)
        )
    row("Whole sampling weights, 500 rows", ", ".join(f"{x:.1%}" for x in np.mean(found, axis=0)))

    rule = lpd.solve(sample_problem(5_000, 26, 10**5)).rule
    exact = lpd.evaluate(rule, source_problem(26, 200_000), limits="recall(*) >= 0").limits
    limits = [result.limit.at(result.value) for result in exact[:26] if result.value]
    alarms = [
        any(
            x.broken for x in lpd.evaluate(rule, sample_problem(5_000, 26, s), limits=limits).limits
        )
        for s in range(2 * trials)
    ]
    row(f"{len(limits)} limits that are just met: called broken", f"{np.mean(alarms):.1%}")


def main(trials="200", *names):
    for part in (average, guarantees, failure_rates, intervals):
        if part.__name__ in names or not names:
            part(int(trials))
            print()


if __name__ == "__main__":
    main(*sys.argv[1:])
