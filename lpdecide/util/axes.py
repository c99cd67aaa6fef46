"""Tell from the titles of a table's axes whether the true classes run down its side."""

from __future__ import annotations

import re

from lpdecide.errors import InputError
from lpdecide.util.text import fold, quoted

# What a title may call the true classes, and what it may call the other axis.
_AXIS_WORDS = re.compile(
    r"(?<![a-z])(?:(?P<truth>actual|true|truth|reference|y_test|(?P<vague>real|state))"
    r"|pred|y_?hat|action|deci[ds]|assign|classified|forecast|estimate|guess|output|measurement)"
)
_CORNER_PARTS = re.compile(r"[\\/|,;\n]| vs\.? | by | x ")
_DOWN, _ACROSS = re.compile(r"[↓⬇▼]|\brows?\b"), re.compile(r"[→➡►]|->|\bcol(umn)?s?\b")


def refuse_turned_axes(place: str, corner: object, top: object = None) -> None:
    """Refuse a table whose rows are called predictions, or whose columns are called the truth.

    ``corner`` is the title of the rows, and ``top`` that of the columns. As in a sheet, the corner
    may hold both: ``predicted\\actual`` names the rows first, unless its arrows say not.
    """
    down, across = _titles("" if corner is None else str(corner))
    if top is not None:
        across = fold(str(top))
    of_rows, of_columns = _AXIS_WORDS.search(down), _AXIS_WORDS.search(across)
    if of_rows:
        is_turned = not of_rows["truth"]
    else:
        # Beside a title for the rows, "state" may be a measurement.
        is_turned = bool(of_columns and of_columns["truth"] and not (down and of_columns["vague"]))
    if not is_turned:
        return
    if top is None:
        cause = f"its corner cell {quoted(corner)} says"
    else:
        cause = f"the name {quoted(corner if of_rows else top)} of an axis says"
    raise InputError(
        f"{place}: the table looks transposed, since {cause} that the rows are not the true "
        "classes; put the true classes down the side, under the header 'class'"
    )


def _titles(corner: str) -> tuple[str, str]:
    """What the corner calls the rows, and what it calls the columns."""
    parts = [part.strip() for part in _CORNER_PARTS.split(fold(corner))]
    marked = [at for at, part in enumerate(parts) if _DOWN.search(part)]
    candidates = marked or [at for at, part in enumerate(parts) if not _ACROSS.search(part)]
    down = parts.pop(candidates[0]) if candidates else ""
    return down, " ".join(parts)
