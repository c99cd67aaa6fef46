"""``lpdecide solve``."""

from __future__ import annotations

import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from lpdecide.cli.cluster import connected
from lpdecide.cli.options import as_options, label_codes, score_columns
from lpdecide.cli.output import check_target, complain, drop_output, say, say_json
from lpdecide.errors import InputError
from lpdecide.util.text import shown

if TYPE_CHECKING:
    from lpdecide.case_outcome import Outcome

_OPTION_FOR = {"columns": "score", "codes": "code"}


def solve(
    *paths: Path,
    label: str | None = None,
    ignore_labels: bool = False,
    code: tuple[str, ...] = (),
    score: tuple[str, ...] = (),
    predicted: str | None = None,
    certainty: str | None = None,
    raw: tuple[str, ...] = (),
    group: str | None = None,
    cluster: str | None = None,
    propensity: str | None = None,
    missing: str | None = None,
    loss: Path | None = None,
    objective: str | None = None,
    limit: tuple[str, ...] = (),
    deterministic: bool = False,
    tree: str | None = None,
    tree_column: tuple[str, ...] = (),
    confidence: str | None = None,
    baseline: str | None = None,
    volume: str | None = None,
    at: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = (),
    json: bool = False,
    backend: Literal["auto", "cvxpy", "scipy", "enumerate"] = "auto",
    jobs: Annotated[int | None, Parameter(allow_leading_hyphen=True)] = None,
    save: Path | None = None,
    report: Path | None = None,
    scheduler: str | None = None,
) -> int:
    """Find the best rule for each case, or for a file of scores. Options override a case's keys.

    Parameters
    ----------
    paths
        Case files, folders of them, or patterns such as cases/*.yaml; or a file of scores.
    label
        The column of true classes. By default, label.
    ignore_labels
        Take the scores as true, and use no labels.
    code
        LABEL=CLASS: the class that a label stands for, such as 1=bad.
    score
        CLASS=COLUMN: the column that holds a class's probability, where its name does not say.
    predicted
        The column of each row's predicted class, in place of a probability for each class.
    certainty
        The column of that class's probability. The other classes share the rest evenly.
    raw
        A score column that holds any numbers, such as a bureau score.
    group
        The column that a gap or ratio compares.
    cluster
        A column, such as a customer, whose rows with one value are not independent.
    propensity
        Where some labels are empty: the column with each row's chance of getting one.
    missing
        The action for a row that has no score.
    loss
        A table with the classes down the side and the actions across the top.
    objective
        bayes, maximin, minimax regret, "maximize MEASURE" or "minimize MEASURE".
    limit
        Such as "miss(bad) <= 5%". Give it once for each limit.
    deterministic
        Give the best rule that never draws.
    tree
        Give the best tree of this depth.
    tree_column
        A column that the tree may ask about. Give it once for each.
    confidence
        How the limits hold: average, fitted, or a level such as 95%.
    baseline
        The rule in use today: a column with the action that each row got, or a saved rule.
    volume
        The rows that a total, a count and the saving speak of.
    at
        A measurement at which to show the posteriors and each action's risk.
    json
        Print a line of JSON for each case.
    backend
        What solves the linear programs.
    jobs
        The number of processes. By default, all cores when there are many cases.
    save
        Write the rule of a single case to this .json file.
    report
        Write one self-contained page to this .html file.
    scheduler
        The address of a Dask scheduler to work on.
    """
    from lpdecide.batch import case_files, outcomes
    from lpdecide.rules.codec import is_rule_file

    if not paths:
        raise InputError(
            "give a case file, a folder or a file of scores; `lpdecide example` writes a starter"
        )
    files = case_files(paths)
    if save and len(files) > 1:
        raise InputError(f"--save writes one rule, and there are {len(files)} cases")
    check_target("--save", save, (".json",), files)
    if save and save.is_file() and save.stat().st_size and not is_rule_file(save):
        raise InputError(
            f"--save: {save} exists and is no saved rule, so it is not overwritten; "
            "choose another name, or delete it"
        )
    check_target("--report", report, (".html", ".htm"), files)
    keys = {
        "objective": objective,
        "limits": list(limit),
        "deterministic": deterministic,
        "tree": _given({"depth": tree, "columns": list(tree_column)}),
        "confidence": confidence,
        "volume": volume,
        "at": list(at),
    }
    paths_in: dict[str, Any] = {
        "loss": loss and {"file": str(loss.absolute())},
        "baseline": baseline and _baseline(baseline),
    }
    of_rows = {
        "label": label,
        "ignore_labels": ignore_labels,
        "codes": label_codes(code),
        "columns": score_columns(score),
        "predicted": predicted,
        "certainty": certainty,
        "raw": list(raw),
        "group": group,
        "cluster": cluster,
        "propensity": propensity,
        "missing": missing,
    }
    # The options as they were typed, to repeat in a command that an error offers.
    typed = {
        "label": label,
        "ignore_labels": ignore_labels,
        "code": code,
        "score": score,
        "predicted": predicted,
        "certainty": certainty,
        "raw": raw,
        "group": group,
        "cluster": cluster,
        "propensity": propensity,
        "missing": missing,
        "loss": loss,
        "objective": objective,
        "limit": limit,
        "deterministic": deterministic,
        "tree": tree,
        "tree_column": tree_column,
        "confidence": confidence,
        "baseline": baseline,
        "volume": volume,
        "at": at,
        "json": json,
        "backend": None if backend == "auto" else backend,
        "jobs": jobs,
        "save": save,
        "report": report,
        "scheduler": scheduler,
    }
    overrides = _given(keys | paths_in), _given(of_rows)
    done: list[Outcome] = []
    with connected(scheduler):
        try:
            for outcome in outcomes(
                files, backend, jobs, keep=bool(save or report), words=not json, overrides=overrides
            ):
                outcome = _with_offer(outcome, typed)
                done.append(outcome)
                try:
                    _show(outcome, json, first=len(done) == 1)
                except BrokenPipeError:
                    if not (save or report):
                        raise
                    drop_output()
        finally:  # Whatever stops the batch, what is finished is still written.
            _write(done, save, report)
    if len(files) > 1:
        (complain if json else say)("", _summary(done))
    return max(outcome.exit_status for outcome in done)


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _with_offer(outcome: Outcome, typed: dict[str, Any]) -> Outcome:
    """Where the columns are in doubt, end the message with a whole command that settles them."""
    if outcome.offered is None:
        return outcome
    offered = {_OPTION_FOR.get(key, key): value for key, value in outcome.offered.items()}
    kept = {name: value for name, value in typed.items() if name not in offered}
    path = f"./{outcome.case}" if outcome.case.startswith("-") else outcome.case
    command = shlex.join(["lpdecide", "solve", path, *as_options(kept), *as_options(offered)])
    return replace(
        outcome, fields={**outcome.fields, "message": f"{outcome.message}\ntry: {command}"}
    )


def _baseline(text: str) -> dict[str, str]:
    is_file = text.lower().endswith(".json")
    return {"rule": str(Path(text).absolute())} if is_file else {"column": text}


def _show(outcome: Outcome, as_json: bool, first: bool) -> None:
    if as_json:
        say_json(outcome.fields)
    if outcome.status == "error":
        place = "" if not outcome.lines else f"{outcome.case}: "
        complain(f"error: {place}{outcome.message}")
    elif not as_json:
        name = outcome.fields.get("name")
        title = f"{shown(name, 100)} ({outcome.case})" if name else outcome.case
        say(*([] if first else [""]), f"{title}: {outcome.status}", "", *outcome.lines)


def _write(done: list[Outcome], save: Path | None, report: Path | None) -> None:
    if save and done and done[0].solution:
        done[0].solution.rule.save(save)
        complain(f"saved the rule to {save}")
    if report and done:
        from lpdecide.reports.page import write_report

        write_report(done, report)
        complain(f"wrote the report to {report}")


def _summary(done: list[Outcome]) -> str:
    statuses = Counter(outcome.status for outcome in done)
    line = f"{len(done):,} cases: " + ", ".join(f"{n:,} {name}" for name, n in statuses.items())
    failed = [outcome.case for outcome in done if outcome.exit_status]
    if not failed:
        return f"{line}; all passed"
    more = f", and {len(failed) - 5:,} more" if len(failed) > 5 else ""
    return f"{line}; {len(failed):,} failed: {', '.join(failed[:5])}{more}"
