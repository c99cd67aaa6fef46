"""When no rule meets the limits: a smallest set that clashes, and what each could reach."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, combinations, count, islice

from lpdecide import tolerances as tol
from lpdecide.errors import InfeasibleError, SolverError
from lpdecide.lp.outcome import NoRule, OutOfTime, Proof
from lpdecide.model.goal import Goal, Objective
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient
from lpdecide.model.ranges import at_worst_prior, is_ranged
from lpdecide.model.vocabulary import share
from lpdecide.results.figures import Clash
from lpdecide.rules.words import shortened
from lpdecide.solvers.answer import Answer, Fit
from lpdecide.solvers.reduction import needs_scan
from lpdecide.solvers.seen_limits import stand_in
from lpdecide.util.arrays import Array
from lpdecide.util.progress import Clock, doing
from lpdecide.util.text import printable

# With more limits than this many subsets cover, the set is one from which none can be dropped.
_MOST_SUBSETS = 130
# Each limit of a clash takes a solve to explain. A larger clash is only listed, and so is one
# whose explanation passes the time limit.
MOST_EXPLAINED = 100


def explained(problem: Problem, goal: Goal, fit: Fit, proof: NoRule) -> InfeasibleError:
    """The error for a goal whose limits are proved to clash."""
    search, rate = _Search(problem, goal, fit), goal.objective.measure
    every = list(range(len(goal.limits)))
    if rate is not None and rate.may_be_undefined and not search.clashes(every):
        return InfeasibleError(
            f"{printable(rate)} is undefined under every rule that meets the limits, "
            "since they leave its denominator empty; loosen them"
        )
    kept = search.in_proof(every, proof)
    if len(kept) <= MOST_EXPLAINED:
        search.clock = Clock(goal.time_limit) if len(kept) > 1 else None
        with suppress(OutOfTime):
            conflict = search.smallest(kept)
            return InfeasibleError(_message(conflict, goal), conflict)
    conflict = tuple(Clash(goal.limits[at], None) for at in kept)
    lines = shortened([f"  {printable(clash.limit)}" for clash in conflict], "--json")
    head = f"no rule meets these {len(kept):,} limits together, though fewer of them may clash:"
    return InfeasibleError("\n".join([head, *lines]), conflict)


class _Search:
    """A deletion filter. Limits are named by their positions in the goal.

    Every rule that a solve gives is a witness that the limits it meets do not clash.
    """

    def __init__(self, problem: Problem, goal: Goal, fit: Fit) -> None:
        from lpdecide.solvers.reach import Reach  # It loads scipy, which a Bayes rule does without.

        self.problem, self.goal, self.fit = problem, goal, fit
        # Each rule's tally, and the limits of which it can speak, or None for all.
        self.witnesses: list[tuple[Array, set[int] | None]] = []
        self.answers: dict[tuple[int, frozenset[int]], Proof] = {}
        self._quotient = cache(partial(Quotient.of, problem))
        has_stand_in = stand_in(problem, replace(goal, objective=Objective())) is not None
        self.reach = None if has_stand_in else Reach.of(problem, goal)
        self._solves = count(1)
        self.clock: Clock | None = None

    def smallest(self, kept: list[int]) -> tuple[Clash, ...]:
        """From limits that clash. Raises `OutOfTime` when the clock is up."""
        kept, limits = self.irreducible(kept), self.goal.limits
        sizes = range(1, len(kept))
        smaller = chain.from_iterable(combinations(range(len(limits)), size) for size in sizes)
        untried = [some for some in islice(smaller, _MOST_SUBSETS) if not set(some) <= set(kept)]
        subset = self.first_clashing(untried, kept) or kept
        return tuple(self._reached(at, subset) for at in subset)

    def _is_plain(self, at: int) -> bool:
        """Whether the limit is one linear constraint."""
        limit = self.goal.limits[at]
        is_linear = not (limit.measure.is_fractional or limit.measure.is_parity)
        return is_linear and not is_ranged(self.problem, self.goal, limit)

    def in_proof(self, subset: Sequence[int], proof: NoRule) -> list[int]:
        """The limits that have some weight in the proof, or all if it gives no weights."""
        if len(proof.prices) != len(subset) or not any(proof.prices):
            return list(subset)
        return [at for at, price in zip(subset, proof.prices, strict=True) if price]

    def _begin_solve(self) -> None:
        if self.clock is not None and self.clock.is_up:
            raise OutOfTime
        doing(f"finding which limits clash, solve {next(self._solves)}")

    def _solved(self, objective: Objective, subset: Sequence[int]) -> Answer:
        self._begin_solve()
        limits = tuple(self.goal.limits[at] for at in subset)
        goal = replace(self.goal, objective=objective, limits=limits)
        rules = stand_in(self.problem, goal)
        answer = (self.fit if rules is None else rules.fit)(goal, None)
        self.witnesses.append((answer.tally, None if rules is None else set(subset)))
        return answer

    def _best(self, at: int, subset: Sequence[int]) -> Proof:
        """The best rule for one limit's measure, with the others kept."""
        if (key := (at, frozenset(subset))) not in self.answers:
            objective = Objective.of_limit(self.goal.limits[at])
            self.answers[key] = self._solved(objective, [other for other in subset if other != at])
        return self.answers[key]

    def _is_witnessed(self, subset: Sequence[int]) -> bool:
        if not all(map(self._is_plain, subset)):
            return False
        limits = [self.goal.limits[at] for at in subset]
        pairs = [(self._quotient(limit.measure), limit) for limit in limits]

        def is_met(tally: Array) -> bool:
            return all(quotient.meets(limit, tally) for quotient, limit in pairs)

        tallies = (tally for tally, of in self.witnesses if of is None or of.issuperset(subset))
        if any(map(is_met, tallies)):
            return True
        if self.reach is None or not is_met(tally := self.reach.witness(subset)):
            return False
        self.witnesses.append((tally, None))
        return True

    def clashes(self, subset: Sequence[int]) -> bool:
        if self._is_witnessed(subset):
            return False
        # Any objective will do. Bayes leaves few ties, and a share given one class needs no prior.
        problem, objective = self.problem, Objective()
        if problem.prior is None or self.goal.deterministic:
            known = problem.classes[problem.class_mass.argmax()] if problem.classes else None
            objective = Objective("minimize", share(problem.actions[0], known))
        try:
            self._solved(objective, subset)
        except NoRule as error:
            return error.proved
        except SolverError:
            pass
        return False

    def first_clashing(
        self, subsets: Sequence[Sequence[int]], known: Sequence[int]
    ) -> Sequence[int] | None:
        """Group testing: one rule that meets the union of some subsets clears them all.

        The ``known`` limits clash, so no union that holds them is tried.
        """
        if len(subsets) <= 1:
            return next(filter(self.clashes, subsets), None)
        union = sorted(set(chain.from_iterable(subsets)))
        may_clear = all(map(self._is_plain, union)) and not set(known) <= set(union)
        # A solve that gives up proves no clash and leaves no witness.
        if may_clear and not self.clashes(union) and self._is_witnessed(union):
            return None
        middle = len(subsets) // 2
        earlier, later = subsets[:middle], subsets[middle:]
        return self.first_clashing(earlier, known) or self.first_clashing(later, known)

    def irreducible(self, kept: list[int]) -> list[int]:
        """Those of a clashing set that cannot be dropped from it."""
        if self.reach is not None and all(map(self._is_plain, kept)):
            kept, optima = self.reach.explored(kept, self._begin_solve)
            self.answers |= {(at, frozenset(kept)): proof for at, proof in optima.items()}
            self.witnesses += [(optima[at].tally, None) for at in sorted(optima)]
        for at in list(kept):
            if at not in kept or not (rest := [other for other in kept if other != at]):
                continue
            if not self._is_plain(at):
                kept = rest if self.clashes(rest) else kept
                continue
            # If the limit stays, this solve is the one that says what it could reach.
            try:
                self._best(at, kept)
            except NoRule as error:
                kept = self.in_proof(rest, error) if error.proved else kept
            except SolverError:
                kept = rest if self.clashes(rest) else kept
        return kept

    def _reached(self, at: int, subset: Sequence[int]) -> Clash:
        limit = self.goal.limits[at]
        try:
            if is_ranged(self.problem, self.goal, limit):
                others = [self.goal.limits[other] for other in subset if other != at]
                return Clash(limit, self._across_priors(limit, others))
            answer = self._best(at, subset)
        except (NoRule, SolverError):
            return Clash(limit, None)
        if needs_scan(limit.measure) and not answer.proved:
            return Clash(limit, None)
        return Clash(limit, self._quotient(limit.measure).value(answer.tally), answer.proved)

    def _across_priors(self, limit: Limit, others: Sequence[Limit]) -> float | None:
        """Bisection between the bound, which fails, and what some rule reaches at its worst."""
        problem, goal = self.problem, self.goal

        def reached(*more: Limit) -> float | None:
            tally = self.fit(replace(goal, limits=(*others, *more)), None).tally
            worst = at_worst_prior(problem, goal, limit, tally)
            return Quotient.of(problem, worst.measure).value(tally)

        failed, found = limit.bound, reached()
        while found is not None:
            # The bound gives a scale where the best value is 0.
            if abs(found - failed) <= tol.PRICE_STEP * max(abs(found), abs(limit.bound)):
                break
            middle = (failed + found) / 2
            try:
                found = middle if reached(limit.at(middle)) is not None else None
            except NoRule:
                failed = middle
        return found


def _message(conflict: Sequence[Clash], goal: Goal) -> str:
    rule = "rule that never draws" if goal.deterministic else "rule"
    alone = len(conflict) == 1
    kept = "" if alone else f"with the other{'s' if len(conflict) > 2 else ''} kept, "
    lines = [f"  {printable(clash.limit)}: {kept}{_best_value(clash)}" for clash in conflict]
    head = f"no {rule} meets {'this limit' if alone else 'these limits together'}:"
    return "\n".join([head, *shortened(lines, "--json")])


def _best_value(clash: Clash) -> str:
    if clash.reachable is None:
        return "no best value can be given"
    best = "possible" if clash.proved else "found"
    return f"the best {best} is {clash.limit.beside(clash.reachable)}"
