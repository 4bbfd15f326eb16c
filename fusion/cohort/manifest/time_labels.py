"""Recognises a time to an event by its header, so that it does not pass for a plain quantity."""

import re
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from fusion.cohort.manifest.classes import FEW_CLASSES, number_of
from fusion.cohort.manifest.events import is_event_column
from fusion.cohort.tables.identifiers import header_words

MOSTLY = 0.9
MOST_STATES = 3
_TIME = "time|duration|days?|weeks?|months?|mos|years?|yrs?"
_ENDPOINT = "os|dfs|pfs|rfs|dss|efs|css|mfs|dmfs|lrfs|dfi|pfi|tte|ttp|ttr|fup?|follow ?up|len fol"
_PIECE = re.compile(
    r"censor(?:ed)?|cens|dead|death|died|survival|surv|recurrence|recur|rec|relapse|progression"
    r"|event|status|time|days?|weeks?|months?|years?|os|dfs|pfs|rfs|dss|efs|followup|fup?|fol|len"
    r"|free|date|to|tt|is|2"
)
"""The words that headers such as `censdead` and `daystodeath` run together."""
_EVENT = "event|death|dead|died|relapse|recurrence|progression|metastas[ie]s|failure|cens(or\\w*)?"
_ALONE = re.compile(rf"{_ENDPOINT}|(overall |\w+ free )?survival|({_ENDPOINT}|s|surv(ival)?)time")
_TELLING = re.compile(
    rf"\b({_ENDPOINT}|{_EVENT}|surv(ival)?|(days|weeks|months|years) to(?! birth))\b"
)
_HAS_TIME = re.compile(rf"\b({_TIME})\b|^t\b")
_PLAIN_STATUS = r"\w*status|(fu?|d)stat|event|cens(or\w*)?"
_STATUS = re.compile(rf"{_EVENT}|{_ENDPOINT}|{_PLAIN_STATUS}|vital|surv(ival)?|arrest")
_SYMBOLS = ("e", "delta", "observed")
"""As a header's first word, these stand for the event, as in the textbooks."""
_OVERALL = re.compile(
    r"os|overall|surv(ival)?|vital|dea(d|th)|died|fup?|follow(up)?|up|len(gth)?|fol|last|contact"
    r"|information|or|of|at"
)
"""In these words, a time and a status need not agree to be those of overall survival."""


def endpoint_words(header: str) -> str:
    """Return a header's words, with those of follow-up parted where they are run together.

    >>> endpoint_words("censdead"), endpoint_words("time2death"), endpoint_words("progrec")
    ('cens dead', 'time to death', 'progrec')
    """

    def parted(word: str) -> list[str]:
        pieces = _PIECE.findall(word)
        if len(pieces) < 2 or "".join(pieces) != word:
            return [word]
        return [{"2": "to", "tt": "time to"}.get(piece, piece) for piece in pieces]

    return " ".join(piece for word in header_words(header).split() for piece in parted(word))


def time_as_label(header: str, labels: Iterable[str], others: Mapping[str, Sequence[str]]) -> str:
    """Return the refusal of a label that is a time to an event, or else "".

    `others` are the columns beside it, by header. One that holds events makes even a plain "time"
    such a label, and so does a `status` that is coded 1 and 2.
    """
    words = endpoint_words(header)
    if not _is_time(header, labels):
        return ""
    partners = [
        name
        for name in _find_statuses(header, others)
        if is_event_column(others[name])
        or (_is_own_status(header, name) and 1 < len(set(others[name]) - {""}) <= MOST_STATES)
    ]
    if not (partners or _ALONE.fullmatch(words) or _TELLING.search(words)):
        return ""
    return (
        f"The label '{header}' seems to be a time to an event. Regression would take the subjects "
        f"who were censored as having had it. Use --duration '{header}' with --event "
        f"{repr(partners[0]) if partners else 'COLUMN'} (in Python, durations= and events=). If no "
        "time is censored, or it is another quantity, set the task to regression."
    )


def find_endpoints(columns: Mapping[str, Sequence[str]]) -> list[tuple[str, str]]:
    """Return the headers of each duration and its event, such as `os_days` and `os_event`.

    A time that only the subjects with an event have is no duration, and `HPV status` is no event.
    """

    def is_pair(duration: str, event: str) -> bool:
        if not (_is_own_status(duration, event) and is_event_column(columns[event])):
            return False
        pairs = zip(columns[duration], columns[event], strict=True)
        return fmean(number_of(time) is not None for time, answer in pairs if answer) > MOSTLY

    return [
        (header, event)
        for header, cells in columns.items()
        if _is_time(header, cells)
        for event in _find_statuses(header, columns)
        if is_pair(header, event)
    ]


def names_status(header: str) -> bool:
    """Return whether a header has a word such as "status", "event" or "death"."""
    words = endpoint_words(header).split()
    return any(map(_STATUS.fullmatch, words)) or any(word in _SYMBOLS for word in words[:1])


def _is_time(header: str, cells: Iterable[str]) -> bool:
    """Return whether a column is headed as a time, and holds a quantity."""
    words = endpoint_words(header)
    if not (_HAS_TIME.search(words) or _ALONE.fullmatch(words)):
        return False
    return len({number_of(text) for text in set(cells)} - {None}) > FEW_CLASSES


def _find_statuses(header: str, others: Iterable[str]) -> list[str]:
    """Return the headers of statuses that have the words of a time's header, but for its unit."""
    stem = set(re.sub(rf"\b({_TIME}|in|to)\b|^t\b", " ", endpoint_words(header)).split())

    def fits(status: str) -> bool:
        words = endpoint_words(status).split()
        rest = (word for word in words if not re.fullmatch(_PLAIN_STATUS, word))
        return stem <= set(words) or all(map(_OVERALL.fullmatch, (*stem, *rest)))

    return [name for name in others if name != header and names_status(name) and fits(name)]


def _is_own_status(duration: str, status: str) -> bool:
    """Return whether a status names nothing that the duration does not, as `HPV status` does."""
    own = set(endpoint_words(status).split()) - {*endpoint_words(duration).split(), *_SYMBOLS}
    return all(_STATUS.fullmatch(word) or _OVERALL.fullmatch(word) for word in own)
