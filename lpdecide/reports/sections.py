"""What the page says about one case, as typed values. The template escapes them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from lpdecide.api import evaluate
from lpdecide.case_outcome import Outcome
from lpdecide.model.binding import bind
from lpdecide.model.goal import Case, Goal
from lpdecide.model.measures import Limit
from lpdecide.model.sources import MAX_GROUPS
from lpdecide.reports.pictures import Picture, pictures_of
from lpdecide.reports.repairs import repairs
from lpdecide.reports.statement import Statement, statement_of
from lpdecide.results import before_after, incomplete_words, summary, tabulation
from lpdecide.results.elements import Tabular
from lpdecide.results.figures import Clash
from lpdecide.results.objective_words import objective_figure, objective_name, objective_statistic
from lpdecide.results.solution import Solution
from lpdecide.util.text import shown

_MOST_ROWS = 50
_MOST_GROUP_COLUMNS = 5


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
            objective = objective_name(solution)
            value = objective_figure(solution, solution.value)
        title = shown(outcome.fields.get("name") or Path(outcome.case).stem or outcome.case, 200)
        problem = (outcome.message or "").split("\n")[0].rstrip(":") if outcome.exit_status else ""
        problem, path = problem.removeprefix(f"{outcome.case}: "), Path(outcome.case)
        # A page is passed on, and a full path tells of the machine that made it.
        case = path.name if path.is_absolute() else outcome.case
        return Entry(title, case, outcome.status, objective, value, shown(problem, 160))


class Tile(NamedTuple):
    """A headline figure."""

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
    clash: Tabular | None = None
    remedies: Sequence[Remedy] = ()
    warnings: Sequence[str] = ()
    decision: Sequence[str] = ()
    formula: Sequence[str] = ()
    working: Tabular | None = None
    overall: str = ""
    basis: str = ""
    tiles: Sequence[Tile] = ()
    contrasts: Tabular | None = None
    comparisons: Sequence[str] = ()
    limits: Tabular | None = None
    before_after: Sequence[Tabular] = ()
    remarks: Sequence[str] = ()
    rule_picture: Sequence[Picture] = ()
    statement: Statement | None = None
    pictures: Sequence[Picture] = ()
    quantities: Tabular | None = None
    groups: Sequence[Tabular] = ()
    classes: Tabular | None = None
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
    decision, formula = summary.decision(solution, MAX_GROUPS)
    first, others = pictures_of(solution) if with_plots else ([], [])
    return Section(
        message,
        warnings=[*incomplete_words.warnings(solution), *summary.gap_warnings(solution)],
        decision=[*decision, *summary.simplicity(solution)],
        working=_working(solution),
        formula=[*formula, *summary.restated(solution)],
        overall=_overall(solution),
        basis=_basis(solution),
        tiles=_tiles(solution),
        contrasts=incomplete_words.contrast_table(solution),
        comparisons=[*summary.cost_of_limits(solution), *summary.comparisons(solution)],
        limits=tabulation.by_limit(solution) if solution.limits else None,
        before_after=before_after.tables(solution),
        rule_picture=first,
        statement=statement_of(solution),
        pictures=others,
        quantities=tabulation.by_quantity(solution),
        groups=_groups(solution),
        classes=_classes(solution),
        remarks=[
            *incomplete_words.notes(solution),
            *solution.notes,
            *(solution.held_out.goal.remarks if solution.held_out else ()),
        ],
        proof=[summary.proof_words(solution)],
    )


def _capped(table: Tabular) -> Tabular:
    more = len(table.rows) - _MOST_ROWS
    if more <= 1:
        return table
    last = [f"and {more:,} more (--json has them all)", *[""] * (len(table.titles) - 1)]
    return replace(table, rows=[*table.rows[:_MOST_ROWS], last])


def _working(solution: Solution) -> Tabular | None:
    if (working := solution.shown_working) is None:
        return None
    titles, *rows = working.rows(_MOST_ROWS)
    more = len(working.points) - _MOST_ROWS
    rest = f" --json has {more:,} more measurements." if more > 0 else ""
    return Tabular(
        titles, rows, summary.working_title(solution), working.key.replace("\n", " ") + rest
    )


def _overall(solution: Solution) -> str:
    """How often each action is taken. Of many actions, only those that assign no class."""
    if (shares := solution.shares) is None:
        return ""
    return summary.share_words({a: shares[a] for a in summary.main_actions(solution.problem)})


def _basis(solution: Solution) -> str:
    basis, source = objective_name(solution), solution.problem.source
    if solution.held_out is not None:
        basis += f" on new rows, {summary.new_rows_method(solution.goal)}"
    elif source.has_columns:
        basis += f", on the {source!r}"
    better = "higher" if solution.goal.objective.sign(solution.problem) > 0 else "lower"
    return f"{basis}; {better} is better"


def _tiles(solution: Solution) -> list[Tile]:
    results = {"This rule": solution.held_out or solution, "The baseline rule": solution.baseline}
    tiles = []
    for title, result in results.items():
        if result is not None:
            value = objective_statistic(result)
            tiles.append(Tile(title, value.number, value.qualifiers.lstrip()))
    for saving in summary.savings(solution):
        tiles.append(Tile("Saving", saving.number, saving.qualifiers.lstrip()))
    return tiles


def _groups(solution: Solution) -> list[Tabular]:
    """Every group of each column that a limit names, and of the rows' ``group`` column."""
    problem, new = solution.problem, solution.held_out
    caption = "On the fitted rows" if problem.labelled else ""
    tables = list(tabulation.by_group(new, "On new rows").values()) if new else []
    limited = {} if new else tabulation.by_group(solution, caption)
    columns = list(dict.fromkeys([*problem.features.groups, *problem.source.groups]))
    for column in columns[:_MOST_GROUP_COLUMNS]:
        result = evaluate(solution.rule, Case(problem, Goal(solution.goal.objective)), by=column)
        # The rows that the rule was fitted on give no valid interval.
        general = tabulation.by_group(replace(result, moments=None), caption)
        tables += [found[column] for found in (limited, general) if column in found]
    return tables


def _classes(solution: Solution) -> Tabular | None:
    return _capped(tabulation.classes_with_priors(solution)) if solution.problem.classes else None


def _clash(conflict: Sequence[Clash]) -> Tabular:
    best = "Best possible" if all(clash.proved for clash in conflict) else "Best found"
    title = best + ", with the rest of these kept" * (len(conflict) > 1)
    rows = [
        [str(clash.limit), "-" if clash.reachable is None else clash.limit.beside(clash.reachable)]
        for clash in conflict
    ]
    return _capped(Tabular(["Limit", title], rows))


def _remedies(case: Case, conflict: Sequence[Clash]) -> list[Remedy]:
    remedies = []
    for solution in repairs(case, conflict):
        pairs = zip(bind(case.problem, case.goal)[1].limits, solution.goal.limits, strict=True)
        changes = [(new, old) for old, new in pairs if new != old]
        value = objective_figure(solution, solution.value)
        remedies.append(Remedy(changes, objective_name(solution), value, solution.rule.describe()))
    return remedies
