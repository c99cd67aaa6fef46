"""Read YAML or JSON into dicts, lists and text, within limits."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError

from lpdecide.errors import InputError
from lpdecide.util.text import printable, quoted

MAX_YAML_BYTES = 5_000_000
MAX_JSON_BYTES = 100_000_000
MAX_DEPTH = 20
MAX_ALIASED_VALUES = 1_000_000

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def most_bytes(path: Path) -> int:
    return MAX_JSON_BYTES if path.suffix.lower() == ".json" else MAX_YAML_BYTES


def parse_document(text: str, is_json: bool) -> Any:
    """Numbers stay text, so that the names ``01`` and ``no`` are not taken for something else."""
    try:
        if is_json:
            document = json.loads(
                text, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_unique
            )
        else:
            # The C parser refuses some stored files, such as those with [12:30] or [why?].
            yaml = YAML(typ="base", pure=True)
            yaml.max_depth = MAX_DEPTH
            document = yaml.load(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: this is not JSON: {error.msg}") from None
    except (MaxDepthExceededError, RecursionError):
        raise InputError(_TOO_DEEP) from None
    except InputError:
        raise
    except (YAMLError, TypeError, AssertionError, LookupError, OverflowError, ValueError) as error:
        # The parser lets plain errors out, such as for an unknown version or a huge escape.
        raise InputError(_yaml_fault(error)) from None
    # Without aliases there cannot be more values than characters.
    _check_shape(document, len(text) + MAX_ALIASED_VALUES)
    return _merged(document) if "<<" in text and not is_json else document


def _merged(value: Any) -> Any:
    """Apply YAML's merge key: a mapping's own keys win, and then those of the earlier source."""
    if isinstance(value, list):
        return list(map(_merged, value))
    if not isinstance(value, dict):
        return value
    merged = {key: _merged(item) for key, item in value.items()}
    sources = merged.pop("<<", [])
    inherited: dict[str, Any] = {}
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise InputError(f"<<: it merges a mapping or a list of them, not {quoted(source)}")
        inherited |= {key: item for key, item in source.items() if key not in inherited}
    return inherited | merged


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {quoted(key)} is given twice")
    return result


def _yaml_fault(error: Exception) -> str:
    mark = getattr(error, "problem_mark", None)
    cause = str(getattr(error, "problem", None) or error).partition(" with value")[0]
    cause = printable(cause.partition("\n")[0][:200])
    if "'\\t'" in cause:
        cause = "use spaces to indent, not tabs"
    return f"{f'line {mark.line + 1}: ' if mark else ''}this is not valid YAML: {cause}"


def _check_shape(document: Any, room: int) -> None:
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        nested = [value for value in level if isinstance(value, dict | list)]
        if not nested:
            return
        if not all(isinstance(key, str) for part in nested if type(part) is dict for key in part):
            raise InputError("a key is a list or a mapping; put quotes around a name with brackets")
        room -= sum(map(len, nested))
        if room < 0:
            raise InputError(f"its aliases stand for more than {MAX_ALIASED_VALUES:,} values")
        level = [v for part in nested for v in (part.values() if isinstance(part, dict) else part)]
    raise InputError(_TOO_DEEP)
