"""`study.toml` as typed models."""

from fusion.study.base import Section
from fusion.study.sections import Cohort, Compare, Information, Level, Scheme, Search
from fusion.study.uses import Use
from fusion.study.whole import Study

__all__ = [
    "Cohort",
    "Compare",
    "Information",
    "Level",
    "Scheme",
    "Search",
    "Section",
    "Study",
    "Use",
]
