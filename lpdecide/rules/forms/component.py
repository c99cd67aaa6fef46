"""One of the rules of prices that a `Mixture` draws between."""

from __future__ import annotations

from typing import NamedTuple

from lpdecide.core.argmin import Argmin


class Component(NamedTuple):
    """An argmin on raw or on calibrated features. ``words`` may say the same more simply."""

    argmin: Argmin
    calibrated: bool = False
    words: str = ""
