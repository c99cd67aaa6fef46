"""Streams of rows under two caps, and the best gain on them in hindsight."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import lpdecide as lpd

ACTIONS = ["none", "mail", "call"]
KINDS = ("steady", "doubled", "halved", "falling")


def stream(rows, seed, kind="steady", gain_unit=1.0, cost_unit=1.0):
    random = np.random.default_rng([rows, seed])
    level = {"steady": 1, "doubled": 2, "halved": 0.5, "falling": np.linspace(1.5, 0.5, rows)}[kind]
    mail = random.exponential(size=rows)
    call = mail + random.exponential(size=rows)
    gains = {"by_mail": gain_unit * level * mail, "by_call": gain_unit * level * call}
    return gains | {"cost": cost_unit * random.uniform(0.5, 1.5, rows)}


def rule_for(rows, gain_unit=1.0, cost_unit=1.0):
    problem = lpd.Problem.from_values(
        stream(20_000, 999, "steady", gain_unit, cost_unit),
        gain={"none": 0, "mail": "by_mail", "call": "by_call"},
        quantities={"spend": {"mail": "cost", "call": "2 * cost"}},
        volume=rows,
    )
    limits = [f"total(spend) <= {0.25 * rows * cost_unit:g}", "share(call) <= 3%"]
    return lpd.solve(problem, limits=limits).rule


def records_of(columns):
    lists = [np.asarray(column).tolist() for column in columns.values()]
    return [dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True)]


def totals(columns, actions):
    """The gain, the spending and the calls."""
    is_mail, is_call = (np.array(actions) == name for name in ACTIONS[1:])
    gain = is_mail @ columns["by_mail"] + is_call @ columns["by_call"]
    return gain, (is_mail + 2 * is_call) @ columns["cost"], is_call.sum()


def in_hindsight(columns, cost_unit=1.0):
    gains, cost = np.append(columns["by_mail"], columns["by_call"]), columns["cost"] / cost_unit
    rows = len(cost)
    caps = [np.append(cost, 2 * cost), np.repeat([0, 1], rows)]
    matrix = sparse.vstack([sparse.csr_array(caps), sparse.hstack([sparse.eye(rows)] * 2)])
    bounds = np.append([0.25 * rows, 0.03 * rows], np.ones(rows))
    return -linprog(-gains / gains.mean(), matrix, bounds).fun * gains.mean()
