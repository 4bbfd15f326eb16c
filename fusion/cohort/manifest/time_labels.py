"""Recognises a time to an event that was named as a label, and would pass for a plain quantity."""

import re
from collections.abc import Iterable, Mapping, Sequence

from fusion.cohort.manifest.classes import FEW_CLASSES, number_of
from fusion.cohort.manifest.events import is_event_column
from fusion.cohort.tables.identifiers import header_words

_TIME = "time|duration|days?|weeks?|months?|mos|years?|yrs?"
_ENDPOINT = "os|dfs|pfs|rfs|dss|efs|css|mfs|dmfs|lrfs|dfi|pfi|tte|ttp|ttr|fu|follow ?up"
_EVENT = "event|death|dead|died|relapse|recurrence|progression|metastas[ie]s|failure|censor\\w*"
_ALONE = re.compile(rf"{_ENDPOINT}|(overall |\w+ free )?survival|(fu|s|surv|survival|os)time")
_TELLING = re.compile(
    rf"\b({_ENDPOINT}|{_EVENT}|surv(ival)?|(days|weeks|months|years) to(?! birth))\b"
)
_STATUS = re.compile(rf"{_EVENT}|{_ENDPOINT}|\w*status|fustat|vital|survival|arrest")


def time_as_label(header: str, labels: Iterable[str], others: Mapping[str, Sequence[str]]) -> str:
    """Return the refusal of a label that is a time to an event, or else "".

    `others` are the columns beside it, by header. One that holds events makes even a plain "time"
    such a label.
    """
    if len({number_of(text) for text in set(labels)} - {None}) <= FEW_CLASSES:
        return ""
    words = header_words(header)
    stem = set(re.sub(rf"\b({_TIME}|in|to)\b", " ", words).split())
    is_time = stem != set(words.split()) and re.search(rf"\b({_TIME})\b", words)
    events = [
        name
        for name, cells in others.items()
        if any(map(_STATUS.fullmatch, header_words(name).split())) and is_event_column(cells)
    ]
    partners = [name for name in events if stem <= set(header_words(name).split())]
    if not (_ALONE.fullmatch(words) or (is_time and (partners or _TELLING.search(words)))):
        return ""
    return (
        f"The label '{header}' seems to be a time to an event. Regression would take the subjects "
        f"who were censored as having had it. Use --duration '{header}' with --event "
        f"{repr(partners[0]) if partners else 'COLUMN'} (in Python, durations= and events=). If no "
        "time is censored, or it is another quantity, set the task to regression."
    )
