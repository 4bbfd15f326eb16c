"""Recognises the columns of a clinical sheet that tell what happened after the baseline."""

import re
from collections.abc import Iterable

from fusion.cohort.manifest.time_labels import endpoint_words
from fusion.cohort.tables.identifiers import header_words

_OUTCOME = re.compile(
    r"outcomes?|surv(ival|ived)?|deaths?|dead|died|deceased|alive|vitalstatus|mortality"
    r"|relapsed?|recurr?(ence|ed)?|progress(ion|ed)|event|endpoint|diseasefree|cnsr"
    r"|followup(time)?|surv(ival)?time|cens(or(ed|ing)?)?"
    r"|last(contact|information|seen|visit|news)|mets|metastas[ie]s"
)
_ABBREVIATED = re.compile(
    r"(os|dfs|pfs|rfs|dss|dmfs|lrfs)(time|event|status)?|fustat"
    r"|(last|len(gth)?( of)?) (fup?|fol)"
)
_AMBIGUOUS = re.compile(r"efs|css|mfs|lrc|dfi|pfi|ttp|ttr|tte|fup?")
"""By themselves these are also genes, drugs or a time to peak."""
_TIME = re.compile(r"time|days?|weeks?|months?|years?|yrs?")
_ORDINARY = re.compile(
    rf"{_TIME.pattern}|\d+[a-z]{{0,6}}|[a-z]|to|of|from|in|at|or|and|with|since|until|after"
    r"|status|cause|diagnosis|surgery|treatment|last|first|overall|disease|cancer|free|specific"
    r"|local|regional|locoregional|distant|any|yes|no|ned|awd|dod|indicator|flag|patient|length"
    r"|duration|interval|date|type|site|new|tumou?r|observed|failure|mos?|mths?|evt?|len|fol"
)
_BASELINE = re.compile(
    r"scores?|risk|rate|index|signature|prior|previous|history|hx|baseline|family|cells?|ligand"
    r"|receptor|pathway|fraction|ratio|count|area|volume|mean|primar(il)?y|initial|predicted"
    r"|nodes?|nodal|ln|presentation|synchronous|amplitude|frequency|size|pixels?|number|max|intensity"
)
_KEY_WORD = re.compile(rf"\b({_OUTCOME.pattern}|{_ABBREVIATED.pattern}|{_AMBIGUOUS.pattern})\b")
_PHRASES = re.compile(
    r"\b(follow|vital|last|disease(?= free)) (up|status|contact|information|seen|visit|news|free)\b"
)
_SPAN = re.compile(rf"{_TIME.pattern}|status|evt?|m|mos?|mths?|\d+(y|yrs?|years?|mo|months?)")
"""Beside an abbreviation, such a word shows that it stands for an endpoint."""
_STATES = re.compile(
    r"(\d ?:? ?)?(alive|dead|deceased|died|censored|relapsed|recurred|progressed|ned|awd|dod)\b.*"
    r"|(\d ?:? ?)?living|lost to follow.*|with tumou?r|(tumou?r|disease) ?free"
)


def is_follow_up(header: str) -> bool:
    """Return whether a header names an outcome or the time to one.

    `Outcome (recurrence, mets)`, `os_days` and `days_to_last_information` do. `smoking_status`,
    `recurrence_score` and `RNFL_OS` do not, since they have a word that belongs to something else.
    """
    text = _PHRASES.sub(r"\1\2", endpoint_words(header))
    if not _KEY_WORD.search(text) or "at diagnosis" in text:
        return False
    words = text.split()
    others = [word for word in words if not (_KEY_WORD.match(word) or _ORDINARY.fullmatch(word))]
    if len(others) > 1 or any(map(_BASELINE.fullmatch, others)):
        return False
    if any(map(_OUTCOME.fullmatch, words)):
        return True
    is_timed = any(map(_SPAN.fullmatch, words))
    return not others and (is_timed or bool(_ABBREVIATED.fullmatch(text)))


def are_end_states(levels: Iterable[str]) -> bool:
    """Return whether a category has a level such as `alive`, `deceased` or `NED`."""
    return any(_STATES.fullmatch(header_words(level)) for level in levels)


def follow_up_columns(headers: Iterable[str]) -> set[str]:
    """Return the headers that name follow-up, and their partners.

    Those are times such as `lung_days` beside `lung_event`, and abbreviations such as `PFI` beside
    `PFI.time`.
    """
    headers = list(headers)
    found = set(filter(is_follow_up, headers))
    stems = {_stem(header) for header in found} - {""}
    kin = (header for header in headers if stems and _stem(header) in stems)
    return found | {
        header
        for header in kin
        if any(_TIME.fullmatch(word) or _AMBIGUOUS.fullmatch(word) for word in _words(header))
    }


def events_of(times: Iterable[str], headers: Iterable[str]) -> set[str]:
    """Return the headers such as `DM` or `DM_status`, where `DM_time` is among these `times`."""
    stems = {_stem(time) for time in times if any(map(_TIME.fullmatch, _words(time)))} - {""}
    return {each for each in headers if stems and _stem(each).removesuffix(" status") in stems}


def _words(header: str) -> list[str]:
    return endpoint_words(header).split()


def _stem(header: str) -> str:
    words = _words(header)
    return " ".join(w for w in words if not (_TIME.fullmatch(w) or w in ("event", "to")))
