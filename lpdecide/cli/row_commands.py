"""The commands that work on a file of rows: ``apply``, ``evaluate`` and ``score``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lpdecide.cli.cluster import connected
from lpdecide.cli.output import say, say_json
from lpdecide.errors import InputError
from lpdecide.util.text import shown

Output = Annotated[Path, Parameter(alias="-o")]


def apply(
    rule: Path,
    rows: Path,
    /,
    *,
    output: Output,
    id: str | None = None,
    seed: int | None = None,
    draw: str | None = None,
    probabilities: bool = False,
    batch: bool = False,
    scheduler: str | None = None,
) -> None:
    """Write the rows of a file with the action that a saved rule takes on each.

    Parameters
    ----------
    rule
        A file that solve --save wrote.
    rows
        A CSV, TSV, JSON Lines, xlsx or Parquet file, or a folder or glob of Parquet files.
    output
        The file to write, in the format of its suffix.
    id
        A column of ids. A row then gets the same action whatever rows come with it.
    seed
        Fixes the draws of a randomised rule.
    draw
        A column of uniform numbers in [0, 1) to draw with, as the exported SQL does.
    probabilities
        Add a column f_ACTION with the probability of each action.
    batch
        Hold each cap on a share, count, mean or total on these very rows.
    scheduler
        The address of a Dask scheduler to work on.
    """
    from lpdecide.files.apply import apply_to_file
    from lpdecide.rules.rule import load_rule

    loaded = load_rule(rule)
    if output.exists() and output.samefile(rule):
        raise InputError(f"cannot write {output}: it is the rule")
    with connected(scheduler):
        counts = apply_to_file(
            loaded,
            rows,
            output,
            id_column=id,
            seed=seed,
            draw=draw,
            probabilities=probabilities,
            batch=batch,
        )
    taken = [f"{counts[a]:,} {shown(loaded.actions[a])}" for a in (-counts).argsort() if counts[a]]
    more = ", ..." if len(taken) > 8 else ""
    say(f"wrote {counts.sum():,} rows to {output}: {', '.join(taken[:8])}{more}")


def evaluate(
    rule: Path,
    rows: Path,
    /,
    *,
    json: bool = False,
    label: str | None = None,
    by: str | None = None,
) -> int:
    """Check a saved rule's limits on new rows: counted by their labels, or else estimated.

    Parameters
    ----------
    rule
        A file that solve --save wrote.
    rows
        A file as for apply, with a column of true classes if they are known.
    json
        Print the figures as JSON.
    label
        The column of true classes. By default the one that the rule was fitted on, or label.
    by
        Also give the figures for each value of this column.
    """
    from lpdecide.files.evaluate import evaluate_on_file
    from lpdecide.rules.rule import load_rule

    result = evaluate_on_file(load_rule(rule), rows, label, by)
    broken = any(limit.broken for limit in result.limits)
    if json:
        say_json({"status": "broken" if broken else "ok", **result.to_dict()})
    else:
        say(*result.lines())
    return int(broken)


def score(
    data: Path,
    /,
    *,
    label: str,
    model: str,
    output: Output,
    keep: tuple[str, ...] = (),
    folds: int = 5,
    seed: int = 0,
) -> None:
    """Turn a table of features into out-of-fold scores, and estimate the model's error.

    Parameters
    ----------
    data
        A file with a column of true classes. Every other column is a numeric feature.
    label
        The column of true classes.
    model
        knn, tree, best-tree, network, linear, gaussian, gaussian-shared or gaussian-diagonal.
    output
        The file of scores to write.
    keep
        A column that is no feature, such as an id, group or amount. It is copied to the output.
    folds
        The number of folds.
    seed
        Fixes the folds and the model's own draws.
    """
    from lpdecide.files.out_of_fold import score_file

    estimate = score_file(data, output, label, model, keep=keep, folds=folds, seed=seed)
    say(str(estimate), "", f"wrote the scores to {output}")
