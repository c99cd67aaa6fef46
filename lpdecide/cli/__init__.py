"""The ``lpdecide`` command."""

from lpdecide.cli.app import main, run

__all__ = ["main", "run"]
