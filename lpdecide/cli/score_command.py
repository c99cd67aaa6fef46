"""``lpdecide score``."""

from __future__ import annotations

from pathlib import Path

from lpdecide.cli.options import Output
from lpdecide.cli.output import say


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
