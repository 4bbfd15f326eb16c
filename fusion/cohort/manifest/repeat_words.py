"""The words with which people mark readers, repeat scans and visits in headers and paths."""

import re


def _whole_word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", re.IGNORECASE)


_READER = "reader|rater|observer|annotator|radiologist|segmenter"
_VISIT = "visit|time[_ -]?point|session"

READER_HEADER = re.compile(rf"({_READER})[_ -]?(id|name|)", re.IGNORECASE)
VISIT_HEADER = re.compile(rf"({_VISIT}|retest)[_ -]?(id|name|date|no|number|)", re.IGNORECASE)
ONE_READER = _whole_word(rf"(?:{_READER})[_ -]?(?:\d|[a-z])|(?:obs|r)\d")
ONE_VISIT = _whole_word(
    r"(?:pre|post)(?:[_ -]?(?:treatment|therapy|tx|op))?|baseline|follow[_ -]?up|(?:re-?)?test|"
    rf"(?:{_VISIT}|ses|tp|week|month)[_ -]?\d+"
)
RETEST = _whole_word("re-?test|re-?scan|repeat")
