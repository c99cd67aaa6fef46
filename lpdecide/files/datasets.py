"""Find the Parquet files that a folder or a glob stands for, and what their paths say."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import unquote

from lpdecide.errors import InputError
from lpdecide.util.text import natural_order

PARQUET_SUFFIXES = (".parquet", ".pq")

# The value of each ``key=value`` folder above a file.
Partition = dict[str, str | None]

_MAGIC = b"PAR1"
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")  # whose first column could be called PAR1
_NUMBERED_PART = re.compile(r"[^.]*[0-9][^.]*")
_COPY_ENDINGS = (".bak", ".backup", ".old", ".orig", ".tmp", "~")  # whose rows would count twice
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These formats keep deleted rows in their Parquet files. Each is known by its log.
_LOGS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


def parquet_files(path: Path) -> dict[Path, Partition]:
    """The files in a folder, to any depth, or those that match a glob, in natural order."""
    root, files = _in_folder(path) if os.path.isdir(path) else _matching(path)
    for folder in {folder for file in files for folder in file.absolute().parents}:
        _refuse_logged_table(path, folder)
    files.sort(key=natural_order)
    return {file: _partition(file.relative_to(root)) for file in files}


def is_parquet_file(path: Path) -> bool:
    """By its suffix, or else by how it starts: Hive and Trino write names such as ``000000_0``."""
    suffix = path.suffix.lower()
    if suffix in (*PARQUET_SUFFIXES, *_TEXT_SUFFIXES):
        return suffix in PARQUET_SUFFIXES
    try:
        with path.open("rb") as file:
            return file.read(len(_MAGIC)) == _MAGIC
    except OSError as error:
        raise _unreadable(error) from error


def _unreadable(error: OSError) -> InputError:
    return InputError(f"cannot read {error.filename}: {error.strerror}")


def _walk(folder: Path) -> Iterator[Path]:
    """Every file below, by way of links too. pyarrow.dataset passes over a broken link."""
    root = Path(os.path.realpath(folder))

    def refuse(error: OSError) -> None:
        raise _unreadable(error) from error

    def is_repeat(inner: Path) -> bool:
        """A link such as ``latest`` leads to rows that are read by their own path."""
        target = Path(os.path.realpath(inner))
        return target.is_relative_to(root) and target != root / inner.relative_to(folder)

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [n for n in folders if not (_is_hidden(n) or is_repeat(Path(parent, n)))]
        yield from (Path(parent, name) for name in names if not _is_hidden(name))


def _in_folder(folder: Path) -> tuple[Path, list[Path]]:
    parts = []
    for file in filter(_may_hold_rows, _walk(folder)):
        if file.name.lower().endswith(_COPY_ENDINGS):
            continue
        if is_parquet_file(file):
            parts.append(file)
        elif _NUMBERED_PART.fullmatch(file.name):
            raise InputError(
                f"{file}: it is named like a part of the table, but is no Parquet file; export it "
                "again as Parquet, or move it out of the folder"
            )
    if not parts:
        raise InputError(f"{folder}: the folder holds no .parquet files")
    return folder, parts


def _may_hold_rows(file: Path) -> bool:
    """Hive writes an empty file for an empty bucket. A broken link stands for rows."""
    if file.suffix.lower() in PARQUET_SUFFIXES or not os.path.exists(file):
        return True
    return file.is_file() and file.stat().st_size > 0


def _matching(path: Path) -> tuple[Path, list[Path]]:
    if os.path.exists(path):
        raise InputError(f"cannot read {path}: it is not a regular file; save the rows to one")
    # Brackets in the name of a real folder are not a pattern.
    root = next((parent for parent in path.parents if os.path.isdir(parent)), Path())
    pattern = path.relative_to(root)
    asked_for = [part for part in pattern.parts if _is_hidden(part)]

    def is_wanted(part: str) -> bool:
        return not _is_hidden(part) or any(fnmatch(part, asked) for asked in asked_for)

    matches = map(Path, glob.glob(str(pattern), root_dir=root, recursive=True))
    files = [root / match for match in matches if all(map(is_wanted, match.parts))]
    files = [file for file in files if not file.is_dir() and _may_hold_rows(file)]
    if not files:
        raise InputError(f"cannot read {path}: no such file")
    for file in files:
        if not is_parquet_file(file):
            raise InputError(f"{path}: a pattern may match only .parquet files, not {file}")
    return root, files


def _is_hidden(name: str) -> bool:
    """Spark and its kin keep unfinished files and metadata under such names."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _refuse_logged_table(path: Path, folder: Path) -> None:
    for name, log in _LOGS.items():
        if any(folder.glob(log)):
            raise InputError(
                f"{path}: {folder} is a {name} table, whose files also hold rows that were deleted "
                f"or replaced; read it with a {name} reader, and save the rows as plain Parquet"
            )


def _partition(file: Path) -> Partition:
    pairs = (part.split("=", 1) for part in file.parent.parts if "=" in part[1:])
    return {
        unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs
    }
