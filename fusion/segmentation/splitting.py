"""Splits the subjects into those for training, for early stopping and for scoring."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusion.errors import InputError, refuse
from fusion.segmentation.cases import Case

VALIDATION = 0.2
FEWEST = 2
"""A network needs one subject to learn from, and one for early stopping."""


class Part(NamedTuple):
    """The subjects that one network sees."""

    train: list[str]
    validation: list[str]


def split(annotated: Sequence[Case], folds: int | None, held_out: float, seed: int) -> list[Part]:
    """Return the training and validation subjects of each network: one network, or one a fold.

    No network sees a study's test set. If there is one, it replaces the share `held_out`.
    """
    if not 0 <= held_out < 1:
        raise InputError(f"held_out = {held_out}: give a share from 0 to below 1.")
    _refuse_copies(annotated)
    external = {case.record.subject for case in annotated if case.record.external}
    names = sorted({case.record.subject for case in annotated} - external)
    names = [names[at] for at in np.random.default_rng(seed).permutation(len(names))]
    if folds is None:
        count = 0 if external or not held_out else max(1, round(held_out * len(names)))
        seen = [names[max(0, min(count, len(names) - FEWEST)) :]]
    elif not 2 <= folds <= len(names):
        raise InputError(
            f"folds = {folds}: give from 2 to the number of annotated subjects, {len(names)}."
        )
    else:
        # Each list starts at its own fold, so that the subjects take turns to validate.
        rotated = (names[fold:] + names[:fold] for fold in range(folds))
        seen = [[n for n in r if n not in names[f::folds]] for f, r in enumerate(rotated)]
    if (least := min(map(len, seen))) < FEWEST:
        remedy = "Annotate more, or use more folds" if folds else "Annotate more"
        raise InputError(
            f"A network needs {FEWEST} annotated subjects, one to learn from and one to stop on, "
            f"and would have {least}. {remedy}."
        )
    counts = [max(1, round(VALIDATION * len(each))) for each in seen]
    return [Part(each[count:], each[:count]) for each, count in zip(seen, counts, strict=True)]


def _refuse_copies(cases: Sequence[Case]) -> None:
    owners: dict[str, str] = {}
    refuse(
        [
            f"{owner} and {case.record.subject} have an image with the same pixels, which would "
            "leak. Remove the copy, or correct its subject."
            for case in cases
            for digest in case.record.known
            if (owner := owners.setdefault(digest, case.record.subject)) != case.record.subject
        ]
    )
