"""The `fusion` command. Its modules import the rest only when a command runs, to start fast."""

import atexit
import gc
import sys
from io import TextIOWrapper

from fusion.errors import InputError, disk_is_full

INTERRUPTED = 130


def main() -> None:
    """Exit with 0 when done, 2 for bad input, 130 after Ctrl-C and 1 for anything else."""
    # The libraries' objects are many and live to the end. Searching them for garbage during the
    # imports, and again at the exit, would take a third of a short command's time.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    from fusion.cli.commands import app

    if isinstance(sys.stdout, TextIOWrapper):  # A name that it cannot show must not end a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fusion")
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            print("Interrupted. Run the same command to go on.", file=sys.stderr)
        raise
    except Exception as error:
        if disk_is_full(error):
            remedy = "Free some space, and run the same command to go on."
            print(f"Error: The disk is full. {remedy}", file=sys.stderr)
            sys.exit(1)
        if not isinstance(error, InputError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
