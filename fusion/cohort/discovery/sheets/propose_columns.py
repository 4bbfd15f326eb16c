"""Proposes the outcome and the batch, among the columns of a manifest and its tables."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fusion.cohort.discovery.layout import ProposedManifest, tally
from fusion.cohort.manifest.batch_columns import BATCH_WORDS, CLINICAL_WORDS, IMAGING_WORDS
from fusion.cohort.manifest.classes import FEW_CLASSES, class_names
from fusion.cohort.manifest.dates import read_dates
from fusion.cohort.manifest.time_labels import find_endpoints
from fusion.cohort.tables.identifiers import header_words, is_remarks, role_of_header
from fusion.cohort.tables.sheets import is_blank
from fusion.errors import listed

Columns = Mapping[str, Sequence[str]]

SUBJECTS_IN_A_BATCH = 4
"""With fewer on average, too few subjects could be compared within their batches."""
_LABEL_WORDS = (
    re.compile(r"\b(label|target|class|diagnosis|group|condition|genotype?|phenotype)$"),
    re.compile(r"\b(outcome|response|responder|relapse|recurrence|mets|metasta\w+|malignan\w+)\b"),
    re.compile(r"^(vital |survival )?status\b|\b(event|death|dead|died)\b"),
    re.compile(r"\b(treatment|compound|drug|perturbation|si ?rna|stimulus|diet|geno|gt|strain)\b"),
)
"""The words in a label's header, with the likeliest first."""
_NO_LABEL = re.compile(
    r"\b(sex|gender|age|blood|cage|litter|date|dob|born|side|weight|replicate|id|by)\b"
)


@dataclass
class ProposedColumns:
    label: str = ""
    """The column that is proposed as the label, if the names show none."""
    rivals: list[str] = field(default_factory=list)
    """Other columns that could be the label, with the likeliest first."""
    is_timed: bool = False
    """Whether the first of the `endpoints` is proposed, for want of any label."""
    endpoints: list[tuple[str, str]] = field(default_factory=list)
    """The columns of durations, each with its column of events."""
    site: str = ""
    batches: list[str] = field(default_factory=list)
    """Other columns that could be the batch."""

    @property
    def has_outcome(self) -> bool:
        """Whether a sheet gives the outcome, so that a run does not read the manifest's label."""
        return bool(self.label) or self.is_timed


def propose_columns(layout: ProposedManifest, columns: Columns, own: Columns) -> ProposedColumns:
    """Choose among the `columns` that sheets gave, and the manifest's `own` dates and plates."""
    found = ProposedColumns(endpoints=find_endpoints({h: list(c) for h, c in columns.items()}))
    _choose_outcome(found, layout, columns)
    labels = columns[found.label] if found.label else [row.label for row in layout.rows]
    batches = {header: cells for header, cells in columns.items() if _is_batch(header, cells)}
    batches.pop(found.label, None)
    _choose_batch(found, layout, {**own, **batches}, labels)
    return found


def _is_batch(header: str, cells: Sequence[str]) -> bool:
    words = header_words(header).split()
    if any(map(CLINICAL_WORDS.fullmatch, words)):
        return False
    is_of_imaging = words == ["date"] or any(map(IMAGING_WORDS.fullmatch, words))
    is_date = is_of_imaging and next(read_dates(cells), None) is not None
    return is_date or any(map(BATCH_WORDS.fullmatch, words))


def _choose_outcome(found: ProposedColumns, layout: ProposedManifest, columns: Columns) -> None:
    """Rank the columns that have a few classes, first those that are headed like a label.

    An event that has a duration is none, since it would count a subject who left the study early as
    one who stayed well.
    """
    timed, ranked = {header for pair in found.endpoints for header in pair}, []
    for at, (header, cells) in enumerate(columns.items()):
        words = header_words(header)
        kinds = [rank for rank, pattern in enumerate(_LABEL_WORDS) if pattern.search(words)]
        is_other = _is_batch(header, cells) or is_remarks(header, cells) or role_of_header(header)
        if _NO_LABEL.search(words):
            is_other, kinds = True, [] if words.endswith("group") else kinds  # As in "Age group".
        if header in timed or (is_other and not kinds):
            continue
        counts = Counter(filter(None, class_names(list(cells))))
        # One odd cell, such as "not evaluable", does not rule out a column that is headed so.
        filled = sum(count > 1 for count in counts.values())
        if filled >= max(2, len(counts) - bool(kinds)) and len(counts) <= FEW_CLASSES:
            ranked.append(([*kinds, len(_LABEL_WORDS)][0], len(counts), at, header))
    ranked.sort()
    found.rivals = [header for *_, header in ranked]
    best = ranked[0][0] if ranked else len(_LABEL_WORDS)
    if any(row.label for row in layout.rows) and (layout.has_sure_classes or best):
        return
    # A treatment is the question of an experiment, but beside a follow-up it is a covariate.
    if best < (len(_LABEL_WORDS) - 1 if found.endpoints else len(_LABEL_WORDS)):
        reason = "from its header"
    elif found.endpoints:
        found.is_timed = True
        duration, event = found.endpoints[0]
        layout.say("Outcome", f"the duration '{duration}' with the event '{event}'", True)
        layout.unresolved.append(
            "The outcome is only a guess, from its headers. Check it in study.toml."
        )
        return
    elif len(ranked) == 1:
        reason = "as it is the only column with a few classes"
    else:
        layout.unresolved.append(_ask_for_label(found.rivals, bool(columns)))
        return
    found.label = found.rivals.pop(0)
    classes = tally(filter(None, class_names(list(columns[found.label]))))
    layout.say("Classes", f"{classes}, from the column '{found.label}'", is_guess=True)
    also = f" It could also be: {listed(map(repr, found.rivals), 5)}." if found.rivals else ""
    layout.unresolved.append(
        f"The label '{found.label}' is only a guess, {reason}. Check it in study.toml.{also}"
    )


def _ask_for_label(candidates: Sequence[str], has_sheets: bool) -> str:
    if candidates:
        choices = listed(map(repr, candidates), 8)
        return f"The names show no classes. In study.toml, set `label` to one of: {choices}."
    if has_sheets:
        return (
            "The names show no classes. In study.toml, set `label` to a column of the tables, or "
            "fill in the manifest's label column."
        )
    return (
        "The names show no classes. Fill in the label column, or put a sheet with each subject's "
        "class in the folder and run init again."
    )


def _choose_batch(
    found: ProposedColumns, layout: ProposedManifest, batches: Columns, labels: Sequence[str]
) -> None:
    """Name a batch as the site if subjects can be compared within it, or if it fixes the class."""
    subjects = [row.subject or row.sample for row in layout.rows]
    used = [at for at, label in enumerate(labels) if label] or range(len(subjects))
    for header, cells in batches.items():
        groups = {cells[at] for at in used}
        size = len({(subjects[at], cells[at]) for at in used}) / len(groups)
        if len(groups) < 2 or size < 2:
            continue
        is_confounded = any(labels) and len({(cells[at], labels[at]) for at in used}) == len(groups)
        is_usable = (size >= SUBJECTS_IN_A_BATCH or is_confounded) and not any(
            map(is_blank, groups)
        )
        if found.site or not is_usable or _may_be_anatomy(header, groups):
            found.batches.append(header)
            continue
        found.site = header
        layout.say(
            "Batches", f"{tally(cells[at] for at in used)}, from the column '{header}'", True
        )
        if is_confounded:
            layout.unresolved.append(
                f"Each batch of '{header}' holds only one class, so a run cannot tell the classes "
                "from the batches. Image some subjects of each class in the same batch."
            )
    if found.batches and not found.site:
        layout.say("Batches", f"none is named, but study.toml offers '{found.batches[0]}'")


def _may_be_anatomy(header: str, cells: set[str]) -> bool:
    """Whether a column of sites has plain words, such as "larynx", where centres have codes."""
    is_coded = any(re.search(r"\d|^[A-Z]+$|(?i:site|hospital|cent|clinic)", c) for c in cells)
    return "site" in header_words(header).split() and not is_coded
