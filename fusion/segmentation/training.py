"""Turns cases into examples, and trains a segmenter on them, resuming where it stopped."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np

from fusion.errors import InputError
from fusion.features.cache.keys import module_key
from fusion.features.cache.store import digest, identity
from fusion.interfaces import Example, Exhibit, Lesson, Sample, Segmenter
from fusion.segmentation.cases import Case, Cases, placed
from fusion.segmentation.model import slices_of
from fusion.segmentation.scoring import read_objects
from fusion.segmentation.splitting import Part
from fusion.tasks import Progress, Runner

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
    cases: Cases, channels: Sequence[str], columns: Sequence[str], task: tuple[Case, str]
) -> list[Example]:
    """Return a training example for each slice of a case, which comes with its subject's alias."""
    case, subject = task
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
        read_objects(each)[0].reshape(shape) if "object" in each.coords else None
        for each in references
    ]
    numbers = numbers if any(each is not None for each in numbers) else []
    return [
        Example(image, masks[z], subject, [n if n is None else n[z] for n in numbers], slices)
        for z, image in enumerate(slices)
    ]


@dataclass(frozen=True)
class TrainingSetup:
    """What the networks of one model have in common while they are trained."""

    segmenter: Segmenter
    cases: Cases
    """The annotated cases."""
    channels: Sequence[str]
    columns: Sequence[str]
    aliases: Mapping[str, str]
    """What the segmenter is told of each subject, in place of its name."""
    work: Path
    seed: int
    keep: Callable[[Sequence[Exhibit], Path], None]
    """Writes the exhibits of a training into a folder."""


def learn_each(setup: TrainingSetup, parts: Sequence[Part], runner: Runner) -> list[Path]:
    """Train a network on each part, and return the folders that hold `MODEL` and `EXHIBITS`.

    Here they are trained in turn, on all cores. On a cluster, each is the task of one worker.
    """
    if runner.cluster:
        setup.work.mkdir(parents=True, exist_ok=True)  # So that workers are checked to see it.
        return runner.map(partial(_read_and_learn, setup, runner.jobs), parts, "Training")
    examples, learnt = _read(setup, parts, runner), []
    for number, part in enumerate(parts, start=1):
        prefix = f"Fold {number} of {len(parts)}: " if len(parts) > 1 else ""
        report = partial(_report, runner.progress, prefix)
        learnt.append(_learn(setup, examples, part, runner.workers, report))
    return learnt


def _read_and_learn(setup: TrainingSetup, jobs: int | None, part: Part) -> Path:
    examples = _read(setup, [part], Runner(1))
    return _learn(setup, examples, part, Runner(jobs).workers, partial(_report, None, ""))


def _read(setup: TrainingSetup, parts: Sequence[Part], runner: Runner) -> dict[str, list[Example]]:
    """Return the examples of each subject that one of the parts has."""
    subjects = {subject for part in parts for side in part for subject in side}
    rows = [case for case in setup.cases.rows if case.record.subject in subjects]
    read = partial(examples_of, setup.cases.without_rows(), setup.channels, setup.columns)
    tasks = [(case, setup.aliases[case.record.subject]) for case in rows]
    examples: dict[str, list[Example]] = defaultdict(list)
    # They are read here, since a worker would send a stack's slices as copies beside the stack.
    found = Runner(1, runner.progress).map(read, tasks, "Reading examples")
    for case, own in zip(rows, found, strict=True):
        examples[case.record.subject] += own
    return examples


def _report(progress: Progress | None, prefix: str, stage: str, done: int, total: int) -> None:
    if progress:
        progress(prefix + stage, done, total)


def _learn(
    setup: TrainingSetup,
    examples: dict[str, list[Example]],
    part: Part,
    jobs: int,
    progress: Progress,
) -> Path:
    """Train the segmenter, in a folder that is named by a hash of its settings, seed and examples.

    So only the same training resumes from its checkpoints.
    """
    segmenter, seed, work, keep = setup.segmenter, setup.seed, setup.work, setup.keep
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
