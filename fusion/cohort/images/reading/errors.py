"""Says why a file could not be read, without calling it damaged when the fault lies elsewhere."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fusion.errors import InputError
from fusion.tasks.failures import describe_failure, find_plugin

UNSUPPORTED = re.compile(
    r"not (yet )?(supported|implemented)|unsupported|not a known", re.IGNORECASE
)
NEEDS_LIBRARY = re.compile(r"requires the .* package|codec not available", re.IGNORECASE)


@contextmanager
def blaming(name: object, path: Path) -> Iterator[None]:
    """Turn whatever a library raises into a refusal that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{name}: {explain(error, path)}") from error


def explain(error: Exception, path: Path) -> str:
    """Return the cause and the remedy for an error that arose while `path` was read."""
    if isinstance(error, FileNotFoundError) and not path.exists():
        return "There is no such file. Check the path."
    if isinstance(error, FileNotFoundError) and error.filename:
        return f"It needs '{Path(error.filename).name}', which is missing. Copy the whole set."
    if isinstance(error, OSError) and error.strerror:
        return f"It cannot be opened ({error.strerror}). Check the path and its permissions."
    if plugin := find_plugin(error):
        return (
            f"It was not read, because {plugin} {describe_failure(error)}. If the file is whole, "
            "correct the plugin, or report this to its author."
        )
    # Libraries written in C put their call stack first and the cause last.
    cause = (str(error).strip() or type(error).__name__).splitlines()[-1][:200].rstrip(".")
    if isinstance(error, ImportError) or NEEDS_LIBRARY.search(cause):
        return (
            f"Reading it needs a library that is missing or does not load ({cause}). Install "
            "that, or export the image in another format."
        )
    if isinstance(error, NotImplementedError) or UNSUPPORTED.search(cause):
        return (
            f"It is stored in a way that cannot be read here ({cause}). Export it again, without "
            "compression or in another format."
        )
    if isinstance(error, NameError):
        return f"fusion failed on it through a fault of its own ({cause}). Please report this."
    return (
        f"It is truncated, damaged or not of the format that its suffix says ({cause}). "
        "Copy or export it again."
    )
