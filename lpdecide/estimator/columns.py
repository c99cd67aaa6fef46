"""What `RuleClassifier` takes from X and y besides the scores."""

from __future__ import annotations

import hashlib
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.model.frames import column_titles, named_column
from lpdecide.model.goal import Goal
from lpdecide.model.inputs import Inputs
from lpdecide.model.measures import Parity
from lpdecide.model.payoff import per_unit_columns, read_payoff
from lpdecide.model.sample import Coded
from lpdecide.util.arrays import Array
from lpdecide.util.tables import names_of
from lpdecide.util.text import quoted


def checked_labels(y: Any) -> Array:
    """The labels as a flat array. scikit-learn alone would make floats of nullable ones."""
    if hasattr(y, "iloc") and y.shape[1:] in ((), (1,)):
        coded = Coded.of(np.asarray(y, dtype=object).ravel(), "y")
        if not any(isinstance(name, str) for name in coded.names):
            y = np.array(coded.names)[coded.index].reshape(y.shape)
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    check_classification_targets(y)
    return y


class Named(NamedTuple):
    """The columns that the settings name. ``uses_default`` is for a gap without ``by``."""

    amounts: tuple[str, ...]
    groups: tuple[str, ...]
    blind: tuple[str, ...]
    uses_default: bool


def named_columns(
    goal: Goal, classes: Any, stakes: dict[str, Any], X: Any, groups: Any, amounts: Any
) -> Named:
    per = per_unit_columns(stakes)
    numeric = [str(title) for title in column_titles(X if amounts is None else amounts) or ()]
    known = [
        *map(str, column_titles(groups) or ()),
        *map(str, column_titles(X) or ()),
        *numeric,
        "group",
    ]
    inputs = Inputs().with_settings(list(dict.fromkeys(known)), stakes.pop("blind"), None)
    read = read_payoff(names_of(classes, "classes"), numeric or per or ["amount"], **stakes).columns
    bases = [measure.base for measure in goal.measures]
    compared = [measure.by for measure in goal.measures if isinstance(measure, Parity)]
    names = [*(column for base in bases for column, _ in base.segment), *filter(None, compared)]
    weights = [base.weight for base in bases if base.weight]
    return Named(
        tuple(dict.fromkeys([*read, *weights, *inputs.guesses(list(inputs.blind))])),
        tuple(dict.fromkeys(name for name in [*names, *inputs.blind] if name != "group")),
        tuple(inputs.blind),
        None in compared or "group" in names,
    )


def column_of(X: Any, column: str | int) -> Any:
    """The column of X that ``group_column`` names."""
    try:
        if sparse.issparse(X):
            return _safe_indexing(X.tocsc(), [column], axis=1).toarray()[:, 0]
        return _safe_indexing(X if hasattr(X, "shape") else np.array(X, object), column, axis=1)
    except (ValueError, IndexError, KeyError):
        raise InputError(
            f"group_column: X has no column {quoted(column)}; give a position, or a name if X is "
            "a frame, or pass groups="
        ) from None


def refuse_scaled(X: Any, name: str) -> None:
    """Refuse amounts that bear the mark which a scaler leaves on the rows it was fitted to."""
    values = np.asarray(named_column(X, name, "amounts"), float)
    if len(np.unique(values)) < 3:
        return
    lower, median, upper = np.percentile(values, [25, 50, 75])
    marks = {
        "a standard deviation of 1": values.std() - 1,
        "a mean of 0": values.mean() / values.std(),
        "a largest size of 1": np.abs(values).max() - 1,
        "a median of 0 and quartiles 1 apart": abs(median) + abs(upper - lower - 1),
        "extremes of one size": (values.max() + values.min()) / np.ptp(values),
    }
    for mark, distance in marks.items():
        if abs(distance) < tol.TYPED_SUM:
            raise InputError(
                f"the amounts in the column {quoted(name)} of X have {mark}, as if a scaler had "
                "changed them; move the scaler inside, as in RuleClassifier(make_pipeline(scaler, "
                "model)), or pass the true amounts as amounts="
            )


def row_ids(X: Any, rows: Array) -> list[str]:
    """An id for each of these rows: a hash of its features, and its rank among equal rows."""
    taken = _safe_indexing(X.tocsr() if sparse.issparse(X) else X, rows)
    if sparse.issparse(taken):
        taken = (row.toarray().ravel() for row in sparse.csr_matrix(taken))
    elif hasattr(taken, "shape"):
        taken = np.asarray(taken)
    seen: Counter[str] = Counter()
    ids = []
    for row in taken:
        digest = hashlib.blake2b(_as_bytes(row), digest_size=16).hexdigest()
        ids.append(f"{digest}:{seen[digest]}")
        seen[digest] += 1
    return ids


def _as_bytes(row: Any) -> bytes:
    """The same for the same numbers, whatever their type and container."""
    try:
        return (np.asarray(row, float) + 0.0).tobytes()
    except (TypeError, ValueError):
        return repr(np.asarray(row, object).tolist()).encode()
