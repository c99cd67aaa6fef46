"""How rules fitted to real scores do on new rows. Run: python -m tests.benchmarks.real [JOB...]

A job is fitted on random halves and counted on the other halves, or else fitted on resamples of a
given size and counted on the whole file, which is then the source.
"""

import sys
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import lpdecide as lpd
from lpdecide.api import as_case
from lpdecide.learning.sampling import on_rows
from lpdecide.model.binding import bind
from lpdecide.model.goal import read_goal
from tests.conftest import SHARED

SPLITS, RESAMPLES = 20, 200


def real(name):
    return lambda: lpd.load_case(SHARED / "cases" / "real" / f"{name}.yaml")


def scores(name, **stakes):
    return lambda: lpd.read_scores(SHARED / "data" / f"{name}_scores.csv", **stakes)


def adult_in_random_groups():
    rows = pd.read_csv(SHARED / "data" / "adult_scores.csv")
    groups = np.random.default_rng(0).integers(20, size=len(rows))
    return lpd.Problem.from_scores(rows, labels="label", groups=groups)


@dataclass
class Job:
    """``target`` is for the objective, or for the share accepted where rejects are minimised."""

    load: object
    target: float
    rows: int | None = None
    objective: str | None = None
    limits: tuple | None = None
    confidence: float | None = None


LETTER, STEEL = (scores(name, actions=["*", "reject"]) for name in ("letter", "steel"))
REJECT = ("minimize share(reject)", ("accepted_error <= 5%",))
MISS, ADULT = "miss(high) <= 5%", scores("adult", group="group")
JOBS = {
    "adult-miss": Job(ADULT, 0.74, 500, limits=(MISS,)),
    "adult-precision": Job(
        ADULT, 0.44, 2_000, "maximize recall(high)", ("precision(high) >= 90%",)
    ),
    "adult-groups": Job(
        adult_in_random_groups, 0.75, 2_000, None, (MISS, "gap(share(high)) <= 50%")
    ),
    "steel-reject": Job(real("steel-reject"), 0.56),
    "letter-reject": Job(LETTER, 0.60, None, *REJECT),
    "letter-precision": Job(real("letter-precision"), 0.27),
    "letter-maximin": Job(real("letter-maximin"), 0.68),
    "letter-macro-f1": Job(scores("letter"), 0.79, objective="maximize macro_f1"),
    "adult-parity": Job(real("adult-parity"), 0.864),
    "adult-blind": Job(real("adult-blind"), 0.852),
    "credit-review": Job(real("credit-review"), 129),
    "credit-desk": Job(real("credit-desk"), 6_800),
    "routing": Job(real("routing"), 0.748),
    "steel-guaranteed": Job(STEEL, 0.505, 2_000, *REJECT, 0.95),
    "letter-guaranteed": Job(LETTER, 0.43, 2_000, *REJECT, 0.95),
    "adult-guaranteed": Job(ADULT, 0.85, 10_000, None, ("gap(recall(high)) <= 5%",), 0.95),
    "triage": Job(real("triage"), 0.70, 1_063),
}


def on_new_rows(job):
    """The evaluation of each rule; None where there was none."""
    case = as_case(job.load())
    settings = {name: getattr(job, name) for name in ("objective", "limits", "confidence")}
    goal = replace(read_goal(case.goal, (), **settings), baseline=None)
    problem = bind(case.problem, goal)[0]
    sample, random = problem.source.sample(), np.random.default_rng(0)
    for _ in range(RESAMPLES if job.rows else SPLITS):
        if job.rows:
            fitted, new = sample[random.integers(len(sample), size=job.rows)], problem
        else:
            first, second = np.array_split(random.permutation(len(sample)), 2)
            fitted, new = sample[first], on_rows(problem, sample[second])
        try:
            rule = lpd.solve(replace(case, problem=on_rows(problem, fitted), goal=goal)).rule
        except lpd.LpdecideError:
            yield None
        else:
            yield lpd.evaluate(rule, replace(case, problem=new, goal=goal))


def mean_and_error(values):
    return np.mean(values, axis=0), np.std(values, axis=0, ddof=1) / np.sqrt(len(values))


def of_limit(results, at):
    """Its mean on new rows and that mean's error. A gap or ratio is taken between mean rates."""
    limit, problem = results[0].limits[at].limit, results[0].problem
    if not limit.measure.is_parity:
        return mean_and_error([result.limits[at].value for result in results])
    table = limit.measure.by or problem.source.group
    rates = np.array(
        [[own[str(limit.measure.base)] for own in r.groups[table].values()] for r in results]
    )
    low, high = rates[:, rates.mean(axis=0).argmin()], rates[:, rates.mean(axis=0).argmax()]
    return mean_and_error(high - low if limit.measure.kind == "gap" else low / high)


def limit_lines(results):
    """For each limit, or each with a *: its words, and whether it holds within two errors."""
    limits, by_origin = [result.limit for result in results[0].limits], {}
    for at, limit in enumerate(limits):
        by_origin.setdefault(str(limit if limit.origin is None else limit.origin), []).append(at)
    for text, places in by_origin.items():
        limit = limits[places[0]]
        mean, error = of_limit(results, places[0])
        if len(places) > 1:
            values = np.array([[r.limits[at].value for at in places] for r in results], float)
            mean, error = mean_and_error(np.nanmean(values, axis=1))
            yield f"{np.isnan(values).sum()} of {values.size} undefined", True
        shown = limit.measure.shown
        yield (
            f"`{text}`: {shown(mean)} ± {shown(float(f'{error:.1g}'))}",
            limit.slack(mean) >= -2 * error,
        )


def measured(name, job):
    start, results = time.perf_counter(), list(on_new_rows(job))
    found = [result for result in results if result is not None]
    goal = found[0].goal
    value, error = mean_and_error([result.value for result in found])
    sign = goal.objective.sign(found[0].problem)
    if "share(reject)" in str(goal.objective):
        value, sign = 1 - value, 1
    lines = list(limit_lines(found))
    if goal.guarantee:
        broken = np.mean([not all(x.met for x in result.limits) for result in found])
        allowed = 1 - goal.guarantee
        noise = np.sqrt(allowed * goal.guarantee / len(found))
        lines.append((f"broken by {broken:.1%} of the rules", broken <= allowed + 2 * noise))
    if len(found) < len(results):
        lines.append((f"no rule {len(results) - len(found)} times", False))
    met = sign * (value - job.target) >= 0 and all(holds for _, holds in lines)
    cells = [name, f"{value:.4g} ± {error:.1g}", f"{job.target:g}{'' if met else ' MISSED'}"]
    cells += [
        "; ".join(words for words, _ in lines),
        f"{(time.perf_counter() - start) / len(results):.2g} s",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return met


def main():
    print("| Job | Objective | Target | Limits | A fit |\n|---|--:|--:|---|--:|")
    met = [measured(name, JOBS[name]) for name in sys.argv[1:] or JOBS]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
