"""What the page says about one case, as plain text. The template escapes all of it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lpdecide import tolerances as tol
from lpdecide.api import Solver, evaluate
from lpdecide.batch import Outcome
from lpdecide.errors import LpdecideError
from lpdecide.model.binding import bind
from lpdecide.model.goal import Case, Goal
from lpdecide.model.measures import Limit, right_actions
from lpdecide.model.sources import MAX_GROUPS, Scores
from lpdecide.reports.pictures import Picture, histogram_of, pictures_of
from lpdecide.reports.repairs import repairs
from lpdecide.reports.statement import Statement, statement_of
from lpdecide.results import summary
from lpdecide.results.figures import Clash, Figures, LimitResult
from lpdecide.results.solution import Solution
from lpdecide.rules import describe
from lpdecide.util.text import figure, percent, shown

# The first row holds the titles.
Rows = list[list[str]]

_MOST_ROWS = 50
_MOST_ACTIONS = 5


class Entry(NamedTuple):
    """A case's line in the index, and the head of its section."""

    title: str
    case: str
    status: str
    objective: str
    value: str
    problem: str

    @staticmethod
    def of(outcome: Outcome) -> Entry:
        objective = value = ""
        if solution := outcome.solution:
            objective = summary.objective_name(solution)
            value = summary.objective_figure(solution, solution.value)
        title = shown(outcome.fields.get("name") or Path(outcome.case).stem or outcome.case, 200)
        problem = (outcome.message or "").split("\n")[0].rstrip(":") if outcome.exit_status else ""
        problem = problem.removeprefix(f"{outcome.case}: ")
        return Entry(title, outcome.case, outcome.status, objective, value, shown(problem, 160))


class Tile(NamedTuple):
    title: str
    figure: str
    remark: str


class Remedy(NamedTuple):
    """``changes`` holds each new limit with the one that it replaces."""

    changes: list[tuple[Limit, Limit]]
    objective: str
    value: str
    decision: list[str]


@dataclass(frozen=True)
class Section:
    """The parts of a case, in the order of the page. What is empty is left out."""

    message: Sequence[str] = ()
    clash: Rows | None = None
    remedies: Sequence[Remedy] = ()
    decision: Sequence[str] = ()
    formula: Sequence[str] = ()
    working: tuple[str, Rows, str] | None = None
    overall: str = ""
    basis: str = ""
    tiles: Sequence[Tile] = ()
    comparisons: Sequence[str] = ()
    limits: Rows | None = None
    remarks: Sequence[str] = ()
    histogram: Sequence[Picture] = ()
    statement: Statement | None = None
    pictures: Sequence[Picture] = ()
    quantities: Rows | None = None
    groups: Sequence[tuple[str, Rows]] = ()
    classes: Rows | None = None
    proof: Sequence[str] = ()


def section_of(outcome: Outcome, with_plots: bool) -> Section:
    try:
        return _section(outcome, with_plots)
    except Exception as error:  # One case must not cost a batch its page.
        return Section([f"This case could not be laid out ({error!r}).", *outcome.lines])


def _section(outcome: Outcome, with_plots: bool) -> Section:
    message, solution = (outcome.message or "").splitlines(), outcome.solution
    if outcome.conflict and outcome.loaded:
        remedies = _remedies(outcome.loaded, outcome.conflict)
        return Section(message[:1], _clash(outcome.conflict), remedies)
    if solution is None:
        return Section(message)
    decision = describe.lines(solution.rule, MAX_GROUPS)
    blank = [*decision, ""].index("")
    return Section(
        message,
        decision=[*decision[:blank], *summary.restated(solution)],
        working=_working(solution),
        formula=decision[blank + 1 :],
        overall=_overall(solution),
        basis=_basis(solution),
        tiles=_tiles(solution),
        comparisons=[*_cost_of_limits(solution), *summary.comparisons(solution)],
        limits=_limits(solution) if solution.limits else None,
        histogram=histogram_of(solution) if with_plots else (),
        statement=statement_of(solution),
        pictures=pictures_of(solution) if with_plots else (),
        quantities=summary.quantity_rows(solution),
        groups=_groups(solution),
        classes=_classes(solution) if solution.problem.classes else None,
        remarks=[*solution.notes, *(solution.held_out.goal.remarks if solution.held_out else ())],
        proof=[summary.proof_words(solution)],
    )


def _capped(rows: Rows) -> Rows:
    more = len(rows) - 1 - _MOST_ROWS
    last = [f"and {more:,} more (--json has them all)", *[""] * (len(rows[0]) - 1)]
    return rows if more <= 1 else [*rows[: 1 + _MOST_ROWS], last]


def _working(solution: Solution) -> tuple[str, Rows, str] | None:
    if (working := solution.shown_working) is None:
        return None
    more = len(working.points) - _MOST_ROWS
    rest = f" --json has {more:,} more measurements." if more > 0 else ""
    return summary.working_title(solution), working.rows(_MOST_ROWS), working.key + rest


def _overall(solution: Solution) -> str:
    """How often each action is taken. Of many actions, only those that assign no class."""
    problem = solution.problem
    if problem.prior is None:
        return ""
    assigns = right_actions(problem.classes, problem.actions).sum(axis=0)
    shares = zip(problem.actions, problem.prior @ solution.given_class, assigns, strict=True)
    few = len(problem.actions) <= _MOST_ACTIONS
    parts = [f"{shown(name)} {percent(share)}" for name, share, own in shares if few or not own]
    return ", ".join(parts[:_MOST_ACTIONS])


def _basis(solution: Solution) -> str:
    basis, source = summary.objective_name(solution), solution.problem.source
    if solution.held_out is not None:
        basis += f" on new rows, {summary.new_rows_method(solution)}"
    elif isinstance(source, Scores):
        basis += f", on the {source!r}"
    better = "higher" if solution.goal.objective.sign(solution.problem) > 0 else "lower"
    return f"{basis}; {better} is better"


def _tiles(solution: Solution) -> list[Tile]:
    show = partial(summary.objective_figure, solution)

    def of(title: str, result: Figures) -> Tile:
        return Tile(title, show(result.value), summary.between(result.interval, show).strip(" ()"))

    tiles = [of("This rule", solution.held_out or solution)]
    if solution.baseline is not None:
        tiles.append(of("The baseline rule", solution.baseline))
    for words in summary.saving_words(solution):
        amount, _, rest = words.partition(" ")
        tiles.append(Tile("Saving", amount, rest))
    return tiles


def _cost_of_limits(solution: Solution) -> list[str]:
    if not solution.limits or solution.value is None:
        return []
    with suppress(LpdecideError):
        free = Solver(solution.problem).solve(replace(solution.goal, limits=(), baseline=None))
        show, rows = partial(summary.objective_figure, solution), solution.problem.labelled
        return [
            f"{'on the fitted rows ' * rows}the {summary.objective_name(solution)} is "
            f"{show(solution.value)}, and with no limits it would be {show(free.value)}"
        ]
    return []


def _points(difference: float) -> str:
    text = figure(100 * difference, 4)
    return f"{text} point{'s' * (text != '1')}"


def _limits(solution: Solution) -> Rows:
    """On new rows where that can be estimated, and beside the baseline."""
    new = solution.held_out
    results = {
        "New rows": new,
        "This rule": None if new else solution,
        "Baseline": solution.baseline,
    }
    columns = {title: [*map(_judged, own.limits)] for title, own in results.items() if own}
    if new:
        columns["Fitted rows"] = [own.limit.measure.shown(own.value) for own in solution.limits]
    else:
        columns["Slack"] = [*map(_slack, solution.limits)]
    prices = [_price(solution, at) for at in range(len(solution.limits))]
    if set(prices) != {"-"}:
        columns["Price"] = prices
    names = [str(own.limit) for own in solution.limits]
    return [["Limit", *columns], *map(list, zip(names, *columns.values(), strict=True))]


def _judged(result: LimitResult) -> str:
    show = result.limit.measure.shown
    verdict = "" if result.met else "; BROKEN" if result.broken else "; over, within sampling error"
    verdict = verdict if result.limit.sense == "<=" else verdict.replace("over", "under")
    return show(result.value) + summary.between(result.interval, show) + verdict


def _slack(result: LimitResult) -> str:
    if result.slack is None:
        return "-"
    if result.slack <= tol.OPTIMAL_INTEGRATED * abs(result.limit.bound):
        return "none"
    return (_points if result.limit.measure.is_rate else figure)(result.slack)


def _price(solution: Solution, index: int) -> str:
    if solution.limits[index].price == 0 and solution.status == "optimal":
        return "loosening it a little gains nothing"
    return summary.price_words(solution, index) or "-"


def _groups(solution: Solution) -> list[tuple[str, Rows]]:
    """Every group of each column that a limit names, and of the rows' ``group`` column."""
    new, source = solution.held_out, solution.problem.source
    found = [("On new rows", rows) for rows in summary.group_rows(new)] if new else []
    columns = [*solution.problem.features.groups, *source.groups]
    for column in list(dict.fromkeys(columns))[:_MOST_ACTIONS]:
        own = evaluate(
            solution.rule, Case(solution.problem, Goal(solution.goal.objective)), by=column
        )
        own = replace(own, moments=None)  # The rows that made the rule give it no interval.
        tables = [rows for rows in summary.group_rows(own) if rows[0][0] == shown(column)]
        if not new and column in solution.group_tables:
            tables[:0] = [
                rows for rows in summary.group_rows(solution) if rows[0][0] == shown(column)
            ]
        found += [("On the fitted rows" * solution.problem.labelled, rows) for rows in tables]
    return found


def _classes(solution: Solution) -> Rows:
    problem, word = solution.problem, solution.problem.payoff.word
    priors = {"Worst prior": solution.worst_prior}
    if problem.prior is not None:
        priors = {"Prior": dict(zip(problem.classes, problem.prior, strict=True)), **priors}
    shares = {title: prior for title, prior in priors.items() if prior}
    for title, rate in (("Miss", "miss"), ("False alarm", "false_alarm")):
        if solution.errors:
            shares[title] = {name: errors[rate] for name, errors in solution.errors.items()}
    rows = [
        [
            shown(name, 100),
            *(percent(column[name]) if name in column else "-" for column in shares.values()),
            figure(value),
        ]
        for name, value in solution.conditional.items()
    ]
    return _capped([["True class", *shares, f"Expected {word}"], *rows])


def _clash(conflict: Sequence[Clash]) -> Rows:
    title = "Best possible" + ", with the rest of these kept" * (len(conflict) > 1)
    rows = [
        [str(c.limit), "-" if c.reachable is None else c.limit.beside(c.reachable)]
        for c in conflict
    ]
    return _capped([["Limit", title], *rows])


def _remedies(case: Case, conflict: Sequence[Clash]) -> list[Remedy]:
    remedies = []
    for solution in repairs(case, conflict):
        pairs = zip(bind(case.problem, case.goal)[1].limits, solution.goal.limits, strict=True)
        changes = [(new, old) for old, new in pairs if new != old]
        value = summary.objective_figure(solution, solution.value)
        remedies.append(
            Remedy(changes, summary.objective_name(solution), value, solution.rule.describe())
        )
    return remedies
