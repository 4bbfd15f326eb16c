"""Finds the columns of a manifest that may say when, where or by whom a sample was imaged."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fusion.cohort.manifest.dates import read_dates
from fusion.cohort.manifest.rows import Manifest, column_cells
from fusion.cohort.tables.covariates import UNKNOWN
from fusion.interfaces import Floats
from fusion.spelling import normalise_name

BATCH_WORDS = re.compile(
    "batch|plate|run|session|experiment|lot|operator|technician|imager|user|scanner|microscope"
    "|instrument|device|machine|camera|objective|manufacturer|vendor|protocol|site|cent(er|re)"
    "|hospital|institut(e|ion)|lab|laboratory|facility"
)
IMAGING_WORDS = re.compile(
    "scan(ned|ning)?|imag(e|ed|ing)|acq(uired|uisition)?|study|series|exam|stain(ed|ing)?"
    "|record(ed|ing)|measure(d|ment)|process(ed|ing)|collect(ed|ion)|prep(ared|aration)?|ct|mri?|pet"
)
DATE_WORDS = re.compile("date|day|time|datetime|timestamp|datum|of|on|at")
CLINICAL_WORDS = re.compile(
    "birth|dob|age|sex|gender|death|died|diagnos.*|surg.*|follow.*|relapse|recurrence|event"
    "|treat.*|therapy|dose|stage|grade|tumou?r|primary|lesion|metasta.*|anatom.*|body|biopsy"
    "|disease|histolog.*|outcome|status|response|genotype|diet"
)
MOST_PERIODS = 12


@dataclass(frozen=True)
class OtherColumn:
    """A column for which the study has no use. Its lists have a value for each manifest row."""

    header: str
    groups: list[str]
    """Each cell, or "" for a gap. Dates that hardly repeat are replaced by their month or year."""
    is_telling: bool
    """Whether its header or its dates suggest a batch."""
    days: Floats | None = None
    """For a column of dates, the days since 1970."""
    period: str = ""
    """"month" or "year", if `groups` holds those in place of the cells."""


def find_other_columns(
    manifests: Sequence[Manifest], is_feature: Callable[[str], bool], only_telling: bool
) -> list[OtherColumn]:
    """Return the unused columns that sort the rows into a few groups, except clinical ones."""
    first, found = manifests[0], []
    used = {"", *first.role_headers.values(), *first.images, *first.masks}
    for header in first.sheet.headers:
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", header).lower())
        names_batch, names_imaging, is_clinical = (
            any(map(kind.fullmatch, words)) for kind in (BATCH_WORDS, IMAGING_WORDS, CLINICAL_WORDS)
        )
        may_be_date = names_batch or names_imaging or all(map(DATE_WORDS.fullmatch, words))
        is_wanted = (may_be_date or not only_telling) and not is_clinical
        if not is_wanted or header in used or is_feature(header):
            continue
        cells = [cell.strip() for cell in column_cells(manifests, header)]
        cells = ["" if normalise_name(cell) in UNKNOWN else cell for cell in cells]
        if (dates := next(read_dates(cells), None)) is not None:
            # A date with any other header is as likely to be one in the patient's history.
            found += [_by_period(header, dates)] if may_be_date and dates.nunique() > 1 else []
        elif _has_groups(cells):
            found.append(OtherColumn(header, cells, names_batch))
    return [column for column in found if column.is_telling or not only_telling]


def _has_groups(cells: Sequence[str]) -> bool:
    known = list(filter(None, cells))
    return 1 < len(set(known)) <= len(known) / 2


def _by_period(header: str, dates: "pd.Series[pd.Timestamp]") -> OtherColumn:
    """Group dates by day if they repeat, and otherwise by month or by year."""
    days = np.asarray((dates - pd.Timestamp(0)) / pd.Timedelta(days=1), np.float64)
    for period, form in (("", "%Y-%m-%d"), ("month", "%Y-%m"), ("year", "%Y")):
        groups = dates.dt.strftime(form).fillna("").tolist()
        count = len(set(groups) - {""})
        if count <= MOST_PERIODS if period else _has_groups(groups):
            break
    return OtherColumn(header, groups, True, days, period)
