"""Finds files whose unnamed channels are not those of the cohort, or are in another order.

An order counts as changed only if the file then fits the others, and if a difference in any one
channel, which biology may cause, does not explain the file as well.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import listed
from fusion.features.inspection.channel_signatures import TRAITS, Signature
from fusion.interfaces import Floats, Integers, Mask
from fusion.spelling import normalise_name

FEWEST_FILES = 3
MOST_KEPT = 200
"""The most signatures of one column from which the usual channels are learnt."""
MOST_GROUPS = 30
"""More classes or sites than this are not compared with one another."""
LEAST_ERROR = 0.3
"""Groups may differ by this share of the SD between files, however large they are."""
CLEAR = 20
"""Another order must lower the sum of the squared z-scores by at least this much."""
FITS = 4
"""The mean of the squared z-scores that are then left is at most this."""
CLOSE = 1.5
"""Up to this mean, the other order fits about as well as chance allows."""
STAYS = 6
"""A channel is moved only if that lowers its own squared z-scores by at least this much."""

Described = Sequence[tuple[ManifestRow, Mapping[str, Signature]]]
"""Each sample's row, with the signature of each of its columns."""


@dataclass(frozen=True)
class UsualChannels:
    """The traits of a column's channels, and how much they vary from file to file."""

    traits: Floats
    """The median of each (channel, trait)."""
    own: Floats
    """The SD of each (channel, trait), apart from what all of a file's channels share."""
    shared: Floats
    """The SD of what they share in each trait, as through the exposure."""

    @classmethod
    def of(cls, files: Floats) -> UsualChannels:
        """Learn from a (file, channel, trait) array."""
        count, channels = files.shape[:2]
        traits = np.median(files, axis=0)
        shared = (files - traits).mean(axis=1, keepdims=True)
        rest = np.abs(files - traits - shared) * np.sqrt(channels / (channels - 1))
        own = np.maximum(np.quantile(rest, 0.9, axis=0), np.quantile(rest, 0.9, axis=(0, 1)))
        # Nine in ten normal values lie within 1.645 SDs. A few files understate the variation.
        to_sd = (1 + 4 / count) / 1.645
        least = list(TRAITS.values())
        return cls(
            traits,
            np.hypot(own * to_sd, least),
            np.quantile(np.abs(shared), 0.9, axis=(0, 1)) * to_sd,
        )

    def match(self, file: Floats, stays: float = 0) -> Integers:
        """Return the file's channel that is most like each usual one."""
        from scipy.optimize import linear_sum_assignment

        # What the channels share does not depend on their order.
        centred = file - (file - self.traits).mean(axis=0)
        costs = np.square((centred[None] - self.traits[:, None]) / self.own[:, None]).sum(axis=2)
        return np.asarray(linear_sum_assignment(costs - stays * np.eye(len(file)))[1])

    def find_other_order(self, file: Floats, lenient: bool = False) -> Integers | None:
        """Return `match` if the file clearly has its channels in that order, and not the usual.

        `lenient` suits the median traits of a group. Few groups are tested, so less
        evidence is needed where the other order fits closely and the stored one not at all.
        """
        order, stored = self.match(file, STAYS), np.arange(len(file))
        if np.array_equal(order, stored):
            return None
        misfit = self.misfit(file[order])
        but_one = min(self.misfit(file, np.delete(stored, one)) for one in stored[order != stored])
        # The file in its stored order is excused one channel, and so about one channel's misfit.
        left = misfit * (1 - 1 / len(file))
        # Among many channels, some pair looks swapped by chance.
        clear = CLEAR + 4 * np.log(len(file) * (len(file) - 1) / 2)
        is_close = misfit <= CLOSE * file.size and self.misfit(file) >= 4 * misfit + clear
        if lenient and is_close and but_one >= left:
            return order
        return order if misfit <= FITS * file.size and but_one >= 2 * left + clear else None

    def misfit(self, file: Floats, channels: Integers | slice = slice(None)) -> float:
        """Return the squared Mahalanobis distance of some of a file's channels from the usual."""
        gaps, weights = (file - self.traits)[channels], self.own[channels] ** -2
        shared = np.square(self.shared * (gaps * weights).sum(axis=0))
        explained = shared / (1 + self.shared**2 * weights.sum(axis=0))
        return float((gaps**2 * weights).sum() - explained.sum())


def find_mismatch(
    reference: Sequence[Signature], signature: Signature, check_order: bool = True
) -> str:
    """Return why a new file's channels are not those of the reference files, or ""."""
    usual = Counter(map(len, reference))
    if usual and len(signature) not in usual:
        count = usual.most_common(1)[0][0]
        return f"it has {_count(len(signature))}, and the training files have {count}"
    alike = np.array([each for each in reference if len(each) == len(signature)])
    if not check_order or len(signature) < 2 or len(alike) < FEWEST_FILES:
        return ""
    order = UsualChannels.of(alike).find_other_order(np.array(signature))
    return "" if order is None else f"its unnamed channels seem to be in the order {_name(order)}"


def gather_signatures(samples: Described) -> dict[str, list[Signature]]:
    """Return the training files' signatures by column, for `find_mismatch`."""
    columns = _by_column([each for each in samples if not each[0].external])
    return {
        c: [each for _, each in files[:: len(files) // MOST_KEPT + 1]]
        for c, files in columns.items()
    }


def check_channels(samples: Described, in_order: Collection[str]) -> list[str]:
    """Return a problem for each column whose files cannot be matched channel by channel."""
    problems = []
    for column, files in _by_column(samples).items():
        if normalise_name(column) in map(normalise_name, in_order):
            continue
        records, signatures = zip(*files, strict=True)
        names = [record.images[column].path.name for record in records]
        counts = [_count(len(each)) for each in signatures]
        setting = f'channels_in_order = ["{column}"] in [cohort]'
        if len(set(counts)) > 1:
            problems.append(
                f"The files of the column {column} differ in their number of channels, so unnamed "
                f"channels cannot be matched by position. {_list_groups(names, counts, 'With')} "
                "Save them all with the same channels, or with the channels' names. If files lack "
                f"only their last channels, set {setting}."
            )
        elif any(orders := find_swapped(np.array(signatures), records)):
            usual = _name(np.arange(len(signatures[0])))
            groups = _list_groups(names, [each or usual for each in orders], "In the order")
            problems.append(
                f"The unnamed channels of the column {column} seem to be swapped in some files, "
                f"judging by their intensity, texture and correlation. {groups} Save them all in "
                f"one order, or with the channels' names. If the order is right, set {setting}."
            )
    return problems


def find_swapped(files: Floats, records: Sequence[ManifestRow]) -> list[str]:
    """Return each file's order if it is not that of the others, and otherwise "".

    A swap that is too faint to show in one file may show in the mean of a class or a site.
    """
    if len(files) < FEWEST_FILES or files.shape[1] < 2:
        return []
    if orders := _find_swapped_group(files, records, lenient=False):
        return orders
    # A group's faint evidence comes last, since it tells least well which files are swapped.
    orders = _find_other_orders(files)
    return orders if any(orders) else _find_swapped_group(files, records, lenient=True)


def _find_swapped_group(files: Floats, records: Sequence[ManifestRow], lenient: bool) -> list[str]:
    subjects = np.array([record.subject for record in records])
    for role in ("label", "site", "external"):
        groups = np.array([getattr(record, role) for record in records])
        names, counts = np.unique(groups, return_counts=True)
        for name in names[counts.argsort(kind="stable")] if len(names) <= MOST_GROUPS else ():
            if orders := _find_orders_by_group(files, groups == name, subjects, lenient):
                return orders
    return []


def _find_orders_by_group(
    files: Floats, inside: Mask, subjects: NDArray[np.str_], lenient: bool
) -> list[str]:
    """If a group has another order than the other files, return it for each file that it suits."""
    if min(inside.sum(), (~inside).sum()) < FEWEST_FILES:
        return []
    own, others = (np.median(files[part], axis=0) for part in (inside, ~inside))
    within = UsualChannels.of(files - np.where(inside[:, None, None], own, others))
    # The error of a median is 1.25 times that of a mean.
    error = 1.25 * np.sqrt(sum(1 / len(set(subjects[part])) for part in (inside, ~inside)))
    error = max(error, LEAST_ERROR)
    of_medians = UsualChannels(others, error * within.own, error * within.shared)
    order = of_medians.find_other_order(own, lenient)
    if order is None:
        return []
    usual = UsualChannels(others, within.own, within.shared)
    # A file follows its group, unless its own channels speak against that.
    gains = np.array([usual.misfit(file) - usual.misfit(file[order]) for file in files])
    return [_name(order) if gain > 0 else "" for gain in gains + np.where(inside, CLEAR, -CLEAR)]


def _find_other_orders(files: Floats) -> list[str]:
    """Return each file's order if it is not that of most files, and otherwise "".

    Half of the files may be swapped, so all are first brought into one order, whichever it is.
    """
    from scipy.optimize import linear_sum_assignment

    count, channels = files.shape[:2]
    some = files[:: count // MOST_KEPT + 1]
    typical = np.abs(np.sort(some, axis=1) - np.median(np.sort(some, axis=1), axis=0))
    start = some[typical.sum(axis=(1, 2)).argmin()]
    scale = UsualChannels.of(np.sort(some, axis=1)).own.mean(axis=0)
    usual = UsualChannels(start, np.broadcast_to(scale, start.shape), scale)
    for _ in range(3):
        orders = np.array([usual.match(file) for file in some])
        usual = UsualChannels.of(np.take_along_axis(some, orders[..., None], axis=1))
    # Each channel takes the place that most files give it. The first file breaks a tie.
    votes = np.eye(channels)[orders].sum(axis=0) + np.eye(channels)[orders[0]] / 2
    places = np.argsort(linear_sum_assignment(votes, maximize=True)[1])
    usual = UsualChannels(usual.traits[places], usual.own[places], usual.shared)

    # Matching also sorted channels that differ only by chance, so learn again without doing that.
    found = [usual.find_other_order(file) for file in some]
    if sum(order is None for order in found) < 2:
        return []
    mended = [
        file if order is None else file[order] for file, order in zip(some, found, strict=True)
    ]
    found = list(map(UsualChannels.of(np.array(mended)).find_other_order, files))
    return ["" if order is None else _name(order) for order in found]


def _by_column(samples: Described) -> dict[str, list[tuple[ManifestRow, Signature]]]:
    columns = defaultdict(list)
    for record, signatures in samples:
        for column, signature in signatures.items():
            columns[column].append((record, signature))
    return columns


def _list_groups(names: Sequence[str], kinds: Sequence[str], lead: str) -> str:
    """Name the files of each kind, beginning with the rarest."""
    groups = defaultdict(list)
    for name, kind in zip(names, kinds, strict=True):
        groups[kind].append(name)
    *odd, (usual, most) = sorted(groups.items(), key=lambda group: len(group[1]))
    lines = [f"{lead} {kind}: {listed(files, 20)}." for kind, files in odd[:6]]
    return " ".join([*lines, f"{lead} {usual}: {listed(most, 3)}."])


def _count(channels: int) -> str:
    return f"{channels} channel{'s' * (channels != 1)}"


def _name(order: Integers) -> str:
    """Say which of the usual channels, counted from 1, lies at each of the file's positions."""
    return ", ".join(str(channel + 1) for channel in np.argsort(order))
