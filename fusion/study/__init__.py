"""`study.toml` as typed models."""

from fusion.study.base import Section
from fusion.study.entry_spec import EntrySpec
from fusion.study.sections import Cohort, Compare, Information, Level, Scheme, Search
from fusion.study.study import Study

__all__ = [
    "Cohort",
    "Compare",
    "EntrySpec",
    "Information",
    "Level",
    "Scheme",
    "Search",
    "Section",
    "Study",
]
