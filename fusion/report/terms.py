"""The words in which a run's user named its parts, such as "channel" and "batch"."""

from dataclasses import dataclass, replace

from fusion.analysis.confounding.descriptors import SITE
from fusion.features.table.schema import CELLS, coordinate, is_extracted
from fusion.results.record import RunData
from fusion.spelling import capitalise


@dataclass(frozen=True)
class Terms:
    view: str = "view"
    """What each view is: a channel, a modality, a layer, or else just a view."""
    site: str = SITE
    """The header of the column that was named as the site."""
    has_images: bool = False
    only_images: bool = False
    derived: frozenset[str] = frozenset()
    """The views that an extractor measured on masks or on several channels."""
    rows: str = "patches"
    """What the rows of the feature table are, where a sample has several."""

    @property
    def views(self) -> str:
        return plural(self.view)

    @property
    def ranked(self) -> "Terms":
        """The terms for comparing views with each other, as a derived view is no channel."""
        return replace(self, view="view") if self.derived else self

    @property
    def source(self) -> str:
        """What the models were given, as the subject of a sentence."""
        return "The images" if self.only_images else "The measurements"

    @property
    def within_sites(self) -> str:
        return "within sites" if self.site == SITE else f"within each {self.site}"

    def descriptor(self, name: str) -> str:
        """Name a property of the acquisition."""
        return self.site if name == SITE else name

    def heading(self, chapter: str) -> str:
        """Name a chapter of the report."""
        return {"Views": capitalise(self.views), "Candidates": "Models"}.get(chapter, chapter)


GENERAL = Terms()
"""The terms of the methods text, which hold for every run."""


def terms_of(record: RunData) -> Terms:
    table, cohort = record.features, record.study and record.study.cohort
    extracted = is_extracted(table)
    columns = (coordinate(table, name)[extracted].tolist() for name in ("channel", "modality"))
    sources = dict(zip(*columns, strict=True))
    methods = {each.scope: each.name for each in record.provenance.of_kind("modality")}
    by = record.provenance.switches["by"]
    # A view that comes from no one image has its own name in place of a modality's.
    derived = {name for name, source in sources.items() if name == source and name not in methods}
    derived = {*derived, *record.summary["fused_views"]} if by == "channel" else set()
    if by in ("channel", "modality") and not extracted.all():
        by = "view"
    elif by == "channel":  # They are modalities if each comes from an imaging method of its own.
        used = [methods.get(source) for name, source in sources.items() if name not in derived]
        by = "modality" if None not in used and len(set(used)) == len(used) > 1 else by
    return Terms(
        by.replace("_", " "),
        (cohort and cohort.site) or SITE,
        bool(extracted.any()),
        bool(extracted.all()),
        frozenset(derived),
        "cells" if table.attrs.get(CELLS) else "patches",
    )


def plural(noun: str) -> str:
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "x", "ch", "sh")) else f"{noun}s"
