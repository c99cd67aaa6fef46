"""Solved rules of every shape, and rows that try their cut-offs, ties and draws."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import lpdecide as lpd
from tests.data import population
from tests.rules.databases import RUNNERS

each_database = pytest.mark.parametrize("dialect", RUNNERS)

REVIEW = {"loss": [[0, 1, 0.2], [4, 0, 0.2]], "actions": ["pass", "stop", "review"]}
MONEY = {
    "loss": {
        0: {"lend": 0, "refuse": "0.1 * amount", "review": 0.1},
        1: {"lend": "amount", "refuse": 0, "review": 0.1},
    }
}
CAP, PARITY = "share(review) <= 13%", "gap(share(1), by=region) <= 2%"
LABELS, REJECT = {"labels": "label"}, {"actions": ["*", "reject"]}
BLIND, LOOSE = {"blind": {"region": {"west": "guess_west"}}}, "gap(share(lend), by=region) <= 30%"
SIGNED = {"loss": [[0, 1, 1], [1, 0, 1], ["1 + 0.2 * amount", 1, 0]]}
# For each: the classes, the problem's keywords, the limits, and the keywords of solve.
JOBS = {
    "bayes": (2, {}, [], {}),
    "ties": (2, REVIEW, [CAP], {}),
    "a ban": (2, {}, ["miss(1) <= 0"], {}),
    "exceptions": (
        3,
        {},
        ["share(1) <= 21.3%", "miss(2) <= 31%"],
        {"deterministic": True, "time_limit": 2},
    ),
    "many classes": (4, REJECT, ["accepted_error <= 12%", PARITY], {}),
    "maximin": (3, {}, [], {"objective": "maximin"}),
    "amounts of both signs": (2, MONEY, [CAP], {}),
    "segments": (3, {}, ["share(1 | region=east) >= 45%", "share(2 | lot=3) >= 40%"], {}),
    "cut-offs": (2, {**REVIEW, **LABELS}, [CAP], {}),
    "cut-offs by group": (
        2,
        LABELS,
        [PARITY, "gap(recall(1), by=region) <= 3%"],
        {"confidence": "fitted"},
    ),
    "a guarantee": (2, LABELS, ["miss(1) <= 10%"], {"confidence": 0.9}),
    "a guaranteed mixture": (3, LABELS, ["gap(recall(1), by=region) <= 10%"], {"confidence": 0.95}),
    "calibrated": (3, {**REJECT, **LABELS}, ["accepted_error <= 20%", PARITY], {}),
    "calibrated amounts": (
        2,
        {**MONEY, **LABELS},
        [CAP, "ratio(share(lend), by=region) >= 90%"],
        {},
    ),
    "slopes and an amount": (2, {**MONEY, **LABELS}, [CAP, LOOSE], {}),
    "slopes and a signed amount": (3, {**LABELS, **SIGNED}, [PARITY], {}),
    "slopes of a blind group": (2, {**LABELS, **BLIND}, [PARITY], {}),
    "a raw score": (2, {**LABELS, "raw": ["bureau"]}, ["miss(1) <= 10%"], {}),
    "raw scores": (2, {**LABELS, "raw": ["bureau", "pages"]}, ["miss(1) <= 10%"], {}),
    "blind": (2, {**LABELS, **BLIND}, [PARITY], {}),
    "missing": (2, {**REVIEW, **LABELS, "missing": "review"}, [CAP], {}),
    "missing of many": (3, {**REJECT, "missing": "reject"}, ["share(reject) <= 20%"], {}),
}


def rows_of(count, classes, seed, unscored=False):
    """Coarse enough that new rows tie, and fall on cut-offs. Some scores are extreme."""
    frame, random = population(count, classes, seed)[0], np.random.default_rng(seed)
    scores = np.column_stack([frame[f"p_{at}"] for at in range(classes)])
    coarse = random.multinomial(20, scores) / 20
    scores = np.where(random.random((count, 1)) < 0.7, coarse, scores)
    scores[:3] = np.eye(classes)[0]
    scores[:3, 1] = 1e-320, 1e-200, 1e-17
    if unscored:
        scores[random.random(count) < 0.05, -1] = np.nan
    frame |= {f"p_{at}": column for at, column in enumerate(scores.T)}
    frame["amount"] = np.round(frame["amount"].clip(0, 4)) - 1
    return pl.DataFrame(frame).with_columns(u=random.integers(64, size=count) / 64).fill_nan(None)


def relabelled(rows, classes):
    """The scores are sharper in the east than in the west, and leave out the amount."""
    scores = rows.select(f"p_{at}" for at in range(classes)).to_numpy()
    slope = rows["region"].replace_strict({"east": 1.2, "north": 0.6, "west": 0.2}).to_numpy()
    logits = slope[:, None] * np.log(scores + 0.01)
    logits[:, 1] += 0.5 * rows["amount"].to_numpy()
    noise = np.random.default_rng(0).gumbel(size=logits.shape)
    return rows.with_columns(label=(logits + noise).argmax(axis=1))


@cache
def solved(name):
    classes, stakes, limits, settings = JOBS[name]
    rows = rows_of(300 if name == "exceptions" else 1_500, classes, 1, "missing" in stakes)
    is_unsigned = "labels" in stakes and "signed" not in name
    rows = rows[3:].with_columns(amount=pl.col("amount") + 1) if is_unsigned else rows[3:]
    rows = relabelled(rows, classes) if name.startswith("slopes") else rows
    return lpd.solve(
        lpd.Problem.from_scores(rows, range(classes), **stakes), limits=limits, **settings
    ).rule, rows


def on_boundaries(rule, rows):
    """More rows: on and beside each cut-off, and with a draw on each running share."""
    more, cuts = [rows], rule.cuts or {}
    for entry in [cuts] if "score" in cuts else cuts.values():
        points = np.array(entry["cuts"])
        points = np.concatenate([points, np.nextafter(points, -np.inf), points.round(6)])
        points = np.repeat(points[points >= 0], 20)
        extra = rows[: len(points)].with_columns(pl.Series(entry["score"], points))
        if entry["score"] in ("p_0", "p_1"):
            other = "p_0" if entry["score"] == "p_1" else "p_1"
            extra = extra.with_columns(pl.Series(other, 1 - points))
        more.append(extra)
    shares = rule.probabilities(rows)
    drawn = np.flatnonzero(shares.max(axis=1) < 1)[:500]
    running = shares[drawn].cumsum(axis=1)
    first = running[np.arange(len(drawn)), (running > 0).argmax(axis=1)]
    return pl.concat(
        [*more, *(rows[drawn].with_columns(u=u) for u in (first, np.nextafter(first, 0)))]
    )


def applied(command, rule, rows):
    rule.save("rule.json")
    rows.write_parquet("rows.parquet")
    ran = command("apply rule.json rows.parquet -o out.parquet --draw u")
    assert ran.status == 0, ran.err
    return pl.read_parquet("out.parquet")["action"].to_list()
