"""The report's ways to write numbers and names, for plugins that word sections and captions."""

from fusion.report.terms import plural
from fusion.report.wording import counts, interval, is_bare, method, metric_name, number
from fusion.spelling import capitalise

__all__ = [
    "capitalise",
    "counts",
    "interval",
    "is_bare",
    "method",
    "metric_name",
    "number",
    "plural",
]
