"""The learner beside the best plain alternative that also meets the limit, on known sources.

Run: python -m tests.benchmarks.grid [SAMPLES] [FIRST SEED] [WORDS IN A CELL'S NAME]...
"""

import sys
import warnings
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

import lpdecide as lpd
from tests.benchmarks.grid_settings import alternatives, cells
from tests.benchmarks.measure import heading, row

NEW_ROWS = 100_000
# A gap over many groups may stay this share of its bound of 5% above it.
GAP_ROOM = 0.2 * 0.05


class Verdict(NamedTuple):
    cells: list
    loses: bool
    is_off: bool
    covered: list


def mean_and_error(values):
    values = np.asarray(values, float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return np.nan, np.nan
    return values.mean(), values.std(ddof=1) / np.sqrt(len(values))


def judged(job, flagged, new):
    """The true loss, and the excess over the limit. Both are NaN where there is no rule."""
    if flagged is None:
        return np.nan, np.nan
    return job.loss(flagged, new), job.excess(flagged, new) if job.excess else 0.0


def beyond(job, excess):
    """The mean excess; under a guarantee, the share of breaches less the risk."""
    if job.confidence == "average":
        return mean_and_error(excess)
    if np.isnan(excess).all():
        return np.nan, np.nan
    risk = 1 - job.confidence
    return np.mean(excess > 0) - risk, np.sqrt(risk * (1 - risk) / len(excess))


def ours(cell, rows, sampling, new):
    """The rule on the new rows, and whether each interval for new rows covers the truth."""
    job = cell.job
    problem = lpd.Problem.from_scores(
        rows.columns(), [0, 1], labels=rows.chance, **job.keywords, **sampling
    )
    try:
        solution = lpd.solve(problem, limits=job.limit, confidence=job.confidence)
    except lpd.LpdecideError:
        return None, []
    flagged, estimate = solution.rule.probabilities(new.columns())[:, 1], solution.held_out
    if estimate is None:
        return flagged, []
    loss, excess = judged(job, flagged, new)
    pairs = [(loss, estimate.interval)]
    for result in estimate.limits:
        sign = 1 if result.limit.sense == "<=" else -1
        pairs.append((result.limit.bound + sign * excess, result.interval))
    return flagged, [ends[0] <= truth <= ends[1] for truth, ends in pairs if ends]


def verdict_on(cell, samples, seed):
    warnings.simplefilter("ignore", FutureWarning)
    warnings.filterwarnings("ignore", module="mapie")
    job, results, covered = cell.job, defaultdict(list), []
    for number in range(samples):
        # Rows that all samples or cells shared would add an error that no standard error shows.
        random = np.random.default_rng([seed, number, *str(cell).encode()])
        new = cell.source(NEW_ROWS, random)
        rows, sampling = cell.sample(random, new.chance.mean())
        flagged, covers = ours(cell, rows, sampling, new)
        covered += covers
        for name, rule in {"ours": flagged, **alternatives(cell, rows, new)}.items():
            results[name].append(judged(job, rule, new))
    losses = {name: np.array(found)[:, 0] for name, found in results.items()}
    excesses = {name: beyond(job, np.array(found)[:, 1]) for name, found in results.items()}
    # A rule that flags nothing has no precision, and so meets no floor on it.
    meeting = [name for name, (mean, error) in excesses.items() if name != "ours" and mean <= error]
    best = min(meeting, key=lambda name: np.nanmean(losses[name]), default=None)
    constant = min(losses[name].mean() for name in ("flag nothing", "flag everything"))
    worse, error, allowed = np.nan, np.nan, np.nan
    if best is not None:
        worse, error = mean_and_error(losses["ours"] - losses[best])
        allowed = 2 * error + 0.01 * abs(constant - np.nanmean(losses[best]))
    excess, excess_error = excesses["ours"]
    is_off = excess > 2 * excess_error + GAP_ROOM * (job.groups > 2)
    refused = int(np.isnan(losses["ours"]).sum())
    loses = worse > allowed or (best is not None and refused > samples / 2)
    faults = (
        ["LOSES"] * bool(loses) + ["OFF"] * bool(is_off) + [f"{refused} refused"] * (refused > 0)
    )
    shown = [
        cell,
        f"{mean_and_error(losses['ours'])[0]:.4f}",
        f"{best}: {worse:+.4f} ± {error:.4f}" if best else "none meets the limit",
        f"{100 * excess:+.2f} ± {100 * excess_error:.2f}" if job.limit else "",
        f"{sum(covered)} of {len(covered)}",
        ", ".join(faults),
    ]
    return Verdict(shown, bool(loses), bool(is_off), covered)


def main(samples=20, seed=0, *words):
    chosen = [cell for cell in cells() if all(word in str(cell) for word in words)]
    heading("Setting", "Our loss", "Less the best other's", "Points over", "Covered", "")
    verdicts = []
    tasks = (delayed(verdict_on)(cell, int(samples), int(seed)) for cell in chosen)
    for verdict in Parallel(-1, return_as="generator")(tasks):
        verdicts.append(verdict)
        row(*verdict.cells)
    covered = [covers for verdict in verdicts for covers in verdict.covered]
    print(
        f"\nOf {len(verdicts)} cells, {sum(v.loses for v in verdicts)} lose and "
        f"{sum(v.is_off for v in verdicts)} are off their limit. "
        f"{np.mean(covered):.1%} of {len(covered):,} intervals cover the truth."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
