"""Find the duals by entropic smoothing with geometric cooling, so that one small LP ends the job.

`soft_dual` makes the dual function smooth at some temperature. A *stage* keeps the pairs of row and
action with the least reduced costs, sets the temperature by the largest of those, and maximises the
smooth function within a trust region. The number of pairs is thus the whole schedule:

- A stage that ends inside its trust region *cools*: the next has a fixed share of its pairs.
- A stage that ends on the boundary *reheats*: the next has twice its pairs.
- If cooling keeps being undone by reheating, the duals are going round a cycle, and we give up.

At last so few pairs are left that the master can take them. Any other action that its duals prefer
is added, as in column generation.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.argmin import spans
from lpdecide.core.block import Block
from lpdecide.lp.backends import Settings
from lpdecide.lp.certificate import is_farkas_ray
from lpdecide.lp.master import Master, from_base, solve_master
from lpdecide.lp.program import Program
from lpdecide.lp.reduced_costs import NearPairs, ReducedCosts
from lpdecide.lp.soft_dual import SoftDual
from lpdecide.lp.terms import Term, Worst
from lpdecide.util.arrays import Array, one_hot

# The largest reduced cost in a stage is this many temperatures, so pairs left out hardly count.
_TEMPERATURES = 6.0
# Cooling divides the number of pairs by this.
_COOLING = 5.0
# A dual that moved this share of its trust region counts as stopped by the boundary.
_ON_BOUNDARY = 0.99
# Runs that settle seldom undo a cooling more than once, or take half this many stages.
_MOST_RELAPSES, _MOST_STAGES = 1, 24
# From this stage on, rising duals are tried as a proof that the limits clash. That takes a pass.
_FIRST_RAY = 2
# The first stage keeps this many pairs for each row: without a guess at the duals, and with one.
_COLD_PAIRS, _WARM_PAIRS = 2.0, 0.5
# For maximin on up to this many classes, an even prior is as good as a guess.
_FEW_CLASSES = 4
# A stage is smoothed on a sample of this many pairs for each dual, and the master gets this many.
# With few duals both are cheap, so they count as at least the third number.
_SAMPLED_PER_DUAL, _MASTER_PER_DUAL, _LEAST_DUALS = 100, 12, 25
# Where the duals swing, the sample grows to at most so many times its first size.
_MOST_SAMPLES = 4
# The master is solved at most so many times, and may grow to so many times its first size.
_MOST_LPS, _MOST_GROWTH = 8, 30
# A class whose rows count this much more than another's has so small a dual that the steps jump it.
_MOST_UNEVEN = 50.0


def applies(program: Program) -> bool:
    """Whether a box can hold the duals: the limits are linear, and the objective is linear or the
    worst of some classes of like size.
    """
    objective = program.objective
    is_plain = type(objective) is Term or (isinstance(objective, Worst) and not objective.ranged)
    has_duals = len(program.offset) > 1
    if not (is_plain and has_duals and all(type(term) is Term for term in program.limits)):
        return False
    if len(objective) == 1:
        return True
    sizes = abs(objective.matrix).max(axis=1).toarray()
    return bool(sizes.max() <= _MOST_UNEVEN * sizes.min())


@dataclass(frozen=True, eq=False)
class Smoothing:
    """``allowed`` is (actions, rows), or None for all. ``constant`` is the other rows' activity.

    ``near`` says that the start is so good that the first stage can be the last.
    """

    program: Program
    block: Block
    allowed: Array | None
    constant: Array
    near: bool = False

    @cached_property
    def _bounds(self) -> Array:
        return np.concatenate([np.full(len(term), term.bound) for term in self.program.terms])

    @cached_property
    def _is_priced(self) -> Array:
        """Which constraints have a dual. A cap of 0 is a ban, and has none."""
        flags = [term.ban is None for term in self.program.terms]
        return np.repeat(flags, [len(term) for term in self.program.terms])

    @cached_property
    def _may_move(self) -> Array:
        """Which duals a stage may move.

        Lowering the objective's dual raises all the others at once. If there is only one other,
        that is no new direction.
        """
        is_single = len(self._bounds) == 2 and len(self.program.objective) == 1
        return self._is_priced & [False, True] if is_single else self._is_priced

    @cached_property
    def _absolute(self) -> Block:
        return self.block.absolute()

    @property
    def _master_pairs(self) -> int:
        return _MASTER_PER_DUAL * max(len(self._bounds), _LEAST_DUALS)

    def reduced_costs(self, duals: Array) -> ReducedCosts:
        table = self.program.lagrangian(duals)
        return ReducedCosts.of(table, self.block, self._absolute, self.allowed)

    def duals(self, start: Array | None, last_pairs: float | None = None) -> Array | None:
        """Nearly optimal duals. None where the rows tie, or the duals do not settle.

        Cooling ends at about ``last_pairs``, which by default is what the master can take. If the
        limits clash, the duals grow without end, and the result is a Farkas ray.
        """
        sampled = _SAMPLED_PER_DUAL * max(len(self._bounds), _LEAST_DUALS)
        most_sampled = _MOST_SAMPLES * sampled
        # A stage's duals err by about 1 / sqrt(its sampled pairs for each dual) of its width, so
        # with few duals the last stage can be that much wider than the master.
        accuracy = np.sqrt(max(_LEAST_DUALS / len(self._bounds), 1))
        last_pairs = last_pairs or self._master_pairs * accuracy
        few_enough = last_pairs * _COOLING / 2
        duals, reduced, pairs = self._first_stage(start)
        pairs = min(pairs, few_enough) if self.near else pairs
        radius, last_side = np.ones(len(duals)), np.zeros(len(duals))
        has_cooled, relapses = False, 0
        for stage in range(_MOST_STAGES):
            if (width := reduced.width(pairs)) <= tol.WIDEST_TIE:
                return None
            near = reduced.sample_within(width, pairs, sampled)
            duals, step = self._stage(duals, reduced, width, near, radius)
            # The side of its trust region at which each dual stopped, or 0 if it stayed inside.
            side = np.sign(step) * (np.abs(step) >= _ON_BOUNDARY)
            if side.any():
                keeps_rising = stage >= _FIRST_RAY and side.max() > 0
                if keeps_rising and self._clashes(ray := self.program.limit_duals(duals)):
                    return ray
                relapses += has_cooled
                if relapses > _MOST_RELAPSES:
                    return None
                # A dual that swings from side to side went too far, or saw too few pairs. One that
                # presses on the same side again needs more room.
                turn = side * last_side
                radius *= np.select([turn < 0, turn > 0], [0.5, 1.5], 1)
                if turn.min() < 0:
                    sampled = min(2 * sampled, most_sampled)
                pairs = min(2 * pairs, _COLD_PAIRS * len(self.block))
            elif pairs <= few_enough and _is_centred(step):
                return duals
            else:
                pairs = max(pairs / _COOLING, last_pairs)
            has_cooled, last_side = not side.any(), side
            reduced = self.reduced_costs(duals)
        return None

    def _first_stage(self, start: Array | None) -> tuple[Array, ReducedCosts, float]:
        """The duals to start from, their reduced costs, and the number of pairs to keep."""
        rows = len(self.block)
        if start is not None and start[: len(self.program.objective)].any():
            guesses, pairs = [start], _WARM_PAIRS * rows
        else:
            # With no price on any limit, an objective may leave most rows tied.
            natural = self.program.first_duals()
            guesses = [natural - self.program.limit_duals(natural), natural]
            is_near = not self.program.limits and len(self._bounds) <= _FEW_CLASSES
            pairs = (_WARM_PAIRS if is_near else _COLD_PAIRS) * rows
        for guess in guesses:
            duals = np.where(self._is_priced, guess, 0)
            reduced = self.reduced_costs(duals)
            if reduced.width(min(pairs, rows) / 8) > tol.WIDEST_TIE:
                break
        return duals, reduced, pairs

    def _clashes(self, ray: Array) -> bool:
        return bool(self.program.limits) and is_farkas_ray(
            self.program, self.block, self.allowed, self.constant, ray
        )

    def _stage(
        self, start: Array, reduced: ReducedCosts, width: float, near: NearPairs, radius: Array
    ) -> tuple[Array, Array]:
        """The best duals in the trust region, and each one's step as a share of that region."""
        program, best, (row, action, stride) = self.program, reduced.best, near
        if not len(row):
            return start, np.zeros(len(start))
        # The best actions are counted on all the rows, and only the smoothing on the sample.
        activity = program.used_under(self.block, best) + self.constant + program.offset
        temperature = reduced.size[row] * self.block.weight[row] * (width / _TEMPERATURES)
        moves = program.moves.between(self.block, row, best[row], action)
        slope = activity - self._bounds
        dual = SoftDual(slope, moves, row, temperature, stride, len(program.objective))
        reach, scale = dual.step_sizes(start, program.natural_duals, _TEMPERATURES)
        return dual.maximised(start, reach * radius * self._may_move, scale)

    def optimum(self, duals: Array, settings: Settings) -> tuple[Array, Master] | None:
        """The exact optimum, by column generation from duals that are near it.

        None if that would take too many columns or too many LPs.
        """
        program, actions = self.program, self.program.shape[2]
        reduced, pairs = self.reduced_costs(duals), float(self._master_pairs)
        base = reduced.best
        constant = self.constant + program.used_under(self.block, base)
        kept = np.empty(0, np.intp)  # Each pair as row * actions + action.
        for _ in range(_MOST_LPS):
            near = reduced.within(reduced.width(pairs))
            rows = np.union1d(near.row, np.flatnonzero(reduced.best != base))
            more = [rows * actions + taken[rows] for taken in (base, reduced.best)]
            kept = np.unique(np.concatenate([kept, near.row * actions + near.action, *more]))
            if len(kept) > _MOST_GROWTH * self._master_pairs:
                return None
            row, action = np.divmod(kept, actions)
            columns = from_base(program, self.block, base, row, action)
            sets, is_base = np.unique(row, return_inverse=True)[1], action == base[row]
            result = solve_master(program, columns, sets, settings, constant, base=is_base)
            if not result.feasible:
                pairs *= _COOLING
                continue
            chosen, is_used = base.copy(), result.weights > tol.DIFFERENCED
            chosen[row[is_used]] = action[is_used]
            # If the master had the better action and did not take it, the gain is mere rounding.
            if np.isin(self._better_pairs(reduced, duals, result.duals, chosen), kept).all():
                shares = one_hot(base, actions)
                shares[action, row] = result.weights
                return shares, result
            duals, reduced = result.duals, self.reduced_costs(result.duals)
        return None

    def _better_pairs(self, reduced: ReducedCosts, old: Array, new: Array, chosen: Array) -> Array:
        """The best pairs at the new duals, of the rows whose chosen action then costs more.

        ``reduced`` is at the old duals. A row is priced again only if the step can close its lead.
        """
        step = self.program.lagrangian(new - old)
        reach = self._absolute.costs(spans(step))[0]
        may_change = reduced.leads <= reach
        if not len(rows := np.flatnonzero(may_change | (chosen != reduced.best))):
            return rows
        allowed = None if self.allowed is None else self.allowed[:, rows]
        now = replace(self, block=self.block[rows], allowed=allowed).reduced_costs(new)
        is_wrong = now.at(np.arange(len(rows)), chosen[rows]) > tol.CANCELLED
        return (rows * self.program.shape[2] + now.best)[is_wrong]


def _is_centred(step: Array) -> bool:
    """Whether the pairs of a stage still lie on both sides of its new duals.

    A reduced cost changes by the difference of two duals' steps. If that is more than the stage's
    width, all its pairs lie to one side, and the duals are less exact.
    """
    return bool(np.ptp(np.append(step, 0)) <= 1)
