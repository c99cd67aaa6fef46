"""Make one pass over rows in parts, a run at a time, and add up what the runs give."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from lpdecide.core.passes import Pass
from lpdecide.model.features import Features
from lpdecide.model.sample import Sample
from lpdecide.util.arrays import slices, spaced
from lpdecide.util.parallel import on_threads, on_workers

# A run of rows stays in the processor's cache. A pass that reads few of them takes longer runs.
_RUN_NUMBERS, THINNED_RUN_NUMBERS = 2**18, 2**20
_THINNED_FROM = 20

SamplePass = Callable[[Sample], tuple[Any, ...]]


def over_runs(
    function: SamplePass,
    parts: Sequence[Any],
    load: Callable[[Any], Sample] | None,
    features: Features,
    numbers: int = _RUN_NUMBERS,
) -> tuple[Any, ...]:
    """Without ``load`` the only part is a `Sample`. A run has about so many ``numbers``."""
    # A run is no smaller than the tally that it yields, so that many strata cost no more per row.
    run = max(numbers, features.strata * features.size * max(features.classes, 8))
    task = partial(_total_of_part, function, load, features.size, run)
    if load is not None:
        return _added(on_workers(task, parts))
    sample, width = parts[0], features.size
    runs = slices(len(sample), width, max(2 * numbers, len(sample) * width // 64))
    return _added(on_threads(task, [sample[rows] for rows in runs]))


def _total_of_part(
    function: SamplePass, load: Callable[[Any], Sample] | None, width: int, run: int, part: Any
) -> tuple[Any, ...]:
    sample = part if load is None else load(part)
    return _added(function(sample[rows]) for rows in slices(len(sample), width, run))


def _added(results: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    return reduce(
        lambda total, more: tuple(map(operator.add, total, more)) if total else more,
        filter(None, results),
        (),
    )


def on_counted(function: SamplePass, sample: Sample) -> tuple[Any, ...]:
    sample = sample.counted()
    return function(sample) if len(sample) else ()


def on_block(features: Features, function: Pass, sample: Sample) -> tuple[Any, ...]:
    return function(features.truth(sample))


def on_thinned(features: Features, share: float, function: Pass, sample: Sample) -> tuple[Any, ...]:
    """Where no row is likely to be kept, one from each run stands for the run."""
    heaviest = 1 if sample.weights is None else sample.weights.max()
    stride = int(1 / (share * heaviest))
    if stride <= 1 or len(sample) <= _THINNED_FROM * stride:
        return function(features.truth(sample))
    some = features.truth(sample[spaced(len(sample), stride)])
    return function(replace(some, weight=some.weight * (len(sample) / len(some))))
