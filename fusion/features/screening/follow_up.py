"""Recognises the columns of a clinical sheet that tell what happened after the baseline."""

import re
from collections.abc import Iterable

from fusion.cohort.tables.identifiers import header_words

_OUTCOME = re.compile(
    r"outcomes?|surv(ival|ived)?|deaths?|dead|died|deceased|alive|vitalstatus|mortality"
    r"|relapsed?|recurr?(ence|ed)?|progress(ion|ed)|followup|censor(ed|ing)?|events?|endpoint"
    r"|last(contact|information|seen|visit|news)"
)
_ABBREVIATED = re.compile(r"os|dfs|pfs|rfs|dss|efs|css|mfs|dmfs|lrfs|lrc|dfi|pfi|ttp|ttr|fu|futime")
_SPREAD = re.compile(r"mets|metastas[ie]s|failure")
_TIME = re.compile(r"time|days?|weeks?|months?|years?|yrs?")
_ORDINARY = re.compile(
    rf"{_TIME.pattern}|{_SPREAD.pattern}|\d+|[a-z]|to|of|from|in|at|or|and|with|since|until|after"
    r"|status|cause|diagnosis|surgery|treatment|last|first|overall|disease|cancer|free|specific"
    r"|local|regional|locoregional|distant|any|yes|no|ned|awd|dod|indicator|flag|patient|length"
    r"|duration|interval|date|type|site|new|tumou?r|observed"
)
_BASELINE = re.compile(
    r"scores?|risk|rate|index|signature|prior|previous|history|hx|baseline|family|cells?|ligand"
    r"|receptor|pathway|fraction|ratio|count|area|volume|mean|primar(il)?y|initial|predicted"
)
_PHRASES = re.compile(r"\b(follow|vital|last) (up|status|contact|information|seen|visit|news)\b")
_STATES = re.compile(
    r"(\d ?:? ?)?(alive|dead|deceased|died|censored|relapsed|recurred|progressed|ned|awd|dod)\b.*"
    r"|(\d ?:? ?)?living|lost to follow.*"
)


def is_follow_up(header: str) -> bool:
    """Return whether a header names an outcome or the time to one.

    `Outcome (recurrence, mets)`, `os_days` and `days_to_last_information` do. `smoking_status`,
    `recurrence_score` and `RNFL_OS` do not, since they have a word that belongs to something else.
    """
    words = _PHRASES.sub(r"\1\2", header_words(header)).split()
    known = (_OUTCOME, _ABBREVIATED, _ORDINARY)
    others = [word for word in words if not any(each.fullmatch(word) for each in known)]
    if len(others) > 1 or any(map(_BASELINE.fullmatch, others)):
        return False
    if any(map(_OUTCOME.fullmatch, words)):
        return True
    is_timed = "to" in words and any(map(_TIME.fullmatch, words))
    if is_timed and any(map(_SPREAD.fullmatch, words)):
        return True
    # OS9 and FU-1 are genes and antibodies, and 5-FU is a drug.
    has_number = any(map(str.isdecimal, words)) and not any(map(_TIME.fullmatch, words))
    return not others and not has_number and any(map(_ABBREVIATED.fullmatch, words))


def are_end_states(levels: Iterable[str]) -> bool:
    """Return whether a category has a level such as `alive`, `deceased` or `NED`."""
    return any(_STATES.fullmatch(header_words(level)) for level in levels)


def follow_up_columns(headers: Iterable[str]) -> set[str]:
    """Return the headers that name follow-up, and times such as `lung_days` beside `lung_event`."""
    headers = list(headers)
    found = set(filter(is_follow_up, headers))
    stems = {_stem(header) for header in found} - {""}
    timed = (each for each in headers if stems and any(map(_TIME.fullmatch, _words(each))))
    return found | {header for header in timed if _stem(header) in stems}


def _words(header: str) -> list[str]:
    return header_words(header).split()


def _stem(header: str) -> str:
    words = _words(header)
    return " ".join(w for w in words if not (_TIME.fullmatch(w) or w in ("event", "to")))
