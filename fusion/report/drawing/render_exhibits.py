"""Turns exhibits into explanations that can be stored."""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import count

from fusion.errors import Stopped
from fusion.interfaces import Exhibit
from fusion.results.record import Explanation
from fusion.storage.paths import without_folders

FAILED_EXHIBIT = "This could not be shown; the scores are not affected."


def render_exhibits(
    exhibits: Iterable[Exhibit], taken: Collection[str] = ()
) -> dict[str, Explanation]:
    """Draw each exhibit, and give it a name that is safe for a file, unique and not `taken`."""
    found: dict[str, Explanation] = {}
    for exhibit in exhibits:
        stem = (
            re.sub(r"\W+", "_", exhibit.name.lower(), flags=re.ASCII).strip("_")[:80] or "exhibit"
        )
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        try:
            explanation = stored(exhibit)
        except Exception as error:
            explanation = Explanation(exhibit.title, describe_failed_exhibit(error), None, None)
        found[next(name for name in names if name not in {*found, *taken})] = explanation
    return found


def try_exhibits(name: str, title: str, make: Callable[[], Iterable[Exhibit]]) -> list[Exhibit]:
    """Make some exhibits, so that their failure costs no others.

    Parameters
    ----------
    name, title : str
        Those of the exhibit that reports a failure.
    make : callable
        Returns the exhibits.

    Returns
    -------
    list of Exhibit
        What `make` returned, or else one exhibit whose caption gives its error.
    """
    try:
        return [with_text(exhibit) for exhibit in make()]
    except Stopped:
        raise
    except Exception as error:
        return [Exhibit(name, title, describe_failed_exhibit(error))]


def stored(exhibit: Exhibit) -> Explanation:
    """Draw an exhibit, and return it in the form that a run folder stores."""
    from fusion.report.drawing.style import to_files  # matplotlib is slow to import.

    table = exhibit.table
    if table is not None:
        # Headings of several levels, as `groupby.agg` makes them, are joined.
        names = [" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in table]
        table = table.reset_index(drop=True).set_axis(names, axis=1)
        if table.columns.has_duplicates:
            raise ValueError("Its table repeats a column's name.")
    png, svg = to_files(exhibit.draw) if exhibit.draw else (None, None)
    caption, reading = without_folders(exhibit.caption), without_folders(exhibit.reading)
    return Explanation(exhibit.title, caption, table, png, svg, reading if png else "")


def with_text(exhibit: Exhibit) -> Exhibit:
    """Return the exhibit, after checking that its name, title and caption are text."""
    texts = exhibit.name, exhibit.title, exhibit.caption, exhibit.reading
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("An exhibit's name, title and caption must be text, as must its reading.")
    return exhibit


def describe_error(error: BaseException) -> str:
    """Return the error's type and message, without the folders that it may mention."""
    return without_folders(f"{type(error).__name__}: {error}")


def describe_failed_exhibit(error: Exception) -> str:
    """Return the sentence that stands in the report for what could not be made."""
    return f"{FAILED_EXHIBIT} {describe_error(error)}"
