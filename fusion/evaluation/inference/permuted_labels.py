"""Shuffles the labels for the permutation test, keeping subjects whole and sites apart."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from math import exp, lgamma

import numpy as np

from fusion.evaluation.data.dataset import Dataset, starts
from fusion.evaluation.outcomes import Labels
from fusion.interfaces import Floats, Integers


@dataclass(frozen=True)
class Labellings:
    """The true labels of the units, and shuffles of them."""

    values: Floats
    """The distinct labels, as (labels, outputs)."""
    codes: Integers
    """Positions in `values`, as (labellings, units). The first labelling is the true one."""
    complete: bool
    """Whether every possible labelling is among them."""
    truth: Labels | None = None
    """What each of `values` stands for, if they are scores of another outcome."""

    def smallest_p(self, classes: bool) -> float:
        """Return the smallest p-value that these labellings allow.

        If the labels are `classes`, swapping two of equal size changes no score, so those
        labellings always tie with the true one.
        """
        ties = 1
        if self.complete and classes:
            true = self.codes[0]
            first = np.unique(true, return_index=True)[1]
            ties = int((self.codes == self.codes[:, first[true]]).all(axis=1).sum())
        return ties / len(self.codes)


def sites_of_units(data: Dataset) -> Integers:
    """Return a number for each unit, which is equal for units with the same set of sites."""
    sites: list[set[int]] = [set() for _ in data.truth]
    for unit, site in set(zip(data.unit.tolist(), data.site.tolist(), strict=True)):
        sites[unit].add(site)
    names = [tuple(sorted(each)) for each in sites]
    number = {name: index for index, name in enumerate(sorted(set(names)))}
    return np.array([number[name] for name in names])


def draw(data: Dataset, count: int, seed: int) -> Labellings:
    """Return the true labelling and `count` random ones, or all if there are at most `count`.

    Subjects with the same sites and number of units exchange their labels whole. Where a subject
    has several units, its labels are then shuffled among those at one site. Acquisition
    groups, if there are any, take the place of sites.
    """
    values, true = np.unique(data.truth, axis=0, return_inverse=True)
    site_of = sites_of_units(data) if data.unit_group is None else data.unit_group
    subject = data.subject[data.first_row]
    cell = subject * (site_of.max() + 1) + site_of

    by_cell = np.argsort(cell, kind="stable")
    alike: dict[bytes, list[Integers]] = defaultdict(list)
    for units in np.split(by_cell, starts(subject)[1:]):
        alike[site_of[units].tobytes()].append(units)
    groups = [np.array(members) for members in alike.values()]

    def shuffle(rng: np.random.Generator) -> Integers:
        codes = np.empty((count, len(true)), np.int64)
        for group in groups:
            order = rng.permuted(np.tile(np.arange(len(group)), (count, 1)), axis=1)
            codes[:, group] = true[group][order]
        if len(true) > data.subjects:
            for row in codes:
                row[by_cell] = row[np.lexsort((rng.random(len(row)), cell))]
        return codes

    log_total = sum(
        _log_arrangements(true[units].tolist())
        for units in np.split(by_cell, starts(cell[by_cell])[1:])
    )
    for group in groups:
        contents = np.sort(site_of[group] * len(values) + true[group], axis=1)
        log_total += _log_arrangements(row.tobytes() for row in contents)

    rng = np.random.default_rng([seed, 2])
    if log_total > np.log(count + 0.5):
        return Labellings(values, np.vstack([true, shuffle(rng)]), complete=False)
    found = {true.tobytes(): true}
    while len(found) < round(exp(log_total)):
        found.update((codes.tobytes(), codes) for codes in shuffle(rng))
    return Labellings(values, np.array(list(found.values())), complete=True)


def _log_arrangements(items: Iterable[Hashable]) -> float:
    counts = Counter(items).values()
    return lgamma(sum(counts) + 1) - sum(lgamma(count + 1) for count in counts)
