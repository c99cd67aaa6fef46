"""Random mixes of measures on rows, with a plain LP that shares no code with the product.

A measure here is a list of groups. Each is a numerator and a denominator with a number for each row
and action, and the denominator of a total is None.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

CLASSES, ACTIONS = ["a", "b", "c"], ["a", "b", "c", "pass"]
REGIONS, VOLUME = ["east", "north", "west"], 500


@dataclass
class Job:
    """``p`` is (rows, classes). ``gain`` and ``spend`` are (rows, classes, actions)."""

    columns: dict
    p: np.ndarray
    gain: np.ndarray
    spend: np.ndarray
    stakes: dict

    @property
    def weight(self):
        return self.columns["w"]

    def expected(self, table):
        return np.einsum("rc,rca->ra", self.p, np.broadcast_to(table, self.gain.shape))


def job_of(rows, random, values):
    x, y = random.lognormal(0, 1, rows), random.normal(0.5, 1, rows)
    columns = {"x": x, "y": y, "w": random.integers(1, 4, rows) * 1.0}
    columns["region"] = np.resize(REGIONS, rows)
    columns["sex"] = np.resize(["f", "m"], rows)
    count = 1 if values else 3
    p = random.dirichlet(np.ones(count), rows)
    if not values:
        columns |= {f"p_{name}": column for name, column in zip(CLASSES, p.T, strict=True)}

    def table(low):
        fixed, by_x, by_y = random.integers(low, 4, (3, count, 4))
        by_y *= low < 0
        cells = {
            name: {
                a: f"{fixed[c, k]} + {by_x[c, k]} * x + y * {by_y[c, k]}"
                for k, a in enumerate(ACTIONS)
            }
            for c, name in enumerate(CLASSES[:count])
        }
        numbers = fixed + by_x * x[:, None, None] + by_y * y[:, None, None]
        return cells["a"] if values else cells, numbers

    (gain, gains), (spend, spends) = table(-3), table(random.choice([0, -1]))
    stakes = {"gain": gain, "quantities": {"spend": spend}, "volume": VOLUME, "weights": "w"}
    return Job(columns, p, gains, spends, stakes)


def random_measure(job, random):
    """Its text, its form (plain, every, gap or ratio) and its groups."""
    values, (c, a) = job.p.shape[1] == 1, random.integers(3, size=2)
    own, taken = np.eye(3)[c][:, None], np.eye(4)[a]
    right, assigned, ones = np.eye(3, 4), np.eye(4)[c], np.ones(4)
    kinds = {
        f"share({ACTIONS[a]}": (taken, ones),
        f"count({ACTIONS[a]}": (taken, None),
        "mean(spend": (job.spend, ones),
        "total(spend": (job.spend, None),
        "mean(loss": (-job.gain, ones),
    }
    fractional = {}
    if not values:
        name = CLASSES[c]
        fractional = {
            f"precision({name}": (own * assigned, assigned),
            f"fbeta({name}, beta=2": (5 * own * assigned, 4 * own + assigned),
        }
        kinds |= fractional | {
            f"recall({name}": (own * assigned, own * ones),
            f"mean(spend, among={name}": (own * job.spend, own * ones),
            "accuracy(": (right, ones),
        }
    text = random.choice(list(kinds))
    top, bottom = kinds[text]
    is_rate = not text.startswith(("mean", "total", "count"))
    forms = ["plain", "plain", "every", *["gap"] * (text not in fractional)]
    form = random.choice([*forms, *["ratio"] * (is_rate and text not in fractional)])
    weight, inside = job.weight, np.ones(len(job.p), bool)
    if random.random() < 0.3:
        text, weight = f"{text}{', ' * (text[-1] != '(')}weight=x", weight * job.columns["x"]
    if random.random() < 0.3:
        text, inside = f"{text} | sex=f", job.columns["sex"] == "f"
    masks = (
        [inside & (job.columns["region"] == r) for r in REGIONS] if form != "plain" else [inside]
    )
    text += " | region=*)" if form == "every" else ")"
    groups = []
    for mask in masks:
        counted = (weight * mask)[:, None]
        if bottom is None:
            groups.append((counted * job.expected(top) * VOLUME / weight.sum(), None))
        else:
            groups.append((counted * job.expected(top), counted * job.expected(bottom)))
    return f"{form}({text}, by=region)" if form in ("gap", "ratio") else text, form, groups


def figures(form, groups, rule):
    """What the product lists for the measure: a figure for each of its limits."""
    with np.errstate(invalid="ignore"):
        each = np.array(
            [(n * rule).sum() / (1 if m is None else (m * rule).sum()) for n, m in groups]
        )
        return {"gap": [np.ptp(each)], "ratio": [each.min() / each.max()]}.get(form, list(each))


def random_limits(job, random):
    """Limits that a rule between the best one and a constant draw meets."""
    best = np.eye(4)[job.expected(job.gain).argmax(axis=1)]
    known, limits = 0.4 * best + 0.6 * random.dirichlet(np.ones(4)), []
    for _ in range(random.integers(1, 5)):
        text, form, groups = random_measure(job, random)
        found = figures(form, groups, known)
        unlimited = np.nan_to_num(figures(form, groups, best))
        is_cap = form == "gap" or (form != "ratio" and np.mean(unlimited) > np.mean(found))
        bound = float(np.ceil(1e4 * max(found)) if is_cap else np.floor(1e4 * min(found))) / 1e4
        limits.append((f"{text} {'<=' if is_cap else '>='} {bound}", form, groups, is_cap, bound))
    return limits


def optimum(job, limits):
    """The best expected gain, by one variable for each row and action."""
    matrix, bounds = [], []
    for _, form, groups, is_cap, bound in limits:
        if form in ("gap", "ratio"):
            rates = [n / (1 if m is None else m[:, 0].sum()) for n, m in groups]
            slope, room = (1, bound) if form == "gap" else (bound, 0)
            pairs = [slope * one - two for one in rates for two in rates if one is not two]
            matrix, bounds = matrix + pairs, bounds + [room] * len(pairs)
            continue
        sign = 1 if is_cap else -1
        for n, m in groups:
            matrix.append(sign * (n if m is None else (n - bound * m) / m.sum()))
            bounds.append(sign * bound if m is None else 0)
    rows = len(job.p)
    gain = job.expected(job.gain) * job.weight[:, None] / job.weight.sum()
    sums = sparse.kron(sparse.eye(rows), np.ones((1, 4)))
    scaled = rows * np.reshape(matrix, (len(matrix), -1)), rows * np.array(bounds)
    return -linprog(-rows * gain.ravel(), *scaled, sums, np.ones(rows)).fun / rows
