"""Turns a covariate into the columns of a model, or into subgroups."""

import numpy as np

from fusion import Covariate, Floats, Mask

SUBJECTS_FOR_THIRDS = 60
SUBJECTS_FOR_KNOTS = (20, 60, 200)
"""The numbers of subjects from which a spline has three, four and five knots."""


def model_columns(covariate: Covariate, units: Mask, curved: bool = False) -> Floats:
    """Return its columns in a model. With `curved`, a number becomes a natural cubic spline."""
    values = covariate.values[units, None]
    if covariate.categories:
        return np.asarray(values == np.unique(values)[1:], float)
    values = (values - values.mean()) / (values.std() or 1)
    count = 2 + curved * sum(len(values) >= each for each in SUBJECTS_FOR_KNOTS)
    knots = np.unique(np.quantile(values, np.linspace(0.05, 0.95, count)))
    cubes = np.maximum(values - knots, 0) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.hstack([values, bends[:, :-1] - bends[:, -1:]])


def subgroups(covariate: Covariate, scored: Mask) -> dict[str, Mask]:
    """Split the `scored` units by category, or into halves or thirds of a number."""
    known = scored & ~np.isnan(covariate.values)
    groups = {
        name: known & (covariate.values == at) for at, name in enumerate(covariate.categories)
    }
    if known.any() and not groups:
        shares = [1 / 3, 2 / 3] if known.sum() >= SUBJECTS_FOR_THIRDS else [1 / 2]
        cuts = np.quantile(covariate.values[known], shares, method="lower")
        part = cuts.searchsorted(covariate.values)
        for inside in (known & (part == at) for at in np.unique(part[known])):
            ends = dict.fromkeys(f"{end:.6g}" for end in np.sort(covariate.values[inside])[[0, -1]])
            groups[" to ".join(ends)] = inside
    groups["not known"] = scored & ~known
    return {name: inside for name, inside in groups.items() if inside.any()}
