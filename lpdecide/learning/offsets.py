"""The offset of each constraint in the model, and how it is stepped.

A plain constraint  M E <= b  becomes  M E + d <= b.  A fractional one,  n - b m <= 0,  becomes
n - (b - d) m <= 0, since no price makes a rule choosier than the bound that it is priced at.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.learning.margins import Margins
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Gap
from lpdecide.util.arrays import Array

# A step grows by this while its error keeps its sign, up to so many times the error.
_GROWTH, _LARGEST_GAIN = 1.4, 4.0
# A fractional bound that leaves too few rows is loosened by this share, and a point.
_LOOSER = 0.3


class Offsets:
    """``safe`` holds offsets at which the model is known to have a rule."""

    def __init__(self, margins: Margins) -> None:
        self.margins, self.is_fractional = margins, np.diff(margins.denominators.indptr) > 0
        self.now = np.where(self.is_fractional, 0, margins.fixed)
        self.safe: Array | None = None
        self.gain, self.last_error = np.ones(len(self.now)), np.zeros(len(self.now))

    def program(self) -> Program:
        slopes = None
        if self.is_fractional.any():
            slopes = sparse.csr_array(self.margins.denominators * self.now[:, None])
        return self.margins.program.shifted(np.where(self.is_fractional, 0, self.now), slopes)

    def leverage(self, expected: Array) -> Array:
        """How much a unit of offset adds to the activity."""
        sizes = np.maximum(self.margins.denominators @ expected.ravel(), 10 * self.margins.row)
        return np.where(self.is_fractional, sizes, 1)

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

    def back_off(self) -> None:
        assert self.safe is not None
        self.gain[(self.now != self.safe) & (self.last_error != 0)] /= 2
        self.now = (self.now + self.safe) / 2

    def step(self, errors: Array, expected: Array, counted: Array, may_shrink: bool) -> None:
        """``errors`` is how much each activity in the model should rise; 0 where it may stay."""
        margins, moves = self.margins, errors != 0
        if not self.last_error.any():
            # Where the labels show twice the model's events, the model's bound should be halved.
            events = margins.program.matrix.maximum(0)
            ours, theirs = (events @ np.abs(t.ravel()) + margins.row for t in (expected, counted))
            ratio = np.clip(ours / np.maximum(theirs, tol.TINY), 0.25, 2)
            self.gain = np.where(margins.in_gap, 1, ratio)
        turn = np.sign(errors * self.last_error)
        self.gain *= np.select([turn > 0, (turn < 0) & may_shrink], [_GROWTH, 0.5], 1)
        self.gain = np.minimum(self.gain, _LARGEST_GAIN)
        self.last_error = np.where(moves, errors, self.last_error)
        steps = self.gain * errors / self.leverage(expected)
        room = margins.caps - self.now
        steps = np.where(self.is_fractional, np.minimum(steps, room * 2 / 3), steps)
        # With so few rows in a denominator, a rule without a single event would still fail.
        too_few = margins.caps * (margins.denominators @ counted.ravel()) <= margins.fixed
        too_few &= self.is_fractional & margins.moving & (margins.fixed > 0)
        self.safe, self.now = self.now, self.now + np.where(too_few, -_LOOSER * room - 0.01, steps)
