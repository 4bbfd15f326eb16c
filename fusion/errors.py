"""The errors that users are meant to see."""

import errno
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

MOST_LISTED = 20


class InputError(ValueError):
    """Bad input. The message gives the file, the row, the cause and the remedy."""


class Stopped(InputError):
    """The workers failed, not the study. Once they are mended, the same command goes on."""


class WorkerDied(Stopped):
    """A worker process ended without an answer."""


class PluginError(Exception):  # contextlib drops a RuntimeError that a StopIteration caused.
    """A plugin raised an error or tried to exit. The message names it; the cause is its error."""


def disk_is_full(error: BaseException | None) -> bool:
    """Whether `error`, or one that led to it, is for lack of space."""
    short_write = " requested and " in str(error)  # NumPy reports one in words alone.
    if isinstance(error, OSError) and (short_write or error.errno in (errno.ENOSPC, errno.EDQUOT)):
        return True
    return error is not None and disk_is_full(error.__context__)


def refuse(problems: Sequence[str]) -> None:
    """Raise one `InputError` that lists `problems`, if there are any."""
    problems = list(dict.fromkeys(problems))
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        lines = [f"- {problem}" for problem in problems[:MOST_LISTED]]
        if len(problems) > MOST_LISTED:
            lines.append(f"- and {len(problems) - MOST_LISTED} more")
        raise InputError("\n".join([f"{len(problems)} problems:", *lines]))


def listed(names: Iterable[object], most: int = MOST_LISTED) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def nearest(name: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not among `known`."""
    known = list(known)
    close = get_close_matches(name, known, n=1)
    guess = f"Did you mean '{close[0]}'? " if close else ""
    return f"{guess}Choose from: {listed(known) or '(none)'}."
