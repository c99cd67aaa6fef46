"""Solve many case files. A bad one is reported, and the rest go on."""

from __future__ import annotations

import glob
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from lpdecide.api import solve
from lpdecide.errors import InfeasibleError, InputError, SolverError
from lpdecide.files.case import KeysNeeded, case_with, is_rows
from lpdecide.files.expect import mismatches
from lpdecide.model.goal import Case, Goal, read_goal
from lpdecide.results.figures import Clash
from lpdecide.results.solution import Solution
from lpdecide.rules.codec import is_rule_file
from lpdecide.util.parallel import dask_client
from lpdecide.util.progress import doing, tracked, watched
from lpdecide.util.text import printable

PathLike = str | os.PathLike[str]
# Keys to put into each case, and keys to put under its rows.
Overrides = tuple[dict[str, Any], dict[str, Any]]

SUFFIXES = (".yaml", ".yml", ".json")
# Starting worker processes takes about as long as solving this many small cases.
_WORTH_WORKERS = 100
# Long enough for a cluster to start or replace its workers.
_WORKERLESS_SECONDS = 300


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """What became of one case file.

    Attributes
    ----------
    case : str
        The file's path.
    fields : dict
        The object that ``lpdecide solve --json`` prints.
    exit_status : int
        0 if all is well; 1 if it is infeasible, uncertified or misses its ``expect``; 2 for bad
        input.
    solution : Solution or None
    conflict : tuple of Clash
        For an infeasible case.
    offered : dict or None
        Where the columns are in doubt, the keys under ``scores`` that the rows best support.
    """

    case: str
    fields: dict[str, Any]
    exit_status: int
    lines: Sequence[str] = ()
    solution: Solution | None = None
    conflict: tuple[Clash, ...] = ()
    loaded: Case | None = None
    offered: Mapping[str, Any] | None = None

    @property
    def status(self) -> str:
        return self.fields["status"]

    @property
    def value(self) -> float | None:
        return self.fields.get("value")

    @property
    def message(self) -> str | None:
        return self.fields.get("message")

    def to_dict(self) -> dict[str, Any]:
        return self.fields

    def __repr__(self) -> str:
        return f"<Outcome: {printable(self.case)}, {self.status}>"


def solve_many(
    paths: PathLike | Iterable[PathLike], *, backend: str = "auto", jobs: int | None = None
) -> list[Outcome]:
    """Solve case files, and those that folders or patterns hold. The outcomes are in input order.

    ``jobs`` is the number of processes; by default all cores are used once there are enough cases
    to repay starting them. With an active Dask client the cases run on its cluster.
    """
    return list(outcomes(case_files(paths), backend, jobs))


def case_files(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files meant. A folder with no case stands for itself, and is reported as such."""
    files = []
    for given in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if os.path.lexists(given):
            files += _cases_in(given) if os.path.isdir(given) else [given]
            continue
        # Not every shell expands a pattern.
        matches = sorted(map(Path, glob.glob(str(given), recursive=True)))
        found = (_cases_in(path) if path.is_dir() else [path] for path in matches)
        cases = [file for part in found for file in part if _is_case(file)]
        files += dict.fromkeys(cases or [given])
    return files


def _cases_in(folder: Path) -> list[Path]:
    def is_hidden(file: Path) -> bool:
        return any(part.startswith(".") for part in file.relative_to(folder).parts)

    inside = sorted(folder.rglob("*"))
    return [file for file in inside if not is_hidden(file) and _is_case(file)] or [folder]


def _is_case(file: Path) -> bool:
    suffix = file.suffix.lower()
    # Rules are often saved beside their cases.
    return (
        suffix in SUFFIXES and not file.is_dir() and not (suffix == ".json" and is_rule_file(file))
    )


def outcomes(
    files: Sequence[Path],
    backend: str,
    jobs: int | None,
    *,
    keep: bool = True,
    words: bool = True,
    overrides: Overrides = ({}, {}),
) -> Iterator[Outcome]:
    """Each outcome as soon as those before it are done.

    Without ``keep`` they hold no problem or solution, and without ``words`` no summary.
    """
    read_goal(Goal(), (), backend=backend)
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"jobs: give a number from 1 up, or -1 for all cores, not {jobs}")
    task = partial(solve_file, backend=backend, keep=keep, words=words, overrides=overrides)
    numbered = [(index, str(file), file.absolute()) for index, file in enumerate(files)]
    done: Iterator[tuple[int, Outcome]]
    if len(files) > 1 and (client := dask_client()):
        done = _on_cluster(client, task, numbered)
    elif len(files) == 1:
        with watched():
            done = iter([(0, task(numbered[0][1], files[0]))])
    elif jobs == 1 or (jobs is None and len(files) < _WORTH_WORKERS):
        done = ((index, task(name, Path(name))) for index, name, _ in numbered)
    else:
        done = _in_workers(task, numbered, jobs or -1)
    waiting, due = {}, 0
    for index, outcome in tracked(done, len(files), "Solving"):
        waiting[index] = outcome
        while due in waiting:
            yield waiting.pop(due)
            due += 1


def _in_workers(
    task: Callable[[str, Path], Outcome], numbered: list[tuple[int, str, Path]], jobs: int
) -> Iterator[tuple[int, Outcome]]:
    """If a worker dies, the unfinished cases run again in halves, until the culprit is alone."""
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, delayed, effective_n_jobs

    # A caller who stops early, at a closed pipe for one, has no use for joblib's advice about it.
    warnings.filterwarnings("ignore", ".*You could benefit from adjusting", module="joblib")
    left = {item[0]: item for item in numbered}
    with suppress(BrokenExecutor):
        run = Parallel(max(2, effective_n_jobs(jobs)), "loky", return_as="generator_unordered")
        for index, outcome in run(delayed(_numbered)(task, *item) for item in numbered):
            del left[index]
            yield index, outcome
    rest = list(left.values())
    if len(numbered) == len(rest) == 1:
        index, name, _ = rest[0]
        yield index, _died(name)
        return
    for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
        yield from _in_workers(task, half, jobs)


def _on_cluster(
    client: Any, task: Callable[[str, Path], Outcome], numbered: list[tuple[int, str, Path]]
) -> Iterator[tuple[int, Outcome]]:
    """Dask gives up on a case that keeps killing workers, and on those that ran beside it.

    So each case that it gave up on runs once more, alone.
    """
    from distributed import KilledWorker, as_completed

    cases = {client.submit(task, *item[1:], pure=False): item for item in numbered}
    finished, lost = as_completed(cases), []
    try:
        while cases and _wait_for_one(client, finished):
            future = next(finished)
            item = cases.pop(future)
            try:
                yield item[0], future.result()
            except KilledWorker:
                lost.append(item)
    finally:
        client.cancel(list(cases))
    for index, name, _ in cases.values():
        yield (
            index,
            _failed(name, f"{name}: the cluster has had no worker for {_WORKERLESS_SECONDS} s", 1),
        )
    for item in lost:
        if len(numbered) > 1 and not cases:
            yield from _on_cluster(client, task, [item])
        else:
            yield item[0], _died(item[1])


def _wait_for_one(client: Any, finished: Any) -> bool:
    """False if the cluster stays without workers, so that nothing would ever finish."""
    last_seen = checked = monotonic()
    while not finished.has_ready():
        sleep(0.01)
        if monotonic() > checked + 1:
            checked = monotonic()
            last_seen = checked if client.nthreads() else last_seen
            if checked > last_seen + _WORKERLESS_SECONDS:
                return False
    return True


def _died(name: str) -> Outcome:
    return _failed(name, f"{name}: its worker process died, perhaps for lack of memory", 1)


def _numbered(
    task: Callable[[str, Path], Outcome], index: int, name: str, path: Path
) -> tuple[int, Outcome]:
    return index, task(name, path)


def solve_file(
    name: str, path: Path, *, backend: str, keep: bool, words: bool, overrides: Overrides
) -> Outcome:
    """Solve one case, whatever goes wrong."""
    try:
        if os.path.isdir(path) and not is_rows(path):
            raise InputError(f"{path}: the folder holds no {', '.join(SUFFIXES)} case file")
        doing("reading")
        case = case_with(path, *overrides)
    except InputError as error:
        failed = _failed(name, str(error).replace(str(path), name, 1), 2)
        return replace(failed, offered=error.keys) if isinstance(error, KeysNeeded) else failed
    except Exception as error:
        return _failed(name, _unexpected(name, error), 1)
    try:
        return _solved(name, case, backend, keep, words)
    except InputError as error:
        return _failed(name, f"{printable(name)}: {error}", 2)
    except Exception as error:
        return _failed(name, _unexpected(name, error), 1)


def _solved(name: str, case: Case, backend: str, keep: bool, words: bool) -> Outcome:
    solution = None
    conflict: tuple[Clash, ...] = ()
    try:
        doing("solving")
        solution = solve(case, backend=backend)
        fields, lines = solution.to_dict(), solution.lines() if words else []
    except InfeasibleError as error:
        conflict = error.conflict
        clashes = [{"limit": str(clash.limit), "reachable": clash.reachable} for clash in conflict]
        fields = {"status": "infeasible", "message": str(error), "conflict": clashes}
        lines = str(error).splitlines()
    except SolverError as error:
        fields, lines = {"status": "error", "message": str(error)}, [str(error)]
    fields = {"case": name, **({"name": case.problem.name} if case.problem.name else {}), **fields}
    expected = case.expect.get("status") == fields["status"]
    missed = mismatches(case.expect, fields) if solution or expected else []
    if missed:
        fields["message"] = "; ".join(missed)
    status = int(bool(missed) or not (solution or expected))
    kept = (solution, conflict, case) if keep else ()
    return Outcome(name, fields, status, [*lines, *missed], *kept)


def _failed(name: str, message: str, exit_status: int) -> Outcome:
    return Outcome(name, {"case": name, "status": "error", "message": message}, exit_status)


def _unexpected(name: str, error: Exception) -> str:
    cause = "there is not enough memory" if isinstance(error, MemoryError) else repr(error)
    return printable(f"{name}: it could not be solved: {cause}")
