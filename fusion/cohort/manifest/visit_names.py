"""Tells which of two visits came first, where their names leave no doubt."""

import re

from fusion.spelling import identifier_key, with_hyphens

_TREATMENT = r"(?:treatment|therapy|tx|rx|op|operative|surgery|chemo|c?rt|nac|nat)?"
_STAGES = (
    rf"baseline|bl|screening|initial|first|test|start|(?:pre|before){_TREATMENT}",
    rf"interim|second|(?:mid|during){_TREATMENT}",
    rf"followup|fu|final|last|retest|eot|end|endoftreatment|(?:post|after){_TREATMENT}",
)
_DAYS = {
    "h|hr|hour": 1 / 24,
    "d|day": 1,
    "w|wk|week": 7,
    "m|mo|month": 30.44,
    "y|yr|year": 365.25,
}
_COUNTED = r"t|tp|time|timepoint|v|visit|ses|session|scan|study|exam|c|cycle|fu|followup"
_NUMBERED = re.compile(r"([a-z]*)(-?\d+(?:\.\d+)?)([a-z]*)")


def visit_key(name: str) -> str:
    """Return a key that the spellings of one visit share.

    >>> visit_key("Follow-up"), visit_key("Week 06"), visit_key("1.0"), visit_key("day -7")
    ('followup', 'week6', '1', 'day-7')
    """
    text = re.sub(r"[\s_]|(?<=\w)-(?=[^\W\d])", "", identifier_key(with_hyphens(name)))
    text = re.sub(rf"^(?!t-)({_COUNTED})-", r"\1", text)  # "T-1" may lie before "T0".
    return re.sub(r"(?<![\d.])0+(?=\d)", "", re.sub(r"(?<=\d),(?=\d)", ".", text))


def comes_before(one: str, other: str) -> bool:
    """Tell whether the name of one visit says that it was earlier than the other.

    >>> comes_before("pre", "post"), comes_before("6 weeks", "3 months"), comes_before("A", "B")
    (True, True, False)
    """
    first, second = _place(one), _place(other)
    if not (first and second):
        return False
    if first[0] == second[0]:
        return first[1] < second[1]
    # A baseline precedes any time that has passed. "Visit 1" may itself be a screening before it.
    is_later = second[1] > (0 if second[0] in ("days", "", "fu", "followup") else 1)
    return first == ("stage", 0) and is_later


def _place(name: str) -> tuple[str, float] | None:
    """Return the scale on which a name counts time, and its place on it."""
    key = visit_key(name)
    for at, words in enumerate(_STAGES):
        if re.fullmatch(words, key):
            return "stage", at
    if not (found := _NUMBERED.fullmatch(key)):
        return None
    word, number = found[1] + found[3], float(found[2])
    if not word:
        return "", number
    if re.search(r"[^\W\d]-\d", with_hyphens(name)) and number < 0:  # "Day-7" has a sign or a dash.
        return None
    for unit, days in _DAYS.items():
        if re.fullmatch(f"(?:{unit})s?", word):
            return "days", number * days
    return (word, number) if re.fullmatch(_COUNTED, word) else None
