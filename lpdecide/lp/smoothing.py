"""Find the duals by entropic smoothing, so that one small LP finishes the job.

`soft_dual` makes the dual function smooth, at some temperature. Each stage keeps only the actions
within a few temperatures of their row's best, lets y move that far, and then cools. At last so few
pairs are left that the master can take them. Any other action that its duals prefer is added, as in
column generation.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.block import Block
from lpdecide.lp.backends import Settings
from lpdecide.lp.certificate import is_farkas_ray
from lpdecide.lp.leads import Leads, Pairs
from lpdecide.lp.master import Master, from_base, solve_master
from lpdecide.lp.program import Program
from lpdecide.lp.soft_dual import SoftDual
from lpdecide.lp.terms import Term, Worst
from lpdecide.util.arrays import Array, one_hot

# The widest lead that a stage keeps is this many temperatures, and each stage keeps fewer pairs.
_TEMPERATURES, _COOLING = 6.0, 5.0
# A dual that used this share of its reach was held by it.
_HELD = 0.99
# In a wider stage, the smoothing itself moves the duals more than its sample does.
_UNBIASED_WIDTH = 0.05
_MOST_STAGES, _MOST_LPS = 24, 8
# From this stage on, duals that still grow are tried as a proof that the limits clash.
_FIRST_RAY = 2
# The first stage keeps this many pairs for each row.
_COLD_PAIRS, _WARM_PAIRS, _FEW_CLASSES = 2.0, 0.5, 4
# A stage is smoothed on this many pairs, or on the second number for each dual. Where the
# duals swing, it gets up to so many times more.
_STAGE_PAIRS, _STAGE_PAIRS_PER_DUAL, _MOST_SAMPLES = 2_000, 100, 4
# The master gets this many pairs, or the second number for each dual, and may grow so many times.
_LP_PAIRS, _LP_PAIRS_PER_DUAL, _MOST_GROWTH = 300, 12, 30
# A row is left behind if it has no pair within this many times the stage's width.
_REACHES = 2.0
# A class whose rows count this much more than another's has so small a dual that the steps jump it.
_MOST_UNEVEN = 50.0


def applies(program: Program) -> bool:
    """Whether the duals need only be positive, and the objective's are alike and sum to 1."""
    objective = program.objective
    is_plain = type(objective) is Term or (isinstance(objective, Worst) and not objective.ranged)
    has_duals = len(program.offset) > 1
    if not (is_plain and has_duals and all(type(term) is Term for term in program.limits)):
        return False
    sizes = abs(objective.matrix).max(axis=1).toarray()
    return bool(sizes.max() <= _MOST_UNEVEN * sizes.min())


@dataclass(frozen=True, eq=False)
class Smoothing:
    """``allowed`` is (actions, rows), or None for all. ``constant`` is the other rows' activity."""

    program: Program
    block: Block
    allowed: Array | None
    constant: Array

    @cached_property
    def bounds(self) -> Array:
        return np.concatenate([np.full(len(term), term.bound) for term in self.program.terms])

    @cached_property
    def is_priced(self) -> Array:
        """A cap of 0 is a ban, with no price."""
        flags = [term.ban is None for term in self.program.terms]
        return np.repeat(flags, [len(term) for term in self.program.terms])

    @cached_property
    def is_free(self) -> Array:
        """To lower the objective's dual raises all others. With one other, that adds nothing."""
        is_single = len(self.bounds) == 2 and len(self.program.objective) == 1
        return self.is_priced & [False, True] if is_single else self.is_priced

    @cached_property
    def sizes(self) -> Block:
        return replace(self.block, x=np.abs(x)) if (x := self.block.x).min() < 0 else self.block

    def leads(self, duals: Array) -> Leads:
        return Leads.of(self.program.lagrangian(duals), self.block, self.sizes, self.allowed)

    def narrowed(self, pairs: Pairs) -> Smoothing:
        """On the rows of these pairs. The others keep their best action."""
        rows, weight = pairs.row[np.diff(pairs.row, prepend=-1) > 0], np.array(self.block.weight)
        weight[rows] = 0
        others = self.program.used_under(replace(self.block, weight=weight), pairs.best)
        allowed = None if self.allowed is None else self.allowed[:, rows]
        return Smoothing(self.program, self.block[rows], allowed, self.constant + others)

    def duals(self, start: Array | None, least_pairs: float | None = None) -> Array | None:
        """Nearly optimal duals. None where the rows tie, or the duals do not settle.

        If the limits clash, the duals grow without end, and the result is a Farkas ray.
        """
        rows = len(self.block)
        last = least_pairs or self.lp_pairs * self.quick_cooling / _COOLING
        duals, leads, pairs = self._first(start)
        trust, pushed = np.ones(len(duals)), np.zeros(len(duals))
        near, wanted = self, self.stage_pairs
        for stage in range(_MOST_STAGES):
            if (width := leads.width(pairs)) <= tol.WIDEST_TIE:
                return None
            # The later stages move the duals less than this one may, so far rows are left behind.
            is_last = pairs <= last * _COOLING / 2
            if not is_last and pairs * _REACHES < len(near.block) / 2:
                near = near.narrowed(leads.within(width * _REACHES))
                leads = near.leads(duals)
            some = leads.some_within(width, pairs, wanted)
            duals, moved = near._stage(duals, leads, width, *some, trust)
            held = np.sign(moved) * (np.abs(moved) >= _HELD)
            # A lead moves by the difference of two steps. Where that passed the width, the pairs
            # all lay to one side of the new duals, which are then less exact.
            is_centred = np.ptp(np.append(moved, 0)) <= 1
            if is_last and is_centred and not held.any():
                return duals
            if (
                held.max() > 0
                and stage >= _FIRST_RAY
                and self._clashes(ray := self.program.limit_duals(duals))
            ):
                return ray
            # A dual that swings from end to end of its reach went too far, or saw too few pairs.
            turn, pushed = held * pushed, held
            trust *= np.select([turn < 0, turn > 0], [0.5, 1.5], 1)
            wanted = min(2 * wanted, _MOST_SAMPLES * self.stage_pairs) if turn.min() < 0 else wanted
            near = self if held.any() or is_last else near
            cooling = self.quick_cooling if is_centred and width < _UNBIASED_WIDTH else _COOLING
            pairs = min(2 * pairs, _COLD_PAIRS * rows) if held.any() else max(pairs / cooling, last)
            leads = near.leads(duals)
        return None

    def _first(self, start: Array | None) -> tuple[Array, Leads, float]:
        """The duals to start from, their leads, and the number of pairs for the first stage."""
        rows = len(self.block)
        is_warm = start is not None and start[: len(self.program.objective)].any()
        # An even prior is near the worst one, unless the classes are many.
        is_near = is_warm or (not self.program.limits and len(self.bounds) <= _FEW_CLASSES)
        pairs = rows * (_WARM_PAIRS if is_near else _COLD_PAIRS)
        natural = self.program.first_duals()
        unpriced = natural - self.program.limit_duals(natural)
        # With no price on any limit, an objective may leave most rows tied.
        for duals in [start] if start is not None and is_warm else [unpriced, natural]:
            duals = np.where(self.is_priced, duals, 0)
            if (leads := self.leads(duals)).width(min(pairs, rows) / 8) > tol.WIDEST_TIE:
                break
        return duals, leads, pairs

    def _clashes(self, ray: Array) -> bool:
        return bool(self.program.limits) and is_farkas_ray(
            self.program, self.block, self.allowed, self.constant, ray
        )

    @property
    def lp_pairs(self) -> int:
        return max(_LP_PAIRS, _LP_PAIRS_PER_DUAL * len(self.bounds))

    @property
    def stage_pairs(self) -> int:
        return max(_STAGE_PAIRS, _STAGE_PAIRS_PER_DUAL * len(self.bounds))

    @property
    def quick_cooling(self) -> float:
        """A stage's duals err by about 1 / sqrt(its pairs for each dual) of its width."""
        return _COOLING * np.sqrt(self.stage_pairs / (_STAGE_PAIRS_PER_DUAL * len(self.bounds)))

    def _stage(
        self, start: Array, leads: Leads, width: float, pairs: Pairs, stride: int, trust: Array
    ) -> tuple[Array, Array]:
        """The best duals within the reach of these pairs, and the share of it that each used."""
        # The best actions are counted on all rows, and the smoothing on a sample if they are many.
        program, (best, row, action) = self.program, pairs
        if not len(row):
            return start, np.zeros(len(start))
        activity = program.used_under(self.block, best) + self.constant + program.offset
        heat = leads.size[row] * self.block.weight[row] * (width / _TEMPERATURES)
        moves = program.moves.between(self.block, row, best[row], action)
        dual = SoftDual(activity - self.bounds, moves, row, heat, stride, len(program.objective))
        reach, scale = dual.units(start, program.natural_duals, _TEMPERATURES)
        return dual.maximised(start, reach * trust * self.is_free, scale)

    def optimum(self, duals: Array, settings: Settings) -> tuple[Array, Master] | None:
        """The exact optimum, from duals that are near it. None if the pairs do not settle."""
        leads, pairs = self.leads(duals), float(self.lp_pairs)
        base, actions = leads.best, self.program.shape[2]
        constant = self.constant + self.program.used_under(self.block, base)
        kept = np.empty(0, np.intp)  # Each pair as row * actions + action.
        for _ in range(_MOST_LPS):
            near = leads.within(leads.width(pairs))
            rows = np.union1d(near.row, np.flatnonzero(leads.best != base))
            more = [rows * actions + own[rows] for own in (base, leads.best)]
            kept = np.unique(np.concatenate([kept, near.row * actions + near.action, *more]))
            if len(kept) > _MOST_GROWTH * self.lp_pairs:
                return None
            row, action = np.divmod(kept, actions)
            columns = from_base(self.program, self.block, base, row, action)
            sets, is_base = np.unique(row, return_inverse=True)[1], action == base[row]
            result = solve_master(self.program, columns, sets, settings, constant, base=is_base)
            if not result.feasible:
                pairs *= _COOLING
                continue
            leads, chosen = self.leads(result.duals), base.copy()
            is_used = result.weights > tol.DIFFERENCED
            chosen[row[is_used]] = action[is_used]
            wrong = np.flatnonzero(chosen != leads.best)
            wrong = wrong[leads.at(wrong, chosen[wrong]) > tol.CANCELLED]
            # What the master could have mended and did not is too small for it to see.
            if np.isin(wrong * actions + leads.best[wrong], kept).all():
                shares = one_hot(base, actions)
                shares[action, row] = result.weights
                return shares, result
        return None
