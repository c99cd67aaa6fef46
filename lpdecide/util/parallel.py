"""Run one function over many parts: on threads, or on the active Dask cluster."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ContextDecorator, suppress
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


def dask_client() -> Any:
    """The active Dask client, or None. A task on a worker does its work itself."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    with suppress(ValueError):
        distributed.get_worker()
        return None
    with suppress(ValueError):
        return distributed.default_client()
    return None


def is_dask(value: Any) -> bool:
    return hasattr(value, "__dask_graph__")


class _OneBlasThread(ContextDecorator):
    """Keeps BLAS to one thread while any caller is inside.

    Our products are small and many. Threads of their own gain nothing, and on a busy machine their
    spinning was seen to make a solve twenty times slower.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limits = _blas("scipy.linalg" in sys.modules).limit(limits=1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limits.restore_original_limits()


@cache
def _blas(with_scipy: bool) -> Any:
    """The libraries loaded so far. Finding them is slow, and scipy brings one more."""
    return ThreadpoolController().select(user_api="blas")


one_blas_thread = _OneBlasThread()


def on_threads(
    function: Callable[[Any], Any], parts: Sequence[Any], stop: Callable[[], None] | None = None
) -> list[Any]:
    """Map in order. NumPy and polars release the interpreter while they work.

    On Ctrl-C, ``stop`` tells the parts that are running to end.
    """
    if len(parts) <= 1 and stop is None:
        return [function(part) for part in parts]
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        with one_blas_thread:
            return list(pool.map(function, parts))
    except KeyboardInterrupt:
        if stop is not None:
            stop()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def interruptibly(call: Callable[[], Any]) -> Any:
    """Run a long call into compiled code so that Ctrl-C acts at once.

    Python handles a signal only between calls, so the call gets a thread while this one waits. An
    interrupted call runs on unheeded until it ends, or the process does.
    """
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="interruptible", daemon=True).start()
    while not outcome.done():
        wait([outcome], timeout=0.1)  # On Windows a wait without end is deaf to Ctrl-C.
    return outcome.result()


def on_workers(function: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
    """Map in order over parts that any machine can load. Dask reruns what a lost worker held."""
    if not any(map(is_dask, parts)) and dask_client() is None:
        return on_threads(function, parts)
    import dask

    task = dask.delayed(function, traverse=False)
    held = (part if is_dask(part) else dask.delayed(part, traverse=False) for part in parts)
    return list(dask.compute(*map(task, held)))
