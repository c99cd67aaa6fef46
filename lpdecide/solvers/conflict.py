"""When no rule meets the limits: a smallest set that clashes, and what each could reach."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, combinations, islice

from lpdecide import tolerances as tol
from lpdecide.errors import InfeasibleError, SolverError
from lpdecide.lp.outcome import NoRule
from lpdecide.model.goal import Goal, Objective
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient
from lpdecide.model.ranges import at_worst_prior, is_ranged
from lpdecide.model.vocabulary import share
from lpdecide.results.figures import Clash
from lpdecide.rules.words import shortened
from lpdecide.solvers.answer import Answer, Fit
from lpdecide.util.text import printable

# With more limits than this many subsets cover, the set is one from which none can be dropped.
_MOST_SUBSETS = 130


def explained(problem: Problem, goal: Goal, fit: Fit) -> InfeasibleError:
    """The error for a goal whose limits are proved to clash."""

    def best(limit: Limit, others: Sequence[Limit]) -> Answer:
        objective = Objective("minimize" if limit.sense == "<=" else "maximize", limit.measure)
        return fit(replace(goal, objective=objective, limits=tuple(others)), None)

    def clashes(subset: Sequence[int]) -> bool:
        limits = [goal.limits[index] for index in subset]
        # Any objective will do that needs nothing more than the limits do.
        known = problem.classes[problem.class_mass.argmax()] if problem.classes else None
        try:
            best(share(problem.actions[0], known) <= 1, limits)
        except NoRule as error:
            return error.proved
        except SolverError:
            pass
        return False

    def reachable(index: int, subset: Sequence[int]) -> float | None:
        limit, others = goal.limits[index], [goal.limits[at] for at in subset if at != index]
        try:
            if is_ranged(problem, goal, limit):
                return across_priors(limit, others)
            answer = best(limit, others)
        except (NoRule, SolverError):
            return None
        if limit.measure.is_parity and limit.measure.is_fractional and not answer.proved:
            return None
        return Quotient.of(problem, limit.measure).value(answer.tally)

    def across_priors(limit: Limit, others: Sequence[Limit]) -> float | None:
        """Bisection between the bound, which fails, and what some rule reaches at its worst."""

        def reached(*more: Limit) -> float | None:
            tally = fit(replace(goal, limits=(*others, *more)), None).tally
            return Quotient.of(problem, at_worst_prior(problem, goal, limit, tally).measure).value(
                tally
            )

        failed, found = limit.bound, reached()
        while found is not None and abs(found - failed) > tol.PRICE_STEP * abs(found):
            middle = (failed + found) / 2
            try:
                found = middle if reached(limit.at(middle)) is not None else None
            except NoRule:
                failed = middle
        return found

    every, rate = range(len(goal.limits)), goal.objective.measure
    if rate is not None and (rate.is_fractional or rate.kind == "ratio") and not clashes(every):
        return InfeasibleError(
            f"{printable(rate)} is undefined under every rule that meets the limits, "
            "since they leave its denominator empty; loosen them"
        )
    kept = list(every)
    for index in every:
        if len(kept) > 1 and clashes(rest := [other for other in kept if other != index]):
            kept = rest
    smaller = chain.from_iterable(combinations(every, size) for size in range(1, len(kept)))
    untried = (subset for subset in islice(smaller, _MOST_SUBSETS) if not set(subset) <= set(kept))
    subset = next(filter(clashes, untried), kept)
    conflict = tuple(Clash(goal.limits[index], reachable(index, subset)) for index in subset)
    return InfeasibleError(_message(conflict, goal), conflict)


def _message(conflict: Sequence[Clash], goal: Goal) -> str:
    rule = "rule that never draws" if goal.deterministic else "rule"
    alone = len(conflict) == 1
    lines = [
        f"  {printable(clash.limit)}: "
        + ("" if alone else f"with the other{'s' if len(conflict) > 2 else ''} kept, ")
        + (
            "no best value can be given"
            if clash.reachable is None
            else f"the best possible is {clash.limit.beside(clash.reachable)}"
        )
        for clash in conflict
    ]
    head = f"no {rule} meets {'this limit' if alone else 'these limits together'}:"
    return "\n".join([head, *shortened(lines, "--json")])
