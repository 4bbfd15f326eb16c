"""Turns cases into examples, and trains a segmenter on them, resuming where it stopped."""

import shutil
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np

from fusion.errors import InputError
from fusion.features.cache.keys import module_key
from fusion.features.cache.store import digest, identity
from fusion.interfaces import Example, Exhibit, Lesson, Sample, Segmenter
from fusion.segmentation.cases import Case, Cases, placed
from fusion.segmentation.model import slices_of
from fusion.segmentation.splitting import Part
from fusion.tasks import Progress

MODEL, EXHIBITS = "model", "exhibits"


def every_channel(sample: Sample) -> list[str]:
    """Return all the sample's channels, which are the input if the user chooses none.

    A channel that looks like a mask is refused, since another annotation would give the answer
    away.
    """
    for name, image in sample.images.items():
        if len(np.unique(image.values)) == 2:
            raise InputError(
                f"The channel {name} has only two values, as a mask does. Name the input channels "
                f"with --channel (channels=), from: {', '.join(sample.images)}."
            )
    return list(sample.images)


def examples_of(
    cases: Cases, case: Case, channels: Sequence[str], columns: Sequence[str], subject: str
) -> list[Example]:
    """Return a training example for each slice of a case."""
    with placed(case):
        grid, slices = slices_of(cases.sample(case), channels)
        references = [cases.reference(case, column, grid) for column in columns]
        shape = (-1, *grid.shape[-2:])
        masks = np.stack([each.values.reshape(shape) for each in references], axis=1)
        for at, name in enumerate(channels):
            drawn = slices[:, at] != 0
            if drawn.any() and any(np.array_equal(drawn, m) for m in masks.swapaxes(0, 1)):
                raise InputError(
                    f"The channel {name} is 0 exactly outside the reference mask, which gives the "
                    "answer away. Use the image as it was before masking."
                )
    numbers = [
        each.coords["object"].values.reshape(shape) if "object" in each.coords else None
        for each in references
    ]
    numbers = numbers if any(each is not None for each in numbers) else []
    return [
        Example(image, masks[z], subject, [n if n is None else n[z] for n in numbers], slices)
        for z, image in enumerate(slices)
    ]


def learn(
    segmenter: Segmenter,
    examples: dict[str, list[Example]],
    part: Part,
    work: Path,
    seed: int,
    jobs: int,
    progress: Progress,
    keep: Callable[[Sequence[Exhibit], Path], None],
) -> Path:
    """Train the segmenter, and return a folder in `work` that holds `MODEL` and `EXHIBITS`.

    The folder is named by a hash of the settings, the seed and the examples, so that only the same
    training resumes from its checkpoints.
    """
    train, validation = ([e for subject in side for e in examples[subject]] for side in part)
    code = module_key(__name__), identity(segmenter)
    place = work / digest(code, seed, _digest(train), _digest(validation))[:24]
    finished, unfinished, scratch = place / "finished", place / "unfinished", place / "scratch"
    if not finished.exists():
        shutil.rmtree(unfinished, ignore_errors=True)
        for folder in (unfinished / MODEL, unfinished / EXHIBITS, scratch):
            folder.mkdir(parents=True, exist_ok=True)
        lesson = Lesson(train, validation, unfinished / MODEL, scratch, seed, jobs, progress)
        keep(segmenter.fit(lesson), unfinished / EXHIBITS)
        unfinished.rename(finished)
        shutil.rmtree(scratch, ignore_errors=True)
    return finished


def _digest(examples: Sequence[Example]) -> str:
    found = sha256()
    for example in examples:
        for array in (example.image, example.masks, *example.objects):
            if array is not None:
                found.update(repr((example.subject, array.shape, array.dtype)).encode())
                found.update(np.ascontiguousarray(array).data)
    return found.hexdigest()
