"""Reads which rows or columns belong to the earlier visit, and which to the later one."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fusion.cohort.manifest.dates import read_dates
from fusion.cohort.manifest.rows import Manifest, ManifestRow
from fusion.cohort.manifest.visit_names import comes_before, visit_key
from fusion.cohort.tables.numbers import to_number
from fusion.errors import InputError, listed, nearest
from fusion.interfaces import Integers
from fusion.spelling import identifier_key
from fusion.study import Cohort, Study

RANKED_VISITS = (["first", "second"], ["first", "last"])
"""Unless a cell has these names, they pick visits by the order of each subject's dates."""


def order_visits(
    study: Study, manifests: Sequence[Manifest], is_new: bool, problems: list[str]
) -> Study:
    """Return the study with its `visits`, once they are found in the column `visit`.

    New samples for a predictor may lack one of the visits.
    """
    cohort, records = study.cohort, [r for each in manifests for r in each.records if r.visit]
    if not records:
        return study
    try:
        visits = cohort.visits or _propose_visits(cohort, records)
        cohort = cohort.model_copy(update={"visits": visits})
        _check_visits(cohort, records, is_new)
    except InputError as error:
        problems.append(str(error))
        return study
    return study.model_copy(update={"cohort": cohort})


def _propose_visits(cohort: Cohort, records: Sequence[ManifestRow]) -> list[str]:
    cells = [record.visit.strip() for record in records]
    names = sorted({visit_key(cell): cell for cell in reversed(cells)}.values())
    if next(read_dates(cells), None) is not None:
        if _rank_in_subjects(cohort, records).max() < 2:
            return RANKED_VISITS[0]
        raise InputError(
            f"Some subjects have more than two dates in the column '{cohort.visit}'. Choose two, "
            "with --visits first,second or --visits first,last."
        )
    for pair in (names, names[::-1]):
        if len(pair) == 2 and comes_before(*pair):
            return pair
    raise InputError(
        f"The column '{cohort.visit}' holds {listed(names, 8)}, which does not say which two "
        "visits to compare, or which came first. Name the earlier and then the later one, as "
        'in --visits pre,post or visits = ["pre", "post"]. For numbers that differ between '
        "subjects, give first,second or first,last."
    )


def _check_visits(cohort: Cohort, records: Sequence[ManifestRow], is_new: bool) -> None:
    numbers, (earlier, later) = number_visits(cohort, records), cohort.visits or ("", "")
    subjects = np.array([identifier_key(record.subject) for record in records])
    absent = [name for at, name in enumerate((earlier, later)) if at not in numbers]
    if absent and is_new and -1 in numbers:
        others = sorted({r.visit for r, at in zip(records, numbers, strict=True) if at < 0})
        raise InputError(
            f"The predictor takes the change from the visit '{earlier}' to the visit '{later}', "
            f"but no row has '{absent[0]}' in the column '{cohort.visit}'. Give the rows of "
            f"{listed(others, 5)} the predictor's names for their visits, or remove them."
        )
    if len(absent) > (1 if is_new else 0):
        raise InputError(
            f"No row has the visit '{absent[0]}' in the column '{cohort.visit}'. "
            + nearest(absent[0], sorted({record.visit for record in records}))
        )
    if not is_new and set(subjects[numbers == 0]).isdisjoint(subjects[numbers == 1]):
        raise InputError(
            f"No subject has both of the visits {earlier} and {later}, so there is no change to "
            "measure. Check that the subject column has the same identifier at both."
        )


def number_visits(cohort: Cohort, records: Sequence[ManifestRow]) -> Integers:
    """Return 0 for a row of the earlier visit, 1 for one of the later, and -1 for any other."""
    wanted = [visit_key(name) for name in cohort.visits or ()]
    keys = {cell: visit_key(cell) for cell in {record.visit for record in records}}
    if wanted in RANKED_VISITS and set(wanted).isdisjoint(keys.values()):
        ranks = _rank_in_subjects(cohort, records)
        later = _by_subject(ranks, records).transform("max") if "last" in wanted else 1
        return np.select([ranks == 0, ranks == later], [0, 1], -1)
    numbers = {key: at for at, key in enumerate(wanted)}
    return np.array([numbers.get(keys[record.visit], -1) for record in records])


def _rank_in_subjects(cohort: Cohort, records: Sequence[ManifestRow]) -> Integers:
    """Count each subject's distinct dates or numbers from 0. A row without one gets -1."""
    cells = [record.visit.strip() for record in records]
    readings: list[Any] = list(read_dates(cells))
    if not readings:
        readings = [[to_number(cell, cohort.decimal or ".") for cell in cells]]
        if None in readings[0]:
            raise InputError(
                f"The column '{cohort.visit}' holds '{cells[readings[0].index(None)]}'. To find "
                "each subject's first visit, it needs numbers, or dates that are all written in "
                "one way, such as 2021-03-25."
            )
    ranks, *others = (
        _by_subject(each, records).rank(method="dense").fillna(0).to_numpy(int) - 1
        for each in readings
    )
    if unclear := [at for each in others for at in np.flatnonzero(each != ranks).tolist()]:
        raise InputError(
            f"{records[unclear[0]].place}: which visit came first depends on whether "
            f"'{cells[unclear[0]]}' starts with the day, the month or the year. Write the dates "
            "as 2021-03-25."
        )
    return np.asarray(ranks)


def _by_subject(values: Any, records: Sequence[ManifestRow]) -> Any:
    return pd.Series(values).groupby([identifier_key(record.subject) for record in records])


def rename_visit(name: str, visit: str, new: str) -> str:
    """Replace the first word of a name that is `visit`. With no `new` word, a separator goes too.

    >>> rename_visit("ct_Post_rim", "post", "pre"), rename_visit("post_ct", "post", "")
    ('ct_pre_rim', 'ct')
    """
    word = re.search(rf"(?<![^\W_]){re.escape(visit)}(?![^\W_])", name, re.IGNORECASE)
    if not (visit and word):
        return name
    start, end = name[: word.start()], name[word.end() :]
    if new:
        return start + new + end
    return start[:-1] + end if start else end[1:]


def pair_visits(names: Iterable[str], visits: Sequence[str]) -> dict[str, str]:
    """Return, in both directions, the names that differ only in their visit."""
    spelt = {name.casefold(): name for name in names}
    pairs: dict[str, str] = {}
    for name in spelt.values() if visits else ():
        other = spelt.get(rename_visit(name, visits[1], visits[0]).casefold(), name)
        pairs |= {name: other, other: name} if other != name else {}
    return pairs
