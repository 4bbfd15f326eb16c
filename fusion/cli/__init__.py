"""The `fusion` command. Its modules import the rest only when a command runs, to start fast."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper
from traceback import print_exception

from fusion.errors import InputError, PluginError, WorkerDied, disk_is_full
from fusion.tasks.failures import blaming_plugins, intercepting_exits

INTERRUPTED = 130
TRACEBACK = "FUSION_TRACEBACK"
"""The environment variable that asks for an error's traceback along with its message."""


def main() -> None:
    """Run the command. It exits with 0 when done, 2 for bad input, 130 after Ctrl-C and else 1."""
    # The libraries' objects are many and live to the end. Searching them for garbage during the
    # imports, and again at the exit, would take a third of a short command's time.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    from fusion.cli.app import app

    # A name that the terminal cannot show must not end a run.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with blaming_plugins(), intercepting_exits():
            app(prog_name="fusion")
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            print("Interrupted. Run the same command to go on.", file=sys.stderr)
        raise
    except Exception as error:
        if not (verdict := _explain(error)):
            raise
        if os.environ.get(TRACEBACK):
            print_exception(error)
        print(f"Error: {verdict[0]}", file=sys.stderr)
        sys.exit(verdict[1])


def _explain(error: Exception) -> tuple[str, int] | None:
    """Return the message and the exit status, or None for what may be a fault in fusion itself."""
    if disk_is_full(error):
        return "The disk is full. Free some space, and run the same command to go on.", 1
    if isinstance(error, MemoryError):
        detail = f" ({error})" if str(error) else ""
        remedy = "Run the same command with fewer --jobs, smaller images or more memory."
        return f"There is not enough memory{detail}. {remedy}", 1
    if isinstance(error, PluginError):
        return f"{error} Set {TRACEBACK}=1 to see where it happened.", 1
    if isinstance(error, InputError):
        return str(error), 1 if isinstance(error, WorkerDied) else 2
    return None
