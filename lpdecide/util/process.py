"""Settings for a process that is wholly ours: the command's, or a worker's."""

from __future__ import annotations

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_KEPT_BYTES = 2**24


def tune_memory() -> None:
    # The imports make many objects and no garbage, so collecting often would only slow the start.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Nor need the interpreter collect them as it exits.
    # Once glibc has freed a block this large it keeps smaller ones for reuse, as the passes need.
    bytes(_KEPT_BYTES)
