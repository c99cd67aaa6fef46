"""The heaviest jobs that users bring, each beside its yardstick in the same run.

Run: python -m tests.benchmarks.heavy_jobs [JOB...]
"""

import io
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize_scalar
from scipy.special import softmax

import lpdecide as lpd
from tests.benchmarks import speed
from tests.benchmarks.measure import extra_memory, in_process, scores, timed
from tests.benchmarks.speed import faster, maximin, within
from tests.conftest import ROOT, SHARED
from tests.data import labelled

RELEASE = "c862f23"


def image_scores(rows=50_000, classes=1_000, seed=0):
    """An overconfident model that is right about three times in four."""
    random = np.random.default_rng(seed)
    logits = random.normal(size=(rows, classes)) * random.uniform(3, 12, (rows, 1))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return softmax(1.3 * logits, axis=1), labels


def temperature_and_sort(p, labels, cap=0.05):
    """The share that a threshold on the top score accepts, with a temperature from 5,000 rows."""
    logs, rows = np.log(p + 1e-12), np.arange(len(p))
    some, true = logs[:5_000], logs[rows, labels][:5_000].mean()

    def loss(slope):
        return np.log(np.exp(slope * some).sum(axis=1)).mean() - slope * true

    slope = minimize_scalar(loss, bounds=(0.1, 5), options={"xatol": 0.01}).x
    order = np.argsort(np.log(np.exp(slope * logs).sum(axis=1)) - slope * logs.max(axis=1))
    errors = (p.argmax(axis=1) != labels)[order].cumsum() / (rows + 1)
    return (np.flatnonzero(errors <= cap)[-1] + 1) / len(p)


def many_classes():
    p, labels = image_scores()

    def solve():
        problem = lpd.Problem.from_scores(p, labels=labels, actions=["*", "reject"])
        solution = lpd.solve(problem, "minimize share(reject)", "accepted_error <= 5%")
        return str(solution) and solution

    (ours, solution), (theirs, accepted) = (
        timed(solve, 3),
        timed(partial(temperature_and_sort, p, labels), 3),
    )
    note = f"accepts {1 - solution.value:.2%} against {accepted:.2%}; "
    note += f"{extra_memory(solve) / p.nbytes:.1f} inputs of extra memory"
    within(
        "Labelled, 50,000 x 1,000, rejecting", ours, "A temperature and a sort", theirs, 10, note
    )


LETTER = f"""
import time, lpdecide as lpd, cvxpy, scipy.optimize, polars
start = time.perf_counter()
problem = lpd.read_scores({str(SHARED / "data" / "letter_scores.csv")!r}, actions=["*", "reject"])
goal = "minimize share(reject)"
result = {{}}
str(result)
print(time.perf_counter() - start, getattr(result, "value", 0))
"""


def letter():
    jobs = {
        "lpd.solve(problem, goal, 'accepted_error <= 5%')": 6,
        "lpd.solve(problem, goal, 'precision(*) >= 90%')": 4,
        "lpd.sweep(problem, 'accepted_error <= 1%..20%', 50, objective=goal)": 4,
    }
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "archive", RELEASE, "lpdecide"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(old, filter="data")
        for call, target in jobs.items():
            command = [sys.executable, "-c", LETTER.format(call)]
            (ours, value), (theirs, before) = (
                map(float, subprocess.check_output(command, cwd=folder).split())
                for folder in (ROOT, old)
            )
            note = f"rejects {value:.2%} against {before:.2%}" if value else ""
            faster(f"letter, `{call}`", ours, "0.2.0", theirs, target, note)


def gap_of(measure, groups):
    random = np.random.default_rng(0)
    group = random.integers(0, groups, 20_000)
    rows = {"p_bad": random.beta(1 + group % 3 * 0.3, 3).round(4), "g": group}
    loss = {"good": [0, 1, 0.3], "bad": [4, 0, 0.3]}
    problem = lpd.Problem.from_scores(rows, loss=loss, actions=["good", "bad", "review"])
    solution = lpd.solve(problem, limits=f"gap({measure}(bad), by=g) <= 2%")
    return str(solution) and solution


def precision_gap():
    for groups in (5, 50):
        linear, _ = timed(partial(gap_of, "recall", groups), 3)
        ours, solution = timed(partial(gap_of, "precision", groups))
        work = f"`gap(precision)`, 20,000 rows in {groups} groups"
        within(work, ours, "`gap(recall)`", linear, 40, f"loss {solution.value:.7f}")


def under_budgets(count, rows=20_000):
    """Each budget is on a cost of its own, and binds."""
    random = np.random.default_rng(2)
    columns = {f"c{at}": random.exponential(size=rows) for at in range(count)}
    columns["lift"] = random.normal(1, 1, rows) + sum(columns.values()) / count
    quantities = {f"q{at}": {"act": f"c{at}"} for at in range(count)}
    problem = lpd.Problem.from_values(columns, gain={"no": 0, "act": "lift"}, quantities=quantities)
    return str(lpd.solve(problem, limits=[f"mean(q{at}) <= 0.2" for at in range(count)]))


def budgets():
    few, many = (timed(partial(under_budgets, count), 2)[0] for count in (10, 100))
    within("100 budgets on 20,000 rows", many, "10 budgets", few, 20)


def _conflict(p, objective, limits):
    try:
        lpd.solve(lpd.Problem.from_scores(p), objective, limits)
    except lpd.InfeasibleError as error:
        return error.conflict


def clash():
    for objective, rows in (("bayes", 20_000), ("minimax regret", 60_000)):
        p = scores(rows, 20)
        once, solution = timed(partial(maximin, p), 3)
        limits = [lpd.recall("*") >= solution.value + 0.01]
        ours, conflict = timed(partial(_conflict, p, objective, limits), 3)
        work = f"Explaining a clash of 20 recall floors, {objective}, {rows:,} rows"
        within(work, ours, "One maximin solve", once, 6, f"{len(conflict)} clash")
    p = scores(1_000_000, 7)
    once, _ = timed(lambda: lpd.solve(lpd.Problem.from_scores(p), limits="share(*) <= 15%"), 3)
    ours, conflict = timed(partial(_conflict, p, "bayes", "share(*) <= 14%"), 3)
    work = "Explaining a clash of 7 capacities, 1,000,000 rows"
    within(work, ours, "Capacities that fit", once, 6, f"{len(conflict)} clash")


def never_drawing():
    p = scores(1_000_000, 2)

    def solve(**settings):
        return str(lpd.solve(lpd.Problem.from_scores(p), limits="miss(0) <= 5%", **settings))

    theirs, _ = timed(solve, 3)
    ours, _ = timed(partial(solve, deterministic=True), 3)
    within("`deterministic`, one cap, 1,000,000 rows", ours, "A rule that may draw", theirs, 100)


POLARS = """
import sys, polars as pl
action = pl.when(pl.col("p_bad") < 0.1).then(pl.lit("approve")).otherwise(pl.lit("decline"))
pl.read_csv(sys.argv[1]).with_columns(action=action).write_csv(sys.argv[2])
"""


def run(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def apply():
    p, labels = labelled(1_000_000, 2, 0)
    with tempfile.TemporaryDirectory() as folder:
        rows, rule, out = (Path(folder, name) for name in ("rows.csv", "rule.json", "out.csv"))
        frame = pl.DataFrame(p.round(6), ["p_good", "p_bad"]).with_row_index("id")
        frame.with_columns(label=np.take(["good", "bad"], labels)).write_csv(rows)
        loss = {"good": [0, 40, 200], "bad": [1_000, 40, 0]}
        problem = lpd.read_scores(rows, loss=loss, actions=["approve", "review", "decline"])
        lpd.solve(problem, limits="share(review) <= 10%").rule.save(rule)
        theirs, _ = timed(run("-c", POLARS, rows, out), 5)
        for more, target in (([], 2), (["--batch"], 4)):
            ours, _ = timed(run("-m", "lpdecide", "apply", rule, rows, "-o", out, *more), 5)
            work = f"`{' '.join(['apply', *more])}` on 1,000,000 rows of CSV"
            within(work, ours, "A polars script", theirs, target)


def parquet(parts=10):
    code = "import sys, lpdecide as lpd\n"
    code += "problem = lpd.read_scores(sys.argv[1], ignore_labels=len(sys.argv) > 2)\n"
    code += "print(lpd.solve(problem, limits='miss(0) <= 5%'))"
    for classes in (2, 3):
        with tempfile.TemporaryDirectory() as folder:
            for part in range(parts):
                p, labels = labelled(10_000_000, classes, part)
                frame = pl.DataFrame(p, [f"p_{at}" for at in range(classes)])
                frame.with_columns(label=labels).write_parquet(Path(folder, f"{part}.parquet"))
            ours, (_, peak) = timed(partial(in_process, code, folder))
            theirs, _ = timed(partial(in_process, code, folder, "no labels"))
        work = f"Labelled Parquet, {parts * 10_000_000:,} x {classes}"
        within(work, ours, "Without its labels", theirs, 3, f"{peak / 1e9:.2f} GB at its peak")


JOBS = [many_classes, letter, precision_gap, budgets, clash, never_drawing, apply, parquet]


def main(names=()):
    speed.main(names, JOBS)


if __name__ == "__main__":
    main(sys.argv[1:])
