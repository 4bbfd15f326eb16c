"""Joins a column of durations and a column of events into labels.

A time to an event is labelled as survival tables print it: "12", or "12+" if it is censored.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fusion.cohort.manifest.classes import number_of
from fusion.cohort.tables.identifiers import header_words
from fusion.cohort.tables.numbers import read_numbers
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError, listed, nearest, refuse
from fusion.interfaces import Floats
from fusion.spelling import NOT_KNOWN, normalise_name
from fusion.study import Cohort

CENSORED = "+"
TIME_ROLES = ("duration", "event")
_UNKNOWN = NOT_KNOWN | {"-"}
_YES, _NO, _DEAD = "1|yes|y|true|t", "0|no|n|false|f", "dead|deceased|died|death|expired"
_RELAPSE = "(relapse|recurrence|progression|metastas[ie]s|event|failure|disease)"
_EVENTS = (
    _YES,
    _DEAD,
    "event|observed|fail(ed|ure)",
    "relapsed?|recur(red|rence)|progress(ed|ion)|recurred progressed|metastas[ie]s",
)
_CENSORINGS = (
    _NO,
    "alive|living|surviv(ed|or|ing)",
    "censor(ed)?|lost( to (follow ?up|fu))?|lt?fu",
    f"none|ned|remission|no ?{_RELAPSE}|{_RELAPSE} ?free",
)
"""In both tuples, each pattern matches the ways to write one answer."""
_REVERSED = re.compile(r"cens|cnsr|alive|living|surviv(ed|or)|^survival$|free$|^(no|non|not) ")
"""Under such a header, "yes" may well mean that the event did not happen."""
_STATE_IT = (
    "Name each value that is an event with --event-value VALUE, or in event_values. Every other "
    "value then counts as censored."
)


def read_times(
    sheet: Sheet, roles: Mapping[str, int], cohort: Cohort, problems: list[str]
) -> list[str]:
    """Return each row's label. If they cannot be read, the cause is added to `problems`."""
    duration, event = (roles[role] for role in TIME_ROLES)
    try:
        if duration == event:
            raise InputError("The duration and the event must be two different columns.")
        return _label_times(
            read_numbers(sheet, [duration], cohort.decimal)[:, 0],
            sheet.texts(event),
            sheet.headers[event],
            cohort.event_values or (),
            f"{sheet.home(event).location}: {sheet.describe(event)}",
            lambda row: sheet.cell_place(row, duration),
        )
    except InputError as error:
        problems.append(str(error))
        return [""] * len(sheet.lines)


def times_of(
    durations: Sequence[str], events: Sequence[str], header: str, stated: Sequence[str]
) -> list[str]:
    """Return each row's label from values that were passed from Python, as text."""
    numbers = np.array(list(map(number_of, durations)), float)
    for row in np.flatnonzero(np.isnan(numbers)).tolist():
        if _key(durations[row]):
            raise InputError(f"durations[{row}] is '{durations[row]}'. Give times as numbers.")
    return _label_times(numbers, events, header, stated, "events", "durations[{}]".format)


def _label_times(
    durations: Floats,
    events: Sequence[str],
    header: str,
    stated: Sequence[str],
    column: str,
    place: Callable[[int], str],
) -> list[str]:
    """Return each row's label, which is empty if its duration or its event is not known.

    `header` is that of the events, and `stated` are the values that the user says are events.
    For messages, `column` names the events, and `place` names a row's duration.
    """
    refuse(
        [
            f"{place(row)}: the duration is {durations[row]:g}, and a time cannot be negative. "
            "Correct it, or empty the cell."
            for row in np.flatnonzero(durations < 0).tolist()
        ]
    )
    happened, timed = _read_events(events, header, stated, column), np.isfinite(durations)
    if (happened[timed] != 0).all() and np.isnan(happened[timed]).sum() > 1:
        raise InputError(
            f"{column} holds only events and empty cells, which could be censored or unknown. "
            "Write 0 for the censored subjects, or remove the rows that are unknown."
        )
    for value, whose in ((0, "are censored"), (1, "had the event")):
        lacking = ~timed[happened == value]
        if lacking.sum() > max(1, len(lacking) / 2):
            raise InputError(
                f"{column} says that {len(lacking):,} rows {whose}, and {lacking.sum():,} of them "
                "have no duration. Leaving them out would bias the study. Give every subject its "
                "time to the event, or else to its last follow-up, in one column."
            )
    return [
        "" if np.isnan(event) or not known else label_of(duration, event)
        for duration, event, known in zip(durations, happened, timed, strict=True)
    ]


def label_of(duration: float, event: float) -> str:
    """Write a duration as a label."""
    return f"{duration:z.15g}{'' if event else CENSORED}"


def split_labels(labels: Sequence[str]) -> Floats:
    """Return (rows, 2): each label's duration, and 1 for an event. Other text gives NaN."""
    durations = np.array([number_of(text.removesuffix(CENSORED)) for text in labels], float)
    events = np.array([not text.endswith(CENSORED) for text in labels])
    return np.column_stack([durations, np.where(np.isnan(durations), np.nan, events)])


def are_times(labels: Sequence[str]) -> bool:
    """Return whether some labels are written as censored times."""
    censored = (text for text in set(labels) if text.endswith(CENSORED))
    return any(number_of(text.removesuffix(CENSORED)) is not None for text in censored)


def event_names(labels: Sequence[str]) -> list[str]:
    """Return "event" or "censored" for each label, or "" where it is not known."""
    return [text and ("censored" if text.endswith(CENSORED) else "event") for text in labels]


def event_notes(events: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Say how the events were read, if they have over two values, so that a misspelling shows."""
    keys = {text: _key(text) for text in sorted(set(events))}
    spelt = {key: text.strip() for text, key in keys.items()}
    pairs = zip(event_names(labels), events, strict=True)
    counts = Counter((kind, keys[text]) for kind, text in pairs if kind).most_common()
    happened, censored = (
        listed((f"{spelt[key]} ({count:,})" for (kind, key), count in counts if kind == side), 10)
        for side in ("event", "censored")
    )
    note = f"These values count as the event: {happened}. These count as censored: {censored}."
    return [note] if len(counts) > 2 and happened and censored else []


def is_event_column(cells: Sequence[str]) -> bool:
    """Return whether these cells are answers that could be an event and a censoring."""
    answers = {_answer(key) for key in set(map(_key, set(cells))) - {""}}
    return len(answers) > 1 and not answers.isdisjoint(_EVENTS) and _are_clear(answers)


def _are_clear(answers: set[str | None]) -> bool:
    """Return whether these patterns hold one kind of event at most, and otherwise censorings.

    Beside "alive", "lost to follow-up" is clear, but a 0 could be anything.
    """
    is_mixed = len(answers) > 2 and not answers.isdisjoint((_YES, _NO))
    return None not in answers and not is_mixed and len(answers & {*_EVENTS}) <= 1


def _key(text: str) -> str:
    """Return what all spellings of a value share, or "" for one that is not known."""
    if (number := number_of(text.replace(",", "."))) is not None:
        return f"{number:.15g}"
    return "" if normalise_name(text) in _UNKNOWN else normalise_name(text)


def _answer(key: str) -> str | None:
    """Return the pattern that a value matches. Of "1:DECEASED", the word counts before the code."""
    parts = reversed(key.split(":", 1))
    texts = [part if number_of(part) is not None else header_words(part) for part in parts]
    patterns = (*_EVENTS, *_CENSORINGS)
    return next((each for text in texts for each in patterns if re.fullmatch(each, text)), None)


def _read_events(texts: Sequence[str], header: str, stated: Sequence[str], column: str) -> Floats:
    """Return 1 for an event, 0 for a censoring, and NaN where it is not known."""
    keys = {text: _key(text) for text in sorted(set(texts))}
    spelt = {key: text for text, key in keys.items() if key}
    events = set(map(_key, stated))
    refuse(
        [
            f"{column} has no value '{value}'. {nearest(value, spelt.values())}"
            for value in stated
            if _key(value) not in spelt
        ]
    )
    answers = {key: _answer(key) for key in spelt}
    if stated:  # To name "dead" is to name "deceased", unless codes tell the two apart.
        meant = {answers[key] for key in events} & {_YES, _NO, _DEAD}
        events |= {key for key, answer in answers.items() if answer in meant and ":" not in key}
    else:
        found, values = set(answers.values()), listed(map(repr, spelt.values()), 6)
        if not _are_clear(found):
            raise InputError(f"{column} has the values {values}, which is unclear. {_STATE_IT}")
        if found <= {_YES, _NO} and _REVERSED.search(header_words(header)):
            raise InputError(
                f"{column} has the values {values}, and by that name either could be the event. "
                + _STATE_IT
            )
        events = {key for key, answer in answers.items() if answer in _EVENTS}
    return np.array([keys[text] in events if keys[text] else np.nan for text in texts], float)
