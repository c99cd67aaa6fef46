"""The best tree for a program, with a bound.

Column generation prices the limits: a small LP mixes the trees found so far, and its duals give
the costs for the next tree. That proves a bound, but a mixture reaches it and one tree may not. Up
to depth 2, `joining` closes that gap. Deeper trees start from those in the mixture, and are
improved by `local_search`. Last, each cut moves to its best place between the bins.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.errors import InputError, SolverError
from lpdecide.lp.backends import Settings
from lpdecide.lp.master import solve_master
from lpdecide.lp.outcome import NoRule, Proof, Unsolved, is_proved
from lpdecide.lp.program import Program
from lpdecide.rules.tree_nodes import Leaf, Node, depth_of
from lpdecide.trees.incumbent import Incumbent
from lpdecide.trees.joining import Join
from lpdecide.trees.least_cost_tree import EXACT_DEPTH, LeastCostTree
from lpdecide.trees.local_search import LocalSearch, is_linear
from lpdecide.trees.tree_rows import TreeRows
from lpdecide.util.arrays import Array
from lpdecide.util.progress import Clock

# The largest search: the numbers in a histogram, and the additions of one search at fixed costs.
MAX_NUMBERS, MAX_STEPS = 200_000_000, 10**12
# Below this many additions, about a second's, a deeper search starts from the best of depth 3.
_QUICK_STEPS = 2 * 10**9
# Pricing stops after so many trees, or once the bound is near beside the incumbent's distance.
_MOST_PRICES, _NEAR = 100, 0.02
_MOST_STARTS = 3


class _Priced(NamedTuple):
    """``bound`` holds for every tree of the depth that was priced. ``mixed`` are the LP's trees."""

    duals: Array
    costs: LeastCostTree
    bound: float
    mixed: list[Node]


class TreeSearch:
    """``tallies`` keeps every tree that was counted, so that later programs start from them."""

    def __init__(self, rows: TreeRows) -> None:
        self.rows, self.size = rows, rows.size
        self.tallies: dict[Node, Array] = {}
        self._mass = np.repeat(rows.block.absolute().mass(rows.shape[0]).ravel(), rows.shape[2])

    def best(
        self, program: Program, backend: str, clock: Clock, is_thorough: bool = True
    ) -> tuple[Node, Proof]:
        """Raises `NoRule`. Unless it ``is_thorough``, past depth 2 it only improves old trees."""
        self._refuse_large(program)
        sizes = abs(program.matrix) @ self._mass
        run = _Run(self, _without_bans(program, sizes), tol.SUMMED * sizes, backend, clock)
        try:
            run.search(is_thorough)
        except KeyboardInterrupt:
            clock.stop()
        tree, value = run.incumbent.tree, run.incumbent.value
        if tree is None:
            raise NoRule(proved=run.is_complete)
        tally = self.tallies[tree]
        gap = 0.0 if run.is_complete else max(value - run.bound, 0.0)
        size = float((np.abs(program.unshifted) * np.abs(tally)).sum()) or abs(value)
        how = "column generation" if not is_linear(program) else "histograms"
        known = gap if np.isfinite(gap) else None
        method = f"a search among the trees of {self.size}"
        return tree, Proof(tally, known, is_proved(known, size), how, method, run.duals)

    def steps(self, depth: int) -> int:
        """About the additions that one exact search at fixed costs takes."""
        grid, actions = self.rows.grid, self.rows.shape[2]
        return actions * (len(grid) ** depth + len(self.rows) * len(grid.columns) ** depth)

    def _refuse_large(self, program: Program) -> None:
        (strata, width, actions), grid = self.rows.shape, self.rows.grid
        depth = self.size.depth if self.size.depth <= EXACT_DEPTH else 2
        channels = actions if is_linear(program) else max(actions, strata * (width + 1))
        bins = int(grid.steps.first_bin[-1])
        numbers = bins * (bins if depth > 1 or not is_linear(program) else 1) * channels
        subtrees = 0 if is_linear(program) else len(grid) * actions**2 * len(program.offset)
        if max(numbers, subtrees) > MAX_NUMBERS or self.steps(depth) > MAX_STEPS:
            groups = f", in {strata:,} groups" * (strata > 1)
            raise InputError(
                f"tree: depth {self.size.depth} on {len(grid):,} questions about "
                f"{len(grid.columns):,} columns, with {actions:,} actions{groups}, is past the "
                f"limit of {MAX_NUMBERS:,} numbers or {MAX_STEPS:.0e} steps; name fewer columns, "
                "or lower cuts or depth"
            )


def _without_bans(program: Program, sizes: Array) -> Program:
    """A leaf cannot ban an action for one row, so a cap of 0 is a limit like any other."""
    limits = [
        term
        if term.ban is None
        else replace(term, ban=None, size=tol.PRINTED * float(part.max()) or 1.0)
        for term, part in list(program.split(sizes))[1:]
    ]
    return replace(program, limits=tuple(limits), ban=None)


class _Run:
    """One program's search. It ``is_complete`` once no tree on the grid can beat the incumbent."""

    def __init__(
        self, search: TreeSearch, program: Program, rounding: Array, backend: str, clock: Clock
    ) -> None:
        self.trees, self.rows, self.size = search, search.rows, search.size
        self.program, self.clock = program, clock
        # The LPs are tiny and many, and scipy sets one up soonest.
        self.settings = Settings("cvxpy" if backend == "cvxpy" else "scipy")
        self.incumbent = Incumbent(self.rows, program, search.tallies, rounding)
        self.duals, self.bound, self.is_complete = program.first_duals(), -np.inf, False

    def search(self, is_thorough: bool) -> None:
        depth, incumbent = self.size.depth, self.incumbent
        for tree in [*map(Leaf, range(self.program.shape[2])), *self.trees.tallies]:
            incumbent.offer(tree)
        if depth > 2 and not is_thorough:
            priced = self._priced(depth, may_add=False)
            self._improve(priced)
        if depth <= 2 or is_thorough or incumbent.tree is None:
            priced = self._shallow(min(depth, 2))
            is_quick = self.trees.steps(EXACT_DEPTH) < _QUICK_STEPS
            for deeper in sorted({depth, EXACT_DEPTH if is_quick else depth}) if depth > 2 else ():
                priced = self._deep(deeper)
        if incumbent.tree is not None:
            moves = LocalSearch(incumbent, priced.costs, priced.duals)
            moves.improve(incumbent.tree, [moves.move_cut])

    def _shallow(self, depth: int) -> _Priced:
        priced, is_whole = self._priced(depth), depth == self.size.depth
        is_done = is_linear(self.program) or priced.bound >= self.incumbent.to_beat
        if not is_done:
            rows, rest = np.arange(len(self.rows)), self.program.offset
            join = Join(self.incumbent, priced.costs, priced.duals, rows, rest, lambda tree: tree)
            # As a start for deeper trees, a good one will do.
            is_done = join.search(depth, min(self.size.leaves, 4), np.inf if is_whole else 1e6)
        self.is_complete = is_whole and is_done
        return priced

    def _deep(self, depth: int) -> _Priced:
        priced = self._priced(depth)
        self.is_complete = depth == self.size.depth and priced.bound >= self.incumbent.to_beat
        if not self.is_complete:
            self._improve(priced)
        return priced

    def _improve(self, priced: _Priced) -> None:
        starts = [self.incumbent.tree, *priced.mixed[:_MOST_STARTS]]
        for start in dict.fromkeys(filter(None, starts)):
            moves = LocalSearch(self.incumbent.afresh(), priced.costs, priced.duals)
            try:
                moves.improve(start, [moves.replace_subtree, moves.change_question])
            finally:
                if moves.incumbent.tree is not None:
                    self.incumbent.offer(moves.incumbent.tree)

    def _priced(self, depth: int, may_add: bool = True) -> _Priced:
        """The bound is infinite if even a mixture of such trees cannot meet the limits."""
        program, best = self.program, None
        for _ in range(_MOST_PRICES):
            duals, value, mixed = self._mixture(depth)
            costs = LeastCostTree(self.rows, program.lagrangian(duals), self.clock)
            constant = float(duals @ program.offset) - program.room(duals)
            if not may_add or (self.clock.is_up and self.incumbent.tree and depth > 2):
                best = best or _Priced(duals, costs, -np.inf, mixed)
                break
            tree = self.rows.simplified(costs.best(depth, self.size.leaves))
            is_new = tree not in self.trees.tallies
            self.incumbent.offer(tree)
            bound = float(duals @ self.incumbent.activity(tree)) - program.room(duals)
            if not (costs.is_exact and depth <= EXACT_DEPTH):
                bound = costs.bound_by_row() + constant
            if value is None:  # These duals price only the limits.
                is_proof = bound > float(np.abs(duals) @ self.incumbent.rounding)
                if is_proof or not is_new or self.clock.is_up:
                    return self._unpriced(np.inf if is_proof else -np.inf, [tree, *mixed])
                continue
            if best is None or bound > best.bound or depth > EXACT_DEPTH:
                best = _Priced(duals, costs, bound, mixed)
            best = best._replace(mixed=[*mixed[: _MOST_STARTS - 1], tree])
            if depth == self.size.depth:
                self.bound = max(self.bound, bound)
            reached = float(duals @ self.incumbent.activity(tree)) - program.room(duals)
            is_near = value - max(reached, best.bound) <= _NEAR * (self.incumbent.value - value)
            if (
                not is_new
                or is_linear(program)
                or self.clock.is_up
                or (is_near and self.incumbent.tree)
            ):
                break
        if best is None:
            return self._unpriced(-np.inf, [])
        self.duals = best.duals
        return best

    def _unpriced(self, bound: float, mixed: list[Node]) -> _Priced:
        duals = self.program.first_duals()
        return _Priced(
            duals,
            LeastCostTree(self.rows, self.program.lagrangian(duals), self.clock),
            bound,
            mixed,
        )

    def _mixture(self, depth: int) -> tuple[Array, float | None, list[Node]]:
        """The best mixture's duals, its value if it meets the limits, and its trees by weight."""
        program = self.program
        if is_linear(program):
            return np.ones(1), self.incumbent.value, []
        trees = [tree for tree in self.trees.tallies if depth_of(tree) <= depth]
        columns = (
            program.matrix @ np.reshape([self.trees.tallies[t] for t in trees], (len(trees), -1)).T
        )
        with suppress(Unsolved, SolverError):
            one_set = np.zeros(len(trees), np.intp)
            master = solve_master(program, sparse.csc_array(columns), one_set, self.settings)
            duals, weights = program.repaired(master.duals), master.weights
            mixed = [trees[at] for at in np.argsort(-weights, kind="stable") if weights[at] > 0]
            if not master.feasible:
                return program.limit_duals(duals), None, mixed
            return duals, float(program.value(columns @ weights + program.offset)), mixed
        return self.duals, -np.inf, []  # Any duals give a bound.
