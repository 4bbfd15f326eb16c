"""Tells which plugin is at fault for an error, from the frames that the error passed through.

Nothing wraps a plugin's methods, so a plugin that works costs nothing, and its own tests see its
own errors.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from inspect import currentframe
from traceback import walk_stack, walk_tb
from types import FrameType
from typing import Any, NoReturn

from fusion.errors import InputError, PluginError, disk_is_full
from fusion.spelling import capitalise

_ENTRY = "fusion.interfaces.entry"
_OWN_PACKAGES = ("fusion", "fusion_plugins")
_plugins: dict[str, str] = {}
"""How messages name each entry in use that is not built in, by its "module:Class"."""


def declare_plugin(place: str, description: str) -> None:
    """Note that the class `place`, written "module:Class", is an entry of a plugin."""
    _plugins[place] = description


def plugins_in_use() -> list[str]:
    return list(dict.fromkeys(_plugins.values()))


@contextmanager
def blaming_plugins() -> Iterator[None]:
    """Raise `PluginError` if a plugin raises or exits inside the block or the decorated function.

    Bad input, Ctrl-C and a lack of memory or disk space are not the plugin's fault, and pass
    unchanged.
    """
    try:
        yield
    except (InputError, PluginError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:
        # Python wraps a StopIteration in another error when it passes through a generator.
        fault = error.__cause__ if isinstance(error.__cause__, StopIteration) else error
        if disk_is_full(fault) or not (plugin := find_plugin(fault)):
            raise
        raise PluginError(
            f"{capitalise(plugin)} {describe_failure(fault)}. "
            "Correct the plugin, or report this to its author."
        ) from fault


def find_plugin(error: BaseException) -> str | None:
    """Return the plugin that `error` came through last, as in "the step 'x' from my-package"."""
    return _innermost_plugin(frame for frame, _ in reversed(list(walk_tb(error.__traceback__))))


def describe_failure(error: BaseException) -> str:
    """Return what happened and where, as in "raised KeyError: 'x' (spots.py, line 12)"."""
    frames = list(walk_tb(error.__traceback__))
    places = [(frame, line) for frame, line in frames if _is_in_plugin(frame)]
    where = f" ({places[-1][0].f_code.co_filename}, line {places[-1][1]})" if places else ""
    if isinstance(error, SystemExit):
        return f"tried to end the program with the status {error.code!r}{where}"
    cause = " ".join(str(error).split())[:300].rstrip(".")
    return f"raised {type(error).__name__}{cause and ': '}{cause}{where}"


@contextmanager
def intercepting_exits() -> Iterator[None]:
    """Make `os._exit`, which no handler can catch, act like `sys.exit` in a plugin's code.

    It replaces a function of `os`, so use it only in processes that are fusion's own.
    """
    process, exit_at_once = os.getpid(), os._exit

    def exit_by_raising(status: int) -> NoReturn:
        # A process that the plugin has forked is entitled to end in this way.
        if os.getpid() == process and _is_called_by_plugin():
            raise SystemExit(status)
        exit_at_once(status)

    os._exit = exit_by_raising
    try:
        yield
    finally:
        os._exit = exit_at_once


def _is_called_by_plugin() -> bool:
    """Whether a plugin's code is on the call stack.

    The registry counts too, since it runs a plugin's module before it knows of any entry in it.
    """
    frames = [frame for frame, _ in walk_stack(currentframe())]
    loading = any(frame.f_globals.get("__name__") == "fusion.registry" for frame in frames)
    return loading or _innermost_plugin(frames) is not None


def _innermost_plugin(frames: Iterable[FrameType]) -> str | None:
    """Name the innermost plugin among `frames`, which go from the innermost outwards."""
    modules: list[str] = []
    for frame in frames:
        if _is_plugin(entry := frame.f_locals.get("self")):
            kind: Any = type(entry)
            return _plugins.get(_place(entry), f"the {kind.kind} {kind.__name__}")
        # Code that is no method of an entry, such as its estimator's, is known by its package.
        # Of the entries in that package, the one at work is among the variables further out.
        if _is_in_plugin(frame):
            modules.append(frame.f_globals["__name__"])
        for place in map(_place, frame.f_locals.values()) if modules else ():
            if place in _plugins and _package(place) == _package(modules[0]):
                return _plugins[place]
    suspects = (name for place, name in _plugins.items() if place.partition(":")[0] in modules)
    return " or ".join(dict.fromkeys(suspects)) or None


def _is_in_plugin(frame: FrameType) -> bool:
    package = _package(frame.f_globals.get("__name__", ""))
    if package in _OWN_PACKAGES:
        return False
    return package in map(_package, _plugins) or _is_plugin(frame.f_locals.get("self"))


def _is_plugin(value: object) -> bool:
    """Whether `value` is an entry, and not one of those that come with fusion."""
    is_entry = any(base.__module__ == _ENTRY for base in type(value).__mro__)
    return is_entry and _package(type(value).__module__) not in _OWN_PACKAGES


def _place(value: object) -> str:
    return f"{type(value).__module__}:{type(value).__qualname__}"


def _package(place: str) -> str:
    return place.partition(":")[0].partition(".")[0]
