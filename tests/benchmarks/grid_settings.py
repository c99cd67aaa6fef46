"""Simulated settings with a known truth, and the plain rules that a user would write for them."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

SCORES = {
    "overconfident": lambda z: expit(2 * z),
    "coarse": lambda z: np.round(expit(z), 1).clip(0.02, 0.98),
    "skewed": lambda z: expit(z) ** 2,
}
SIZES, SAMPLINGS = (300, 3_000, 30_000), ("plain", "case-control", "clustered")
_CLUSTER, _CUTS = 5, 200


class Rows(NamedTuple):
    """``chance`` is of the class 1: the truth, a label, or a model's belief."""

    score: np.ndarray
    group: np.ndarray
    amount: np.ndarray
    chance: np.ndarray
    weight: np.ndarray

    def columns(self):
        return {"p_1": self.score, "group": self.group, "amount": self.amount}


def rate(flagged, among):
    """For one rule or several: ``flagged`` is (..., rows)."""
    return flagged @ among / max(among.sum(), 1e-300)


def recall(flagged, rows):
    return rate(flagged, rows.weight * rows.chance)


def share(flagged, rows):
    return rate(flagged, rows.weight)


def precision(flagged, rows):
    with np.errstate(invalid="ignore"):
        return flagged @ (rows.weight * rows.chance) / (flagged @ rows.weight)


def recall_gap(flagged, rows):
    members = (rows.weight * rows.chance * (rows.group == g) for g in np.unique(rows.group))
    return np.ptp([rate(flagged, among) for among in members], axis=0)


class Job(NamedTuple):
    """``losses`` gives those of passing a row of class 1, and of flagging one of class 0.

    ``excess`` is how far a rule goes beyond the limit. The groups differ by up to ``shift`` in log
    odds, and ``tilt`` is the effect of the log amount, which the score leaves out.
    """

    name: str
    keywords: dict
    losses: Callable
    limit: str | None = None
    excess: Callable | None = None
    groups: int = 1
    shift: float = 0.0
    tilt: float = 0.0
    sizes: tuple = SIZES
    confidence: float | str = "average"

    def loss(self, flagged, rows):
        missed, alarm = self.losses(rows)
        extra = (1 - rows.chance) * alarm - rows.chance * missed
        return rate(flagged * extra + rows.chance * missed, rows.weight)


def _costs(missed):
    return {"loss": [[0, 1], [missed, 0]]}, lambda rows: (missed, 1)


def _gap(name, groups, shift, sizes):
    limit = "gap(recall(1), by=group) <= 5%", lambda a, rows: recall_gap(a, rows) - 0.05
    return Job(name, *_costs(1), *limit, groups, shift, sizes=sizes)


_MONEY = {"loss": {0: {0: 0, 1: 2}, 1: {0: "amount", 1: 0}}}, lambda rows: (rows.amount, 2)
JOBS = [
    Job("Accuracy", *_costs(1)),
    Job("Unequal losses", *_costs(5)),
    Job("An amount that matters", *_MONEY, tilt=-0.7),
    Job("An amount that does not", *_MONEY),
    Job("A miss cap", *_costs(1), "miss(1) <= 10%", lambda a, r: 0.9 - recall(a, r)),
    Job("A capacity", *_costs(5), "share(1) <= 15%", lambda a, r: share(a, r) - 0.15),
    Job("A precision", *_costs(5), "precision(1) >= 70%", lambda a, r: 0.7 - precision(a, r)),
    _gap("A gap, 2 groups", 2, 0.5, SIZES[1:]),
    _gap("A gap, 10 groups alike", 10, 0.0, SIZES[1:]),
    _gap("A gap, 5 groups", 5, 0.8, SIZES[1:]),
]
JOBS += [job._replace(name=f"{job.name} at 95%", confidence=0.95) for job in JOBS[4:7]]


class Cell(NamedTuple):
    job: Job
    scores: str
    size: int
    sampling: str

    def __str__(self):
        return f"{self.job.name}; {self.scores}, {self.size:,} rows, {self.sampling}"

    def source(self, count, random, repeats=1):
        """Rows with their true chances. Each ``repeats`` rows share most of their score."""
        job, units = self.job, count // repeats
        shared, group = random.normal(size=units), random.integers(job.groups, size=units)
        shared, group = np.repeat(shared, repeats), np.repeat(group, repeats)
        z = 1.5 * (0.8**0.5 * shared + 0.2**0.5 * random.normal(size=count)) - 1
        size = random.normal(size=count)
        shifts = np.linspace(-job.shift, job.shift, job.groups)
        chance = expit(z + shifts[group] + job.tilt * size)
        return Rows(SCORES[self.scores](z), group, 3 * np.exp(size), chance, np.ones(count))

    def sample(self, random, prior):
        """Labelled rows, and the keywords that tell lpdecide how they were drawn."""
        if self.sampling == "clustered":
            rows = self.source(self.size, random, _CLUSTER)
            draws = np.repeat(random.random(self.size // _CLUSTER), _CLUSTER)
            cluster = np.arange(self.size) // _CLUSTER
            return rows._replace(chance=(draws < rows.chance) * 1), {"cluster": cluster}
        rows = self.source(self.size * (1 if self.sampling == "plain" else 3), random)
        rows = rows._replace(chance=(random.random(len(rows.chance)) < rows.chance) * 1)
        if self.sampling == "plain":
            return rows, {}
        kept = np.concatenate([np.flatnonzero(rows.chance == c)[: self.size // 2] for c in (0, 1)])
        rows = Rows(*(column[kept] for column in rows))
        weight = np.where(rows.chance, prior, 1 - prior)
        return rows._replace(weight=weight / weight.mean()), {"prior": [1 - prior, prior]}


def cells():
    """Each job on each kind of score and size. The samplings take turns, as in a Latin square."""
    found = []
    for at, job in enumerate(JOBS):
        for (row, scores), (column, size) in product(enumerate(SCORES), enumerate(job.sizes)):
            sampling = SAMPLINGS[(at + row + column) % len(SAMPLINGS)]
            found.append(Cell(job, scores, size, sampling))
    return found


def _threshold(job, believed, ranking, new_ranking):
    """The cut of least loss that meets the limit on these rows, applied to the new ones."""
    cuts = np.append(np.unique(np.quantile(ranking, np.linspace(0, 1, _CUTS))), np.inf)
    flagged = (ranking >= cuts[:, None]) * 1.0
    loss = job.loss(flagged, believed)
    if job.excess is not None:
        loss = np.where(job.excess(flagged, believed) <= 0, loss, np.inf)
    return (new_ranking >= cuts[loss.argmin()]) * 1.0 if np.isfinite(loss.min()) else None


def _worth(job, rows, chance):
    missed, alarm = job.losses(rows)
    return chance * missed - (1 - chance) * alarm


def _terms(job, rows):
    groups = rows.group[:, None] == np.arange(1, job.groups)
    amounts = [np.log(rows.amount)] if "amount" in str(job.keywords) else []
    return np.column_stack([logit(rows.score.clip(1e-6, 1 - 1e-6)), *amounts, groups])


def _believing(job, rows, chance, new, new_chance):
    if job.limit is None:
        return (_worth(job, new, new_chance) > 0) * 1.0
    ranks = _worth(job, rows, chance), _worth(job, new, new_chance)
    return _threshold(job, rows._replace(chance=chance), *ranks)


class _Given(DummyClassifier):
    """Hands fairlearn the scores that it is given."""

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])


def _by_fairlearn(rows, new):
    from fairlearn.postprocessing import ThresholdOptimizer

    model = ThresholdOptimizer(
        estimator=_Given().fit([[0], [1]], [0, 1]),
        constraints="true_positive_rate_parity",
        prefit=True,
        predict_method="predict_proba",
    )
    model.fit(rows.score[:, None], rows.chance, sensitive_features=rows.group)
    return model._pmf_predict(new.score[:, None], sensitive_features=new.group)[:, 1]


def _by_mapie(job, rows, new):
    """Of the thresholds that MAPIE's tests pass, the one of least loss on the rows."""
    from mapie.risk_control import BinaryClassificationController

    risks = {
        "miss": ("recall", 0.9),
        "share": ("predicted_positive_fraction", 0.15),
        "precision": ("precision", 0.7),
    }
    controller = BinaryClassificationController(
        _Given().predict_proba, *risks[job.limit.partition("(")[0]], job.confidence, "accuracy"
    )
    cuts = np.ravel(controller.calibrate(rows.score[:, None], rows.chance).valid_predict_params)
    if not len(cuts):
        return None
    return (new.score >= cuts[job.loss((rows.score >= cuts[:, None]) * 1.0, rows).argmin()]) * 1.0


def alternatives(cell, rows, new):
    """Each plain rule's chance of flagging the ``new`` rows, or None if it finds no rule."""
    job = cell.job
    model = LogisticRegression().fit(_terms(job, rows), rows.chance, rows.weight)
    calibrated = (model.predict_proba(_terms(job, some))[:, 1] for some in (rows, new))
    ranks = (_worth(job, some, some.score) for some in (rows, new))
    found = {
        "flag nothing": np.zeros(len(new.score)),
        "flag everything": np.ones(len(new.score)),
        "the scores as they are": _believing(job, rows, rows.score, new, new.score),
        "a tuned threshold": _threshold(job, rows, *ranks),
        "calibration": _believing(job, rows, next(calibrated), new, next(calibrated)),
    }
    if job.groups > 1 and cell.sampling != "case-control":
        found["fairlearn"] = _by_fairlearn(rows, new)
    if job.confidence != "average" and cell.sampling == "plain":
        found["MAPIE"] = _by_mapie(job, rows, new)
    return found
