"""The root search for the offsets: a damped secant for each constraint, inside a bracket.

A plain constraint  M E <= b  becomes  M E + d <= b.  A fractional one,  n - b m <= 0,  becomes
n - (b - d) m <= 0, since no price makes a rule choosier than the bound that it is priced at.
The search is for the offsets d at which each residual, a count less its target, is 0.

The LP holds the other limits while one offset moves, so each residual depends mostly on its own
offset and falls as that rises. The Jacobian is thus nearly diagonal, and Broyden's update of a
diagonal is one secant for each constraint (Wegstein's method). It has three safeguards:

- A count is a staircase, whose secants can be flat or steep. So the gain, which is the inverse of
  the slope, at most doubles or halves in a step.
- While only one offset moves, the signs of its residuals bracket the root. A step that would leave
  the bracket bisects it instead (Dekker's method).
- Where the model has no rule, the search backtracks half way to offsets at which it had one.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.learning.margins import Margins
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Gap
from lpdecide.util.arrays import Array


class Offsets:
    """The state of the search. Each array has an entry for each constraint.

    ``now`` is to be tried next. ``safe`` holds offsets at which the model is known to have a rule,
    and ``residuals`` what was counted there. The root lies between ``low`` and ``high``.
    """

    def __init__(self, margins: Margins) -> None:
        self.margins, self.is_fractional = margins, margins.is_fractional
        self.now = np.where(self.is_fractional, 0, margins.fixed)
        self.safe: Array | None = None
        self.residuals: Array | None = None
        self.gain = np.ones(len(self.now))
        self.forget_brackets()

    def forget_brackets(self) -> None:
        """For when the residuals have changed. A fractional cap stays between 0 and 1."""
        self.low = np.where(self.is_fractional, self.margins.caps - 1, -np.inf)
        self.high = np.where(self.is_fractional, self.margins.caps, np.inf)

    def program(self) -> Program:
        slopes = None
        if self.is_fractional.any():
            slopes = sparse.csr_array(self.margins.denominators * self.now[:, None])
        return self.margins.program.shifted(np.where(self.is_fractional, 0, self.now), slopes)

    def leverage(self, tally: Array) -> Array:
        """How much a unit of offset adds to the activity, for a rule that has enough rows."""
        margins = self.margins
        sizes = np.maximum(margins.denominators @ tally.ravel(), margins.least_denominators)
        return np.where(self.is_fractional, np.maximum(sizes, margins.row), 1)

    def admit(self, expected: Array) -> None:
        """Take as safe the offsets under which a rule with this tally would meet the limits."""
        program = self.margins.program
        parts = [
            activity.mean() - activity
            if isinstance(term, Gap)
            else np.minimum(term.bound - activity, 0)
            for term, activity in program.split(program.activity(expected))
        ]
        parts[0] = np.zeros(len(program.objective))
        self.safe = np.concatenate(parts) / self.leverage(expected)

    def backtrack(self) -> None:
        """The model has no rule at ``now``."""
        assert self.safe is not None
        moved = self.now != self.safe
        if moved.sum() == 1:
            self.high = np.where(self.now > self.safe, self.now, self.high)
        if self.residuals is not None:
            self.gain[moved] /= 2
        self.now = (self.now + self.safe) / 2

    def step(
        self, residuals: Array, moves: Array, expected: Array, counted: Array, damped: bool
    ) -> None:
        """Move the offsets that ``moves`` marks, given the rule's two tallies at ``now``.

        ``residuals`` says how much each activity in the model should rise. Unless the step is
        ``damped``, no gain falls and no bracket holds it back.
        """
        residuals = residuals / self.leverage(expected)
        if self.residuals is None:
            self.gain = self._first_gain(expected, counted)
        else:
            self.gain = self._secant_gain(residuals, least=self.gain / 2 if damped else self.gain)
        if not damped or (moves | self._moved()).sum() > 1:
            self.forget_brackets()
        self.low = np.where(moves & (residuals > 0), self.now, self.low)
        self.high = np.where(moves & (residuals < 0), self.now, self.high)
        target = self.now + self.gain * residuals
        end = np.where(residuals > 0, self.high, self.low)
        overshoots = np.abs(target - self.now) >= np.abs(end - self.now)
        target = np.where(overshoots, (self.now + end) / 2, target)
        self.safe, self.residuals = self.now, residuals
        self.now = np.where(moves, target, self.now)

    def _moved(self) -> Array:
        """Which offsets differ from those of the last rule that was counted."""
        if self.residuals is None:
            return np.zeros(len(self.now), bool)
        return self.now != self.safe

    def _first_gain(self, expected: Array, counted: Array) -> Array:
        """Where the labels show twice the model's events, a count moves twice as fast as it."""
        margins = self.margins
        events = margins.program.matrix.maximum(0)
        modelled, seen = (events @ np.abs(t.ravel()) + margins.row for t in (expected, counted))
        return np.where(margins.in_gap, 1, np.minimum(modelled / np.maximum(seen, tol.TINY), 1))

    def _secant_gain(self, residuals: Array, least: Array) -> Array:
        """A residual that did not fall gives no slope, and its gain doubles."""
        assert self.safe is not None
        assert self.residuals is not None
        run, fall = self.now - self.safe, self.residuals - residuals
        secant = np.divide(run, fall, out=np.full(len(run), np.inf), where=run * fall > 0)
        return np.where(self._moved(), np.clip(secant, least, 2 * self.gain), self.gain)
