"""Chooses the one pixel size to which each image column of a cohort is resampled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, zip_longest

Sizes = Sequence[float]
"""A pixel size along (y, x) or (z, y, x). It is 0 along an axis that is not to be resampled."""

ROUNDING = 0.01
"""Sizes that differ by no more than this share count as equal, as 0.98 and 0.9766 do."""
ODD_SHARE = 0.1
"""This share of a column's files may be coarser than the chosen size."""
FEWEST_FOR_AN_ODD_ONE = 4
"""From this number of files on, at least one of them may be coarser than the chosen size."""
MINORITY = 0.25
MOST_COARSENING = 3
"""A `MINORITY` of files never makes the pixels of the others more than this many times larger."""


def choose_size(files: Sequence[Sizes]) -> list[float]:
    """Return the coarsest size along each axis, apart from that of a few odd files.

    Fine pixels can be merged into what a coarser detector would have recorded, whereas enlarging
    coarse pixels only gives a smoother image. So nearly all files should get coarser or stay.

    >>> choose_size([[0.5, 0.5], [0.5, 0.5], [1, 1], [1, 1], [4, 4]])
    [1.0, 1.0]
    """
    chosen = []
    for along_axis in zip_longest(*map(reversed, files), fillvalue=0):
        stated = sorted(filter(None, along_axis), reverse=True) or [0]
        odd = max(int(ODD_SHARE * len(stated)), int(len(stated) >= FEWEST_FOR_AN_ODD_ONE))
        of_majority = stated[max(int(MINORITY * len(stated)), odd)]
        size = stated[odd] if stated[odd] <= MOST_COARSENING * of_majority else of_majority
        chosen.append(float(f"{size:.6g}"))
    return chosen[::-1]


def choose_sizes(
    samples: Sequence[Mapping[str, Sizes]], given: Mapping[str, Sizes]
) -> dict[str, Sizes]:
    """Return the size of each column, from the sizes of each sample's files by column.

    Columns that share their pixel size in most samples get the same one, so that they stay on one
    grid. That holds too if the user has `given` the size of only one of them.
    """
    chosen = dict(given)
    for group in _columns_by_grid(samples):
        size = next((given[column] for column in group if column in given), None)
        if size is None:
            # A sample counts once, so that an odd one is not several odd files.
            files = [next((each[c] for c in group if c in each), ()) for each in samples]
            size = choose_size(files)
        chosen |= {column: size for column in group if column not in given}
    return dict(sorted(chosen.items()))


def scales_between(own: Sizes, wanted: Sizes) -> tuple[float, ...]:
    """Return how many of a file's pixels make one new pixel, along each of the file's axes.

    One wanted size holds for every axis. Two leave the slices of a volume as they are.

    >>> scales_between([3, 0.5, 0.998], [1, 1])
    (1.0, 2.0, 1.0)
    """
    padded = [*wanted] * len(own) if len(wanted) == 1 else [*[0.0] * len(own), *wanted]
    pairs = zip(own, padded[-len(own) :], strict=True)
    scales = (new / old if old and new else 1.0 for old, new in pairs)
    # Rounding hides the error of a 32-bit header, so that twice the size is exactly two pixels.
    return tuple(1.0 if abs(each - 1) <= ROUNDING else float(f"{each:.5g}") for each in scales)


def size_in_words(size: Sizes, unit: str) -> str:
    """Describe a pixel size for a note or the methods.

    >>> size_in_words([3, 0.5, 0.5], "mm"), size_in_words([0, 2, 2], "µm")
    ('3 x 0.5 x 0.5 mm (z, y, x)', '2 x 2 µm (y, x)')
    """
    if len(size) == 1:
        return f"{size[0]:.3g} {unit}"
    stated = {axis: each for axis, each in zip("zyx"[-len(size) :], size, strict=True) if each}
    return f"{' x '.join(f'{each:.3g}' for each in stated.values())} {unit} ({', '.join(stated)})"


def _columns_by_grid(samples: Sequence[Mapping[str, Sizes]]) -> list[list[str]]:
    columns = sorted({column for each in samples for column in each})
    groups = {column: {column} for column in columns}
    for a, b in combinations(columns, 2):
        pairs = [(each[a], each[b]) for each in samples if a in each and b in each]
        equal = sum(len(x) == len(y) and set(scales_between(x, y)) == {1} for x, y in pairs)
        if 2 * equal > len(pairs):
            joined = groups[a] | groups[b]
            groups |= dict.fromkeys(joined, joined)
    return [sorted(group) for column, group in groups.items() if column == min(group)]
