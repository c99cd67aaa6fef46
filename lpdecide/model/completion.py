"""What fills in the rows whose truth was seen only in part. `learning.completing` picks one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from lpdecide.model.sample import Sample

# The quantity that is 1 where a log next to never took the action.
UNTRIED = "untried actions"


class Completion(ABC):
    """Gives each row a truth to count on, which is right on average. It must pickle.

    ``remarks`` say what the figures assume. If they rest on a model, ``alternatives`` are draws
    from its uncertainty.
    """

    remarks: Sequence[str] = ()
    alternatives: Sequence[Completion] = ()

    @abstractmethod
    def __call__(self, sample: Sample) -> Sample:
        """The rows with their imputed classes, or with their potential outcomes."""

    @abstractmethod
    def for_test(self, rows: Sample, shaping: Any) -> Sample:
        """The rows completed anew by what they played no part in, so that they are independent.

        ``shaping`` is the problem on other rows. Each row then has its ``propensity``.
        """

    @property
    def untried(self) -> dict[int, str]:
        """For each action that some rows next to never got, the added column that marks them."""
        return {}
