"""The ``lpdecide`` command. Each command imports what it needs when it runs."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from lpdecide import __version__
from lpdecide.cli import (
    apply_command,
    evaluate_command,
    export,
    listing,
    plot,
    score_command,
    solve,
    starters,
    sweep,
)
from lpdecide.cli.output import complain, drop_output
from lpdecide.errors import InputError, LpdecideError
from lpdecide.util.process import tune_memory

app = App(
    name="lpdecide",
    help="Find, prove, explain and apply the best decision rule.",
    help_epilogue="Exit status: 0 if all is well; 1 if a case is infeasible, uncertified or misses "
    "its expect, or a limit is broken; 2 for bad input or usage.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=(), show_default=False),
    suppress_keyboard_interrupt=False,
    result_action="return_int_as_exit_code_else_zero",
)
_COMMANDS: tuple[Callable[..., Any], ...] = (
    solve.solve,
    apply_command.apply,
    evaluate_command.evaluate,
    export.export,
    sweep.sweep,
    listing.enumerate,
    plot.plot,
    score_command.score,
    starters.example,
    starters.schema,
)
for _order, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_order)


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    try:
        return app(arguments, exit_on_error=False) if arguments else app(["--help"]) or 2
    except CycloptsError:
        return 2
    except LpdecideError as error:
        complain(f"error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except MemoryError:
        complain("error: there is not enough memory")
        return 1
    except KeyboardInterrupt:
        complain("stopped")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        drop_output()
        return 141


def main() -> NoReturn:
    # A polite kill then unwinds as Ctrl-C does, which removes any half-written file.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # HiGHS now and then prints a line of its own, which must not land among the JSON.
    encoding = sys.stdout.encoding
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=encoding, errors="backslashreplace")
    os.dup2(2, 1)
    tune_memory()
    status = run(sys.argv[1:])
    if any(thread.name == "interruptible" for thread in threading.enumerate()) and status == 130:
        os._exit(status)  # HiGHS is still at work, and would abort an orderly exit.
    sys.exit(status)
