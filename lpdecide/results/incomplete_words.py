"""What a summary says of a trial, or of rows that have no label."""

from __future__ import annotations

from functools import partial

from lpdecide.results import summary
from lpdecide.results.contrasts import Contrast
from lpdecide.results.elements import Statistic, Tabular
from lpdecide.results.figures import Figures
from lpdecide.results.intervals import Interval
from lpdecide.results.objective_words import beside_objective, objective_figure, objective_name
from lpdecide.util.text import figure, shown

_MOST_ACTIONS = 6


def warnings(result: Figures) -> list[str]:
    """What the reader must know before any figure."""
    return [*_no_gain(result), *_rests_on_calibration(result)]


def notes(result: Figures) -> list[str]:
    problem = result.problem
    if not (result.in_full and problem.is_incomplete):
        return []
    completion = problem.scores.completion
    found = [*_untried(result), *(completion.remarks if completion else ())]
    if problem.scores.has_propensity and problem.source.unlabelled:
        found.append(
            f"{_lacking(result)} Figures that depend on the class are doubly robust, by the "
            "propensities. Shares and budgets are counted on all the rows."
        )
    return found


def contrast_table(result: Figures) -> Tabular | None:
    if not result.contrasts:
        return None
    value = partial(beside_objective, result)
    rows: list[list[Statistic | str]] = [
        [_name(result, each), value(each.value), _saving(result, each)] for each in result.contrasts
    ]
    return Tabular(["beside", f"its {objective_name(result)}", "this rule is better by"], rows)


def _name(result: Figures, contrast: Contrast) -> str:
    if contrast.against == "no targeting":
        return "the same spending at random"
    name = f"always {shown(contrast.action)}" if contrast.against == "always" else "what was done"
    return name if contrast.meets_limits else f"{name} (breaks a limit)"


def _saving(result: Figures, contrast: Contrast) -> Statistic:
    return summary.saving_statistic(result, contrast.saving)


def _no_gain(result: Figures) -> list[str]:
    untargeted = [each for each in result.contrasts if each.against == "no targeting"]
    if not untargeted or untargeted[0].is_beaten:
        return []
    if max((result.shares or {}).values(), default=0) == 1:
        return ["Targeting gains nothing that these rows can show: every row gets the same action."]
    return [
        "Targeting gains nothing that these rows can show. Beside the same spending on rows drawn "
        f"at random, this rule is better by {_saving(result, untargeted[0])}."
    ]


def _untried(result: Figures) -> list[str]:
    found = []
    for action, (rows, given) in result.untried.items():
        done = "The rule never gives it to them."
        if given:
            done = (
                f"This rule gives it to {figure(given, 7)} of them, and their part in its figures "
                "is the model's word alone."
            )
        found.append(
            f"{figure(rows, 7)} rows had next to no chance of {shown(action)}, so its value there "
            f"is unknown. {done} Any alternative that does rests on the model too."
        )
    return found


def _lacking(result: Figures) -> str:
    source = result.problem.source
    verb = "has" if source.unlabelled == 1 else "have"
    return f"{source.unlabelled:,} of the {source.rows:,} rows {verb} no label."


def _rests_on_calibration(result: Figures) -> list[str]:
    gaps = result.unlabelled
    if gaps is None or gaps.beyond is None:
        return []
    found = [
        f"{_lacking(result)} For them, figures that depend on the class rest on the calibration, "
        "which assumes that they are like labelled rows with the same scores."
    ]
    name, total = objective_name(result), sum(gaps.beyond.values())
    is_linear = result.goal.objective.kind == "bayes" and result.problem.stated_prior is None

    def span(ends: Interval | None) -> str:
        low, high = (objective_figure(result, end) for end in ends or (None, None))
        return f"{'anywhere' if is_linear else 'at least anywhere'} from {low} to {high}"

    if total:
        taken = [f"{shown(a)}: {figure(round(n), 7)}" for a, n in gaps.beyond.items() if n >= 0.5]
        found.append(
            f"Beyond the labelled scores lie {figure(round(total), 7)} of the rule's decisions "
            f"({', '.join(taken[:_MOST_ACTIONS])}). Their classes could put the {name} "
            f"{span(gaps.beyond_range)}."
        )
    else:
        found.append("None of the rule's decisions lies beyond the labelled scores.")
    if gaps.value_range == gaps.beyond_range:
        return found
    everyone = f"The classes of all the rows with no label could put the {name}"
    return [*found, f"{everyone} {span(gaps.value_range)}."]
