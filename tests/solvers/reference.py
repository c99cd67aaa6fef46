"""Any convex goal as a plain LP, with a variable for each row and action. No product code.

A rule is an array (rows, actions), and ``joint`` is P(row, class). Each constraint is written as
row @ rule <= 0, so that a ratio is optimised by scaling the rule, as Charnes and Cooper do.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np
from scipy import sparse
from scipy.optimize import linprog, minimize_scalar

_EXACT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


@dataclass(frozen=True, eq=False)
class Group:
    """A top and a bottom, each (rows, classes, actions). In a balanced one, classes count alike."""

    top: np.ndarray
    bottom: np.ndarray
    is_balanced: bool = False

    def parts(self, joint):
        if self.is_balanced:
            joint = joint / (joint * self.bottom[:, :, 0]).sum(axis=0)
        return [np.einsum("rc,rca->ra", joint, table) for table in (self.top, self.bottom)]


@dataclass(frozen=True, eq=False)
class Measure:
    """``form`` is plain, for one group, or else the gap, the ratio or the macro mean of several."""

    form: str
    groups: tuple
    is_rate: bool

    @cached_property
    def is_fractional(self):
        return bool(np.ptp(self.groups[0].bottom, axis=2).any())

    @property
    def is_convex(self):
        return self.form == "plain" or not self.is_fractional

    def value(self, joint, rule):
        """NaN where it is undefined."""
        sums = np.array([[(x * rule).sum() for x in group.parts(joint)] for group in self.groups])
        with np.errstate(invalid="ignore", divide="ignore"):
            each = sums[:, 0] / sums[:, 1]
            ratio = each.min() / each.max()
        return {"gap": np.ptp(each), "ratio": ratio}.get(self.form, each.mean())

    def rates(self, joint):
        """Each group's value as a linear function of the rule, where the bottoms are fixed."""
        parts = [group.parts(joint) for group in self.groups]
        return [top / bottom[:, 0].sum() for top, bottom in parts]

    def support(self, joint):
        """What is 0 just where the measure is undefined; None if it never is."""
        if self.form == "ratio":
            return sum(self.rates(joint))
        return self.groups[0].parts(joint)[1] if self.is_fractional else None


@dataclass(frozen=True, eq=False)
class Limit:
    measure: Measure
    is_cap: bool
    bound: float

    @property
    def sign(self):
        return 1 if self.is_cap else -1

    def rows(self, joint):
        if self.measure.form == "plain":
            top, bottom = self.measure.groups[0].parts(joint)
            return [self.sign * (top - self.bound * bottom) / (bottom.max(axis=1).sum() or 1)]
        pairs = permutations(self.measure.rates(joint), 2)
        if self.measure.form == "gap":
            return [one - two - self.bound / len(joint) for one, two in pairs]
        return [self.bound * one - two for one, two in pairs]


@dataclass(frozen=True, eq=False)
class Goal:
    """``gain`` is (rows, classes, actions). ``ranges`` has the lowest and the highest priors."""

    joint: np.ndarray
    gain: np.ndarray
    kind: str
    measure: Measure | None = None
    limits: tuple = ()
    ranges: tuple | None = None

    @property
    def sign(self):
        return -1 if self.kind in ("minimize", "minimax regret") else 1

    @cached_property
    def corners(self):
        """Those of the priors that a worst case is taken over."""
        count = self.joint.shape[1]
        low, high = self.ranges or (np.zeros(count), np.ones(count))
        found = set()
        for order in permutations(range(count)):
            prior = np.array(low, float)
            for c in order:
                prior[c] += min(high[c] - low[c], max(1 - prior.sum(), 0))
            found.add(tuple(prior.round(12)))
        return sorted(found)

    def under(self, prior):
        return self.joint / self.joint.sum(axis=0) * prior

    def _held_at(self, limit):
        if self.ranges is None or limit.measure.groups[0].is_balanced:
            return [self.joint]
        joints = [self.under(prior) for prior in self.corners]
        return [joint for joint in joints if limit.measure.groups[0].parts(joint)[1].any()]

    def worst(self, limit, rule):
        """The measure where it comes nearest to breaking the limit, and the joint there."""
        joints = self._held_at(limit)
        if limit.measure.form != "plain" and len(joints) == self.joint.shape[1] == 2:
            joints += _dips(lambda joint: -limit.sign * limit.measure.value(joint, rule), *joints)
        values = np.array([limit.measure.value(joint, rule) for joint in joints])
        at = np.argmax(np.nan_to_num(limit.sign * values, nan=-np.inf))
        return values[at], joints[at]

    def _pieces(self):
        """The linear functions whose least is to be maximised."""
        if self.measure is None:
            gain = self.gain
            if self.kind == "minimax regret":
                gain = gain - gain.max(axis=2, keepdims=True)
            joints = [self.joint] if self.kind == "bayes" else map(self.under, self.corners)
            return [np.einsum("rc,rca->ra", joint, gain) for joint in joints]
        if self.measure.is_fractional:
            return [self.sign * self.measure.groups[0].parts(self.joint)[0]]
        rates = self.measure.rates(self.joint)
        if self.measure.form == "gap":
            return [one - two for one in rates for two in rates]
        return [self.sign * rate for rate in rates]

    def value(self, rule):
        if self.measure is not None:
            return self.measure.value(self.joint, rule)
        return self.sign * min((piece * rule).sum() for piece in self._pieces())

    def loosened(self, at, step):
        limit = self.limits[at]
        bound = limit.bound + limit.sign * step
        looser = replace(limit, bound=np.clip(bound, 0, 1) if limit.measure.is_rate else bound)
        return replace(self, limits=(*self.limits[:at], looser, *self.limits[at + 1 :]))

    def is_feasible(self):
        """A limit that only an empty denominator meets is not met."""
        measures = [limit.measure for limit in self.limits] + [self.measure] * bool(self.measure)
        supports = [measure.support(self.joint) for measure in measures]
        for support in [np.ones(self.gain[:, 0].shape), *(x for x in supports if x is not None)]:
            widest = self._maximised([support])
            if widest is None or widest < 1e-9:
                return False
        return True

    def optimum(self):
        """The best value of a feasible goal."""
        if self.measure is not None and self.measure.form == "ratio":
            rates = np.array(self.measure.rates(self.joint))
            rates /= rates.sum()
            return self._maximised(rates, capped=rates)
        unit = None if self.measure is None else self.measure.support(self.joint)
        return self.sign * self._maximised(self._pieces(), unit=unit)

    def _maximised(self, pieces, capped=(), unit=None):
        """A gap or ratio can be worst between two corners, so such priors are added as needed."""
        rows = [row for x in self.limits for joint in self._held_at(x) for row in x.rows(joint)]
        compared = [x for x in self.limits if self.ranges and x.measure.form != "plain"]
        for _ in range(100):
            value, rule = _plain_lp(pieces, rows, capped, unit)
            if rule is None:
                return None
            more = [row for x in compared for row in x.rows(self.worst(x, rule)[1])]
            more = [row for row in more if (row * rule).sum() > 1e-11 * np.abs(row).sum()]
            if not more:
                return value
            rows += more
        raise AssertionError("the reference did not settle")


def _dips(function, first, last):
    """The joints between these two at which the function is least, locally."""

    def along(share):
        return np.nan_to_num(function((1 - share) * first + share * last), nan=1e9)

    grid = np.linspace(0, 1, 17)
    values = np.array([np.inf, *map(along, grid), np.inf])
    lows = np.flatnonzero((values[1:-1] < values[:-2] - 1e-13) & (values[1:-1] <= values[2:]))
    spans = [(grid[max(at - 1, 0)], grid[min(at + 1, len(grid) - 1)]) for at in lows]
    shares = [minimize_scalar(along, bounds=span, options={"xatol": 1e-7}).x for span in spans]
    return [(1 - share) * first + share * last for share in shares]


def _factor(entries):
    return 1 / max(np.abs(entries).mean(), 1e-9)


def _plain_lp(pieces, rows, capped, unit):
    """Maximise the least piece with each row at most 0. Returns that and the rule, or two Nones.

    The variables are the rule, its scale and the value. The scale is 1, unless some functions are
    ``capped`` at 1 or there is a ``unit`` that equals 1.
    """
    count, actions = pieces[0].shape
    # The solver's tolerances are absolute, so each function's entries are brought to about 1.
    size = _factor(np.array(pieces))
    below = [np.append(-size * piece, [0, 1]) for piece in pieces]
    below += [np.append(_factor(row) * row, [0, 0]) for row in rows]
    below += [np.append(size * row, [0, 0]) for row in capped]
    sums = sparse.kron(sparse.eye(count), np.ones((1, actions)))
    equal = sparse.hstack([sums, np.tile([-1, 0], (count, 1))])
    if unit is not None:
        equal = sparse.vstack([equal, np.append(size * unit, [0, 0])[None]])
    is_scaled = unit is not None or len(capped)
    result = linprog(
        np.append(np.zeros(count * actions + 1), -1),
        sparse.csr_array(np.array(below)),
        [0] * (len(pieces) + len(rows)) + [size] * len(capped),
        equal,
        [0] * count + [size] * (unit is not None),
        [(0, None)] * (count * actions) + [(0, None) if is_scaled else (1, 1), (None, None)],
        options=_EXACT,
    )
    assert result.status in (0, 2), result.message
    if result.status == 2:
        return None, None
    return -result.fun / size, result.x[:-2].reshape(count, actions) / (result.x[-2] or 1)
