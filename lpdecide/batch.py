"""Solve many case files. A bad one is reported, and the rest go on."""

from __future__ import annotations

import glob
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from lpdecide.case_outcome import SUFFIXES, Outcome, Overrides, Words, failure, solve_file
from lpdecide.errors import InputError
from lpdecide.model.goal import Goal, read_goal
from lpdecide.rules.codec import is_rule_file
from lpdecide.util.parallel import dask_client
from lpdecide.util.process import tune_memory
from lpdecide.util.progress import tracked, watched

PathLike = str | os.PathLike[str]

# Starting worker processes takes about as long as solving this many small cases.
_WORTH_WORKERS = 100
# Long enough for a cluster to start or replace its workers.
_WORKERLESS_SECONDS = 300


def solve_many(
    paths: PathLike | Iterable[PathLike], *, backend: str = "auto", jobs: int | None = None
) -> list[Outcome]:
    """Solve case files, and those that folders or patterns hold. The outcomes are in input order.

    Parameters
    ----------
    paths : path or list of paths
    backend : str
        As for `solve`.
    jobs : int, optional
        The number of processes. By default all cores are used, once there are enough cases to repay
        starting them. With an active Dask client the cases run on its cluster.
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
    words: Words = "summary",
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
        workers = max(2, effective_n_jobs(jobs))
        run = Parallel(workers, "loky", return_as="generator_unordered", initializer=tune_memory)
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
            failure(name, f"{name}: the cluster has had no worker for {_WORKERLESS_SECONDS} s", 1),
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
    return failure(name, f"{name}: its worker process died, perhaps for lack of memory", 1)


def _numbered(
    task: Callable[[str, Path], Outcome], index: int, name: str, path: Path
) -> tuple[int, Outcome]:
    return index, task(name, path)
