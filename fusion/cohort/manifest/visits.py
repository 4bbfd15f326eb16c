"""Reads which rows or columns belong to the earlier visit, and which to the later one."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from fusion.cohort.manifest.rows import Manifest
from fusion.cohort.tables.numbers import to_number
from fusion.errors import InputError, listed, nearest
from fusion.interfaces import Integers
from fusion.spelling import normalise_name
from fusion.study import Cohort, Study


def order_visits(
    study: Study, manifests: Sequence[Manifest], is_new: bool, problems: list[str]
) -> Study:
    """Return the study with its `visits`, once they are found in the column `visit`.

    Only two numbers tell their own order. New samples for a predictor may lack one of the visits.
    """
    if not (cells := [row.visit for each in manifests for row in each.records if row.visit]):
        return study
    try:
        cohort = study.cohort.model_copy(update={"visits": _find_two(study.cohort, cells, is_new)})
    except InputError as error:
        problems.append(str(error))
        return study
    return study.model_copy(update={"cohort": cohort})


def _find_two(cohort: Cohort, cells: Sequence[str], is_new: bool) -> list[str]:
    found = {normalise_name(cell): cell for cell in reversed(cells)}
    names = sorted(found.values())
    if cohort.visits is None:
        read = ((to_number(name, cohort.decimal or "."), name) for name in names)
        numbered = sorted((number, name) for number, name in read if number is not None)
        if len(names) == len(numbered) == 2 and numbered[0][0] < numbered[1][0]:
            return [name for _, name in numbered]
        raise InputError(
            f"The column '{cohort.visit}' holds {listed(names, 8)}, which does not say which two "
            "visits to compare, or which came first. Name the earlier and then the later one, as "
            'in --visits pre,post or visits = ["pre", "post"].'
        )
    absent = [name for name in cohort.visits if normalise_name(name) not in found]
    if len(absent) > is_new:
        raise InputError(
            f"No row has the visit '{absent[0]}' in the column '{cohort.visit}'. "
            + nearest(absent[0], names)
        )
    return list(cohort.visits)


def number_visits(cells: Sequence[str], visits: Sequence[str]) -> Integers:
    """Return 0 for a cell of the earlier visit, 1 for one of the later, and -1 for any other."""
    numbers = {normalise_name(name): at for at, name in enumerate(visits)}
    return np.array([numbers.get(normalise_name(cell), -1) for cell in cells])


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
    pairs = {}
    for name in spelt.values() if visits else ():
        other = spelt.get(rename_visit(name, visits[1], visits[0]).casefold(), name)
        pairs |= {name: other, other: name} if other != name else {}
    return pairs
