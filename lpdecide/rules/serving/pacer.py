"""Hold a rule's caps on a stream of records, and move their prices so that they last."""

from __future__ import annotations

import hashlib
import math
import secrets
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any

from lpdecide.errors import InputError
from lpdecide.model.measures import cap_of
from lpdecide.rules import codec, stored
from lpdecide.rules.draws import checked_seed, draw_of
from lpdecide.rules.parts import DEAREST, RuleParts
from lpdecide.rules.row_limits import row_limits
from lpdecide.rules.serving.budget import Budget, Progress
from lpdecide.rules.serving.compiled_rule import FAULTS
from lpdecide.rules.serving.row_facts import RowFacts, Uses
from lpdecide.util.text import listing

_FORMAT, _VERSION = "lpdecide pacer", 1
# Every row is surveyed until each budget has seen this many choices, and then one row in so many.
_FIRST_CHOICES, _MOST_FIRST_ROWS, _SURVEY_EVERY = 32, 2_000, 64
# A floor that cannot be met would raise its price for ever.
_MOST_SHIFT = DEAREST**0.75


class Pacer:
    """Decides a stream of records within a rule's caps. `Rule.pacer` makes one.

    It is safe to call from many threads.

    Attributes
    ----------
    volume : int
        The rows that it expects.
    rows : int
        The rows that it has decided.
    """

    def __init__(self, rule: RuleParts, volume: Any, seed: int | None) -> None:
        spec = rule.spec
        volume = spec.volume if volume is None else volume
        if isinstance(volume, bool) or not (hasattr(volume, "real") and 1 <= volume < 2**53):
            raise InputError("volume: give the number of rows to come, from 1 up")
        self.volume, self.rows, self._rule = round(volume), 0, rule
        self._seed = secrets.randbits(53) if seed is None else checked_seed(seed)
        limits = row_limits(spec, ("<=", ">="), "pacer")
        if not limits:
            raise InputError(
                "pacer: this rule has no limit on a share, count, mean or total that is known "
                "without the class; use decide_one"
            )
        # Cut-offs do not record which actions a limit of 0 bans, so no price may move them.
        others = (x for x in spec.goal.limits if all(x is not y.limit for y in limits))
        hides_ban = rule.form.ban is None and any(cap_of(limit) == 0 for limit in others)
        self._moves = bool(rule.charges) and not hides_ban
        self._budgets = [Budget(rule, limit, self.volume) for limit in limits]
        reader = rule.reader.in_full(scores=False)
        self._facts = RowFacts(replace(rule, reader=reader), self._budgets, self._moves)
        self._actions, self._lock, self._next_survey = rule.actions, threading.Lock(), 0
        self._own_draw = self._draw

    def decide(self, record: Mapping[Any, Any], *, id: Any = None) -> Hashable:
        """The action for the next record. One that is refused changes nothing.

        With an ``id``, a draw is that of `Rule.decide_one` under this pacer's seed.
        """
        random = self._own_draw if id is None else partial(draw_of, self._seed, id)
        with self._lock:
            try:
                action, costs, uses = self._facts[tuple(record)](record, random)
            except FAULTS:
                action, costs, uses = self._facts.by_reader(record, random)
            rows, least = self.rows, min(costs)
            action = wanted = costs.index(least) if least < costs[action] else action
            for budget, use in uses:
                if (use[wanted] > budget.now.left and budget.is_cap) or budget.reserves:
                    action = self._within_caps(record, random, wanted, costs, uses)
                    break
            if rows >= self._next_survey:
                self._survey(costs, uses, wanted)
            to_come, self.rows = self.volume - rows, rows + 1
            for budget, use in uses:
                now = budget.now
                if to_come > 0:
                    shift = now.shift + now.step * (use[wanted] - now.left / to_come)
                else:
                    now.left += budget.per_row
                    shift = now.shift + now.step * (use[wanted] - now.left)
                if not -budget.price <= shift <= _MOST_SHIFT:
                    shift = _MOST_SHIFT if shift > 0 else -budget.price
                now.shift, now.left = shift, now.left - use[action]
        return self._actions[action]

    @property
    def remaining(self) -> dict[str, float]:
        """``{limit: what is left}``, in rows or in the quantity. For a floor, what is owed."""
        with self._lock:
            return {
                str(x.limit.limit): max(round(x.sign * x.now.left, 9), 0.0) for x in self._budgets
            }

    def state(self) -> dict[str, Any]:
        """Plain JSON, from which ``rule.pacer(state=...)`` goes on with the same decisions."""
        with self._lock:
            budgets = [asdict(budget.now) for budget in self._budgets]
            counts = {"volume": self.volume, "rows": self.rows, "survey": self._next_survey}
        names = {"format": _FORMAT, "version": _VERSION, "rule": self._fingerprint}
        return {**names, **counts, "seed": self._seed, "budgets": budgets}

    @staticmethod
    def resumed(rule: RuleParts, state: Any) -> Pacer:
        if not (isinstance(state, Mapping) and state.get("format") == _FORMAT):
            raise InputError("state: give what Pacer.state() returned")
        if state.get("version") != _VERSION:
            raise InputError("state: it is from a newer release; upgrade lpdecide")
        pacer = Pacer(rule, state.get("volume", 0), state.get("seed", -1))
        if state.get("rule") != pacer._fingerprint:
            raise InputError("state: it was made for another rule; start afresh with a volume")
        try:
            counts = stored.array([state["rows"], state["survey"]], 2)
            pacer.rows, pacer._next_survey = (int(max(count, 0)) for count in counts)
            for budget, fields in zip(pacer._budgets, state["budgets"], strict=True):
                numbers = [fields[name] for name in asdict(budget.now)]
                budget.now = Progress(*stored.array(numbers, len(numbers)).astype(float).tolist())
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"state: it is damaged ({error!r})") from None
        return pacer

    def __reduce__(self) -> tuple[Any, ...]:
        return Pacer.resumed, (self._rule, self.state())

    def __repr__(self) -> str:
        return f"<Pacer: {self.rows:,} of {self.volume:,} rows, left {self.remaining}>"

    def _draw(self) -> float:
        return draw_of(self._seed, f"row {self.rows}")

    @cached_property
    def _fingerprint(self) -> str:
        return hashlib.sha256(codec.as_text(self._rule).encode()).hexdigest()

    def _survey(self, costs: Sequence[float], uses: Uses, best: int) -> None:
        for budget, use in uses:
            budget.survey(costs, use, best, self._moves)
        is_early = self._moves and any(x.now.choices < _FIRST_CHOICES for x in self._budgets)
        reserves = any(budget.reserves for budget in self._budgets)
        is_eager = reserves or (is_early and self.rows < _MOST_FIRST_ROWS)
        self._next_survey = self.rows + (1 if is_eager else _SURVEY_EVERY)

    def _within_caps(
        self,
        record: Any,
        random: Any,
        wanted: int,
        costs: Sequence[float],
        uses: Uses,
    ) -> int:
        """The cheapest action that leaves enough for the rows to come, or failing that the most."""
        to_come, actions = self.volume - self.rows, range(len(costs))
        caps = [(budget, use) for budget, use in uses if budget.is_cap]
        fitting, short = set(actions), [0.0 for _ in actions]
        for budget, use in caps:
            more = 0.0 if to_come > 0 else budget.per_row
            room = max(budget.now.left + budget.rounding + more, 0)
            if budget.accrues and to_come > 1:  # Later rows can make up for the least use.
                room = max(room, min(use))
            spare, size = budget.spare(max(to_come, 1)) + more, max(map(abs, use)) or 1
            for at in actions:
                short[at] += max(use[at] - max(spare, min(use)), 0) / size
                if use[at] > room:
                    fitting.discard(at)
        if not fitting:
            full = listing([str(budget.limit.limit) for budget, _ in caps])
            raise InputError(f"pacer: every action for this record would pass a cap of {full}")
        least = min(short[at] for at in fitting)
        best = sorted(at for at in fitting if math.isclose(short[at], least))
        if wanted in best:
            return wanted
        if len(best) > 1 and not self._moves:
            costs = self._facts.by_reader(record, random)[1]
        return min(best, key=costs.__getitem__)
