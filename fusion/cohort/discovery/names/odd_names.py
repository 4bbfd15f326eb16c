"""Finds the few images that are named unlike the rest, such as a calibration or an overview."""

from collections import Counter
from collections.abc import Sequence

from fusion.cohort.discovery.names.dates import is_date
from fusion.cohort.discovery.names.wells import well_name
from fusion.cohort.discovery.names.words import SUBJECT, Parts, all_words

RARE = 0.1
"""Up to this share of the images can be odd. More are a part of the cohort."""


def find_odd_names(paths: Sequence[Parts]) -> set[int]:
    """Return the positions of those without the subject, well, number or folder of the rest."""
    words = [[word for word in all_words(path) if not is_date(word)] for path in paths]
    distinct = set().union(*words)
    wells = set(filter(well_name, distinct))
    numbered = {word for word in distinct if any(map(str.isdecimal, word))}
    has_subject = [bool(SUBJECT.search("_".join(each))) for each in words]
    if has_subject.count(False) <= RARE * len(paths):
        return {at for at, has in enumerate(has_subject) if not has}
    [(depth, _)] = Counter(map(len, paths)).most_common(1)
    odd: set[int] = set()
    for fits in (
        [not wells.isdisjoint(each) for each in words],
        [not numbered.isdisjoint(each) for each in words],
        [len(path) > 1 or depth == 1 for path in paths],
    ):
        if fits.count(False) <= RARE * len(paths):
            odd |= {at for at, does in enumerate(fits) if not does}
    return odd
