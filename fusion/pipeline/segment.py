"""Takes a study's samples through the training, use and scoring of a segmenter."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fusion.cohort.images.orientation import AS_STORED, reordering
from fusion.errors import InputError, listed, nearest
from fusion.interfaces import Example, Exhibit, Segmenter
from fusion.pipeline.input_files import input_files
from fusion.registry import catalogue, defaults
from fusion.report.drawing.render_exhibits import render_exhibits
from fusion.results.folder import write_explanations
from fusion.segmentation import training
from fusion.segmentation.cases import Case, Cases, placed, read_cases
from fusion.segmentation.model import CARD, WEIGHTS, Card, SegmentationModel, channels_of
from fusion.segmentation.output_folder import claim, staged, work_folder
from fusion.segmentation.scoring import MEASUREMENTS, measure, score_case
from fusion.segmentation.setting_files import keep_setting_files
from fusion.segmentation.splitting import split
from fusion.segmentation.summary import (
    NOTES,
    SAMPLES,
    SUMMARY,
    MaskScores,
    mask_metrics,
    scores_of,
    write_scores,
)
from fusion.storage import write_csv
from fusion.study import EntrySpec, Study
from fusion.tasks import Progress, Runner

Named: TypeAlias = str | Mapping[str, Any]

AGREEMENT, FIGURES = "agreement.csv", "figures"
CURVES, MASKS, LISTING = "training", "masks", "masks.csv"
EXIF_ORIENTATION = 274
"""The TIFF tag by which a mask says that it is turned as its photograph is."""


def train_model(
    study: Study,
    out: str | Path,
    segmenter: Named | None,
    outputs: dict[str, str],
    channels: Sequence[str],
    folds: int | None,
    held_out: float,
    seed: int,
    force: bool,
    runner: Runner,
) -> MaskScores:
    """Train a segmenter on the columns that `outputs` names, score it, and write it to `out`."""
    use = EntrySpec.model_validate(segmenter or defaults("segmenter")[0]).pinned(Segmenter)
    entry, progress = use.create(Segmenter), runner.progress
    own = (WEIGHTS, CURVES, SAMPLES, SUMMARY, NOTES)
    named = [value for _, value in entry if isinstance(value, Path)]
    folder = claim(out, force, CARD, own, chain(input_files(study), named))
    if not (entry.learns and use.registered):
        raise InputError(
            f"'{use.use}' is not the name of a segmenter that learns. One that needs no training "
            "takes a model's place in `fusion segment predict` and `evaluate`."
        )
    if not outputs or seed < 0:
        raise InputError("Name at least one column of reference masks, and a seed of 0 or more.")
    columns = list(outputs.values())
    cases = read_cases(study, columns, runner)
    annotated = [case for case in cases.rows if case.references.keys() >= set(columns)]
    if not annotated:
        raise InputError(f"No row has both an image and {listed(columns)}. Fill in the manifest.")
    notes: list[str] = []
    if lacking := len(cases.rows) - len(annotated):
        notes.append(f"Rows left out for lack of a reference mask: {lacking}.")
    with placed(fullest := max(annotated, key=lambda case: len(case.record.images))):
        sample = cases.sample(fullest)
        channels = channels or training.every_channel(sample)
        plane = channels_of(sample, channels)[0].attrs.get("plane", AS_STORED)
    annotated = replace(cases, rows=annotated).having(channels, notes).rows
    parts = split(annotated, folds, held_out, seed)
    # Neither the segmenter nor the folder learns a subject's name.
    known = {case.record.subject: case.record.known for case in annotated}
    aliases = {name: f"subject {n}" for n, name in enumerate(sorted(known), start=1)}
    examples: dict[str, list[Example]] = defaultdict(list)
    for case in _with_progress(annotated, "Reading examples", progress):
        subject = case.record.subject
        examples[subject] += training.examples_of(cases, case, channels, columns, aliases[subject])

    learnt = []
    for number, part in enumerate(parts, start=1):
        report = partial(_report, progress, f"Fold {number} of {folds}: " if folds else "")
        work, cores = work_folder(folder), runner.workers
        learnt.append(
            training.learn(entry, examples, part, work, seed, cores, report, _write_exhibits)
        )
    card = Card(
        segmenter=EntrySpec.checked({"use": use.use, **entry.model_dump(mode="json")}),
        channels=list(channels),
        outputs=outputs,
        preparation=cases.preparation,
        conventions=cases.recipe.loader.choices.conventions,
        plane=plane,
        colour_images=tuple(cases.recipe.loader.common.colour_images or ()),
        seen=tuple(sorted({d for side in part for s in side for d in known[s]}) for part in parts),
    )
    with staged(folder) as stage:
        for number, place in enumerate(learnt, start=1):
            shutil.copytree(place / training.MODEL, stage / WEIGHTS / str(number))
            shutil.copytree(place / training.EXHIBITS, stage / CURVES / str(number))
        kept = keep_setting_files(card.segmenter, entry, stage)
        card = card.model_copy(update={"segmenter": kept})
        (stage / CARD).write_text(card.model_dump_json(indent=1), encoding="utf-8")
        unseen = {s for s in known if any(s not in (*p.train, *p.validation) for p in parts)}
        scored = [c for c in annotated if c.record.subject in (unseen or parts[0].validation)]
        model, metrics = SegmentationModel(entry, card, stage), mask_metrics(())
        rows = [
            row
            for case in _with_progress(scored, "Scoring", progress)
            for row in score_case(model, cases, case, columns, metrics)
        ]
        train, validation = map(len, parts[0])
        summary = (
            f"{'The first network' if folds else 'It'} learnt {listed(outputs)} from "
            f"{listed(channels)}. Subjects: {train} to learn from, {validation} to stop early on."
        )
        scores = scores_of(pd.DataFrame(rows), metrics, [summary, *notes], "early stopping used")[0]
        nameless = scores.samples.assign(subject=scores.samples["subject"].map(aliases))
        write_scores(scores, nameless.drop(columns="sample"), stage)
    return scores


def write_masks(
    model: Named | Path,
    study: Study,
    out: str | Path,
    channels: Sequence[str],
    force: bool,
    progress: Progress | None,
) -> pd.DataFrame:
    """Write each sample's masks into `out` as TIFF files, and return the table that lists them."""
    import tifffile

    folder, ready = claim(out, force, LISTING, (MASKS,), input_files(study)), _model(model)
    unread = list(ready.card.outputs.values())
    cases = read_cases(_read_as_learnt(study, ready), (), Runner(1, progress), unread)
    notes = _preparation_notes(ready, cases)
    cases = cases.having(channels or ready.card.channels, notes)
    rows = []
    with staged(folder) as stage:
        (stage / MASKS).mkdir()
        for number, case in enumerate(_with_progress(cases.rows, "Segmenting", progress), start=1):
            with placed(case):
                sample = cases.sample(case)
                masks = ready.segment(sample, channels)
            row = {"subject": case.record.subject, "sample": sample.name}
            row_masks: dict[str, Any] = {"train_only": ready.has_seen(sample)}
            for at, (name, mask) in enumerate(masks.items(), start=1):
                words = (re.sub(r"[^\w-]+", "_", text)[-30:] for text in (sample.name, name))
                file = f"{MASKS}/{number}-{at}_{'_'.join(words)}.tif"
                axes = {"axes": "ZYX"[-mask.ndim :]}
                # A TIFF file has no geometry, so it must match its image's file pixel for pixel.
                pixels = reordering(mask, AS_STORED).apply(mask).values * np.uint8(255)
                tifffile.imwrite(
                    stage / file,
                    pixels,
                    photometric="minisblack",
                    compression="zlib",
                    metadata=axes,
                    extratags=[
                        (EXIF_ORIENTATION, "H", 1, mask.attrs.get("exif_orientation", 1), True)
                    ],
                )
                row_masks |= {name: file, **{f"{name}_{k}": v for k, v in measure(mask).items()}}
            rows.append(row | row_masks)
        write_csv(table := pd.DataFrame(rows), stage / LISTING)
    table.attrs["notes"] = notes
    return table


def score_masks(
    model: Named | Path,
    study: Study,
    out: str | Path | None,
    *,
    masks: list[str],
    channels: Sequence[str],
    observers: Sequence[str],
    measured: Mapping[str, str],
    metrics: Sequence[Named],
    min_pixels: int,
    force: bool,
    progress: Progress | None,
) -> MaskScores:
    """Score a model's masks, and those of the observers, against the reference masks."""
    own = (SAMPLES, NOTES, AGREEMENT, FIGURES)
    folder = None if out is None else claim(out, force, SUMMARY, own, input_files(study))
    ready, chosen = _model(model), mask_metrics(metrics)
    learnt = list(ready.card.outputs.values())
    columns = masks or ([] if measured else learnt or ["mask"])
    study, runner = _read_as_learnt(study, ready), Runner(1, progress)
    cases = read_cases(study, [*columns, *observers], runner, learnt, list(measured.values()))
    notes = _preparation_notes(ready, cases)
    cases = cases.having(channels or ready.card.channels, notes)
    if not (scored := [c for c in cases.rows if measured or c.references.keys() & set(columns)]):
        raise InputError(f"No row has both an image and {listed(columns)}. Fill in the manifest.")
    rows = []
    for case in _with_progress(scored, "Scoring", progress):
        found = score_case(ready, cases, case, columns, chosen, channels, observers, min_pixels)
        targets = {f"{r['output']}_{m}": (r["output"], m) for r in found for m in MEASUREMENTS}
        if len(targets) == len(MEASUREMENTS):
            targets |= {target[1]: target for target in targets.values()}
        for name, column in measured.items():
            if name not in targets:
                raise InputError(f"'{name}' is not a measurement. {nearest(name, targets)}")
            for row in (row for row in found if row["output"] == targets[name][0]):
                row[f"reference_{targets[name][1]}"] = case.record.cells[column]
        rows += found
    scores, figures = scores_of(pd.DataFrame(rows), chosen, notes, "the model learnt from")
    if folder:
        with staged(folder) as stage:
            write_scores(scores, scores.samples, stage)
            write_csv(scores.agreement, stage / AGREEMENT)
            _write_exhibits(figures, stage / FIGURES)
    return scores


def _write_exhibits(exhibits: Sequence[Exhibit], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    explanations = render_exhibits(exhibits)
    write_explanations(explanations, folder.parent, folder.name)
    for name, each in explanations.items():
        (folder / f"{name}.txt").write_text(f"{each.title}\n{each.caption}\n", encoding="utf-8")


def _read_as_learnt(study: Study, model: SegmentationModel) -> Study:
    """Return the study with images read as a trained model's were, unless it says otherwise."""
    if model.folder is None:
        return study
    learnt = model.card.model_dump(include={"conventions", "colour_images"})
    unset = {name: value for name, value in learnt.items() if getattr(study.cohort, name) is None}
    return study.model_copy(update={"cohort": study.cohort.model_copy(update=unset)})


def _model(model: Named | Path) -> SegmentationModel:
    names = [each.name for each in catalogue().listings if each.kind == Segmenter.kind]
    if isinstance(model, Path | str) and (model not in names or Path(model, CARD).exists()):
        return SegmentationModel.read(model)
    return SegmentationModel.untrained(str(model) if isinstance(model, Path) else model)


def _preparation_notes(model: SegmentationModel, cases: Cases) -> list[str]:
    if model.folder is None or model.card.preparation == cases.preparation:
        return []
    then, now = (listed(each) or "nothing" for each in (model.card.preparation, cases.preparation))
    return [f"The model learnt from images prepared by {then}, and these by {now}."]


def _report(progress: Progress | None, prefix: str, stage: str, done: int, total: int) -> None:
    if progress:
        progress(prefix + stage, done, total)


def _with_progress(cases: Sequence[Case], stage: str, progress: Progress | None) -> Iterator[Case]:
    for done, case in enumerate(cases):
        _report(progress, "", stage, done, len(cases))
        yield case
    _report(progress, "", stage, len(cases), len(cases))
