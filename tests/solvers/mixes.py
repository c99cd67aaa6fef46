"""Seeded problems that mix the whole limit language, as text for the product and as plain arrays.

Half of them have round numbers, so that ties, kinks and limits that are met exactly are common.
"""

from dataclasses import dataclass, replace

import numpy as np

from tests.solvers.reference import Goal, Group, Limit, Measure

SOURCES = ("table", "scores", "values")
REGIONS, VOLUME = ["east", "north", "west"], 500
OBJECTIVES = ("bayes", "bayes", "maximin", "minimax regret", "measure", "measure")


@dataclass(frozen=True, eq=False)
class Job:
    """``joint`` is P(row, class). ``gain`` and ``spend`` are (rows, classes, actions).

    The product gets ``copies`` of each row, so that it has many while the reference stays small.
    """

    source: str
    classes: list
    actions: list
    columns: dict
    joint: np.ndarray
    gain: np.ndarray
    spend: np.ndarray
    spend_has_signs: bool
    stakes: dict
    copies: int = 1


@dataclass(frozen=True, eq=False)
class Mix:
    """``goal`` is for the reference, and the rest says the same to the product."""

    job: Job
    goal: Goal
    objective: str
    limits: list
    prior_range: dict | None


def mix_of(seed, rows, copies=1, sources=SOURCES, convex=False):
    """A table has far fewer ``rows``. With ``convex``, the reference knows the optimum."""
    random = np.random.default_rng(seed)
    job = replace(_job(random.choice(sources), rows, random), copies=copies)
    kind = random.choice(("bayes", "measure") if job.source == "values" else OBJECTIVES)
    ranges = None
    if kind in ("maximin", "minimax regret") and random.random() < 0.6:
        count = len(job.classes)
        ranges = random.choice([0, 0.1, 0.2, 0.3], count), random.choice([0.5, 0.7, 0.9], count)
    goal = Goal(job.joint, job.gain, kind, ranges=ranges)
    objective = str(kind)
    if kind == "measure":
        objective, goal = _objective(job, goal, random, convex)
    texts, limits = _limits(job, goal, random, convex)
    named = ranges and dict(zip(job.classes, np.transpose(ranges).tolist(), strict=True))
    return Mix(job, replace(goal, limits=tuple(limits)), objective, texts, named)


def _job(source, rows, random):
    count = 1 if source == "values" else random.integers(2, 4)
    classes = ["a", "b", "c"][:count]
    actions = ["a", "b", "pass"] if source == "values" else [*classes, "pass"]
    rows = random.integers(2, 7) if source == "table" else rows
    is_round = random.random() < 0.5
    if is_round:
        scores = random.multinomial(10, np.ones(count) / count, rows) // 2 * 1.0
        scores[: 1 if source == "table" else 6] += 1  # Each group has some of each class.
        x, y = random.integers(1, 4, rows) * 1.0, random.integers(-2, 4, rows) * 1.0
    else:
        scores = random.dirichlet(np.ones(count), rows)
        x, y = random.lognormal(0, 1, rows), random.normal(0.5, 1, rows)
    scores /= scores.sum(axis=1, keepdims=True)
    columns = {"x": x, "y": y, "w": random.integers(1, 2 if is_round else 4, rows) * 1.0}
    columns["region"] = np.append(REGIONS * 2, random.choice(REGIONS, rows))[:rows]
    columns["sex"] = np.resize(["f", "m"], rows)
    columns |= {f"p_{name}": column for name, column in zip(classes, scores.T, strict=True)}
    joint = scores * columns["w"][:, None] / columns["w"].sum()

    def table(low):
        fixed, by_x, by_y = random.integers(low, 4, (3, count, len(actions)))
        has_columns = source == "values" or (source == "scores" and random.random() < 0.7)
        by_x, by_y = by_x * has_columns, by_y * (has_columns and low < 0)
        cells = {
            name: {
                action: f"{fixed[c, a]} + {by_x[c, a]} * x + y * {by_y[c, a]}"
                if has_columns
                else int(fixed[c, a])
                for a, action in enumerate(actions)
            }
            for c, name in enumerate(classes)
        }
        numbers = fixed + by_x * x[:, None, None] + by_y * y[:, None, None]
        return cells["a"] if source == "values" else cells, numbers

    (gain, gains), least_spend = table(-3), random.choice([0, -1])
    spend, spends = table(least_spend)
    stakes = {"gain": gain, "quantities": {"spend": spend}, "volume": VOLUME}
    if source != "values" and random.random() < 0.25:
        prior = (1 + random.multinomial(10 - count, np.ones(count) / count)) / 10
        joint = joint / joint.sum(axis=0) * prior
        stakes["prior"] = dict(zip(classes, prior, strict=True))
    return Job(source, classes, actions, columns, joint, gains, spends, least_spend < 0, stakes)


def _kinds(job, c, a):
    """For a class and an action: each measure's text, left open, with its top and its bottom.

    The bottom of a total is None.
    """
    count, name, action = len(job.classes), job.classes[c], job.actions[a]
    every = np.ones(len(job.actions))
    taken, assigned = np.eye(len(every))[[a, c]]
    kinds = {
        f"share({action}": (taken, every),
        f"count({action}": (taken, None),
        "mean(spend": (job.spend, every),
        "total(spend": (job.spend, None),
        "mean(loss": (-job.gain, every),
        "total(gain": (job.gain, None),
    }
    if job.source == "values":
        return kinds
    true, right = np.eye(count)[c][:, None], np.eye(count, len(every))
    assigns = right.sum(axis=0)
    return kinds | {
        f"share({action}, among={name}": (true * taken, true * every),
        f"count({action}, among={name}": (true * taken, None),
        f"mean(spend, among={name}": (true * job.spend, true * every),
        f"total(spend, among={name}": (true * job.spend, None),
        f"recall({name}": (true * assigned, true * every),
        f"miss({name}": (true * (assigns - assigned), true * every),
        f"false_alarm({name}": ((1 - true) * assigned, (1 - true) * every),
        f"precision({name}": (true * assigned, assigned),
        f"precision({name}, action={action}": (true * taken, taken),
        f"f1({name}": (2 * true * assigned, true + assigned),
        f"fbeta({name}, beta=2": (5 * true * assigned, 4 * true + assigned),
        "error(": (assigns - right, every),
        "accepted_error(": (assigns - right, assigns),
        "accuracy(": (right, every),
        "balanced_accuracy(": (right, every),
    }


def _group(job, text, tables, weight, members):
    counted = (weight * members)[:, None, None] * np.ones(job.gain.shape)
    top, bottom = tables
    if bottom is None:
        return Group(VOLUME * counted * top, weight[:, None, None] * np.ones(job.gain.shape))
    return Group(counted * top, counted * bottom, is_balanced=text.startswith("balanced"))


def _forms(job, goal, text, tables, convex, random):
    """Those that the language allows for this measure, with the commoner ones repeated."""
    is_by_action = text.startswith(("share", "count"))
    forms = ["plain"] * 3
    if goal.kind != "measure" and "=" not in text and not text.endswith("("):
        forms += ["names"] * (is_by_action or not text.startswith(("mean", "total")))
    if job.source == "table":
        return forms
    forms += ["regions"] * (goal.kind != "measure")
    is_fractional = text.startswith(("precision", "accepted", "f1", "fbeta"))
    if is_fractional and (convex or goal.ranges or random.random() < 0.8):
        return forms
    is_given_class = text.startswith(("recall", "miss", "balanced")) or (
        "among" in text and tables[1] is not None
    )
    if goal.ranges and len(job.classes) > 2 and not is_given_class:
        return forms
    is_signed = "loss" in text or "gain" in text or ("spend" in text and job.spend_has_signs)
    return [*forms, "gap", *["ratio"] * (not is_signed)]


def _measure(job, goal, random, convex):
    """Its text, and the measures that it stands for."""
    c, a = random.integers(len(job.classes)), random.integers(len(job.actions))
    kinds = _kinds(job, c, a)
    at = random.integers(len(kinds))
    text, tables = list(kinds.items())[at]
    form = random.choice(_forms(job, goal, text, tables, convex, random))
    is_rate, each = not text.startswith(("mean", "total", "count")), [tables]
    is_by_action = text.startswith(("share", "count"))
    if form == "names":
        pairs = [(c, k) for k in range(len(job.actions))]
        pairs = pairs if is_by_action else [(k, a) for k in range(len(job.classes))]
        each = [list(_kinds(job, *pair).values())[at] for pair in pairs]
        text = text.split("(")[0] + "(*"
    inside, weight = np.ones(len(job.joint), bool), np.ones(len(job.joint))
    can_count = is_by_action and "among" not in text
    if job.source != "table" and random.random() < 0.25:
        text, weight = f"{text}{', ' * (text[-1] != '(')}weight=x", job.columns["x"]
    if job.source != "table" and random.random() < 0.25:
        text, inside = f"{text} | sex=f", job.columns["sex"] == "f"
    masks = [inside]
    if form in ("regions", "gap", "ratio"):
        masks = [inside & (job.columns["region"] == region) for region in REGIONS]
    text += " | region=*)" if form == "regions" else ")"
    if form not in ("gap", "ratio"):
        groups = [_group(job, text, part, weight, mask) for part in each for mask in masks]
        return text, [Measure("plain", (group,), is_rate) for group in groups]
    least = sorted(map(sum, masks))[1] if can_count and random.random() < 0.3 else 0
    groups = [_group(job, text, tables, weight, mask) for mask in masks if mask.sum() >= least]
    text = f"{form}({text}, by=region{f', min_rows={least * job.copies}' if least else ''})"
    return text, [Measure(form, tuple(groups), is_rate or form == "ratio")]


def _objective(job, goal, random, convex):
    if job.source != "values" and not convex and random.random() < 0.04:
        everyone = np.ones(len(job.joint))
        scores = [_kinds(job, c, 0)[f"f1({name}"] for c, name in enumerate(job.classes)]
        groups = tuple(_group(job, "f1", tables, everyone, everyone) for tables in scores)
        macro = Measure("macro", groups, True)
        return "maximize macro_f1", replace(goal, kind="maximize", measure=macro)
    text, (measure,) = _measure(job, goal, random, convex)
    kind = random.choice(["maximize", "minimize"])
    kind = {"gap": "minimize", "ratio": "maximize"}.get(measure.form, kind)
    return f"{kind} {text}", replace(goal, kind=kind, measure=measure)


def _limits(job, goal, random, convex):
    """Most are met by a rule between the best one and a constant draw, and cut off the best one."""
    actions = len(job.actions)
    best = np.eye(actions)[np.einsum("rc,rca->ra", job.joint, job.gain).argmax(axis=1)]
    known = 0.4 * best + 0.6 * random.dirichlet(np.ones(actions))
    texts, limits = [], []
    for _ in range(random.choice(5, p=[0.05, 0.3, 0.3, 0.2, 0.15])):
        text, measures = _measure(job, goal, random, convex)
        form = measures[0].form
        unlimited, typical = (
            np.nan_to_num([measure.value(job.joint, rule) for measure in measures]).mean()
            for rule in (best, known)
        )
        is_cap = form == "gap" or (form != "ratio" and unlimited > typical)
        reached = [goal.worst(Limit(measure, is_cap, 0), known)[0] for measure in measures]
        is_cap, bound = _bound(measures[0], is_cap, np.nan_to_num(reached), random)
        for _ in range(1 + (random.random() < 0.08)):
            texts.append(f"{text} {'<=' if is_cap else '>='} {bound}")
            limits += [Limit(measure, is_cap, bound) for measure in measures]
    return texts, limits


def _bound(measure, is_cap, reached, random):
    """Now and then it is as tight as a bound can be, or so loose that it cannot bind."""
    chance = random.random()
    if chance < 0.12:
        return is_cap, float(measure.is_rate and not is_cap)
    if chance < 0.2 and measure.form == "plain":
        is_cap = measure.is_rate and random.random() < 0.5
        return is_cap, float(is_cap)
    steps = random.choice([10, 10_000])
    rounded = np.ceil(steps * reached.max()) if is_cap else np.floor(steps * reached.min())
    bound = float(rounded / steps)
    return is_cap, min(max(bound, 0.0), 1.0) if measure.is_rate else bound
