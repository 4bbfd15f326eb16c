"""Takes a study's samples through the training, use and scoring of a segmenter."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from fusion.cohort.images.orientation import AS_STORED
from fusion.cohort.tables.read import read_sheet
from fusion.errors import InputError, listed, nearest
from fusion.interfaces import Exhibit, Segmenter
from fusion.pipeline.input_files import input_files
from fusion.registry import catalogue, defaults
from fusion.report.drawing.render_exhibits import render_exhibits
from fusion.results.folder import write_explanations
from fusion.segmentation import training
from fusion.segmentation.cases import Cases, placed, read_cases, usual_reference
from fusion.segmentation.mask_files import MASKS, write_case
from fusion.segmentation.model import CARD, WEIGHTS, Card, SegmentationModel, channels_of
from fusion.segmentation.output_folder import claim, staged, work_folder
from fusion.segmentation.scoring import MEASUREMENTS, score_case
from fusion.segmentation.setting_files import keep_setting_files
from fusion.segmentation.splitting import split
from fusion.segmentation.summary import (
    NOTES,
    SAMPLES,
    SUMMARY,
    MaskScores,
    drop_needless_object_scores,
    mask_metrics,
    scores_of,
    write_scores,
)
from fusion.spelling import BLANKS, normalise_name
from fusion.storage import write_csv
from fusion.study import EntrySpec, Study
from fusion.tasks import Runner

Named: TypeAlias = str | Mapping[str, Any]

AGREEMENT, FIGURES = "agreement.csv", "figures"
CURVES, LISTING = "training", "masks.csv"
PER_ROW = (
    "Each row counts as a subject of its own. If some are from one patient, animal or donor, the "
    "intervals are too narrow: name the subjects' column with --subject."
)


def train_model(
    study: Study,
    out: str | Path,
    segmenter: Named | None,
    outputs: dict[str, str] | None,
    channels: Sequence[str],
    folds: int | None,
    held_out: float,
    seed: int,
    force: bool,
    runner: Runner,
) -> MaskScores:
    """Train a segmenter on the columns that `outputs` names, score it, and write it to `out`."""
    use = EntrySpec.model_validate(segmenter or defaults("segmenter")[0]).pinned(Segmenter)
    entry = use.create(Segmenter)
    own = (WEIGHTS, CURVES, SAMPLES, SUMMARY, NOTES)
    named = [value for _, value in entry if isinstance(value, Path)]
    folder = claim(out, force, CARD, own, chain(input_files(study), named))
    if not (entry.learns and use.registered):
        raise InputError(
            f"'{use.use}' is not the name of a segmenter that learns. One that needs no training "
            "takes a model's place in `fusion segment predict` and `evaluate`."
        )
    if outputs is None:
        outputs = {column: column for column in [usual_reference(study)]}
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
    taught, work = replace(cases, rows=annotated), work_folder(folder)
    setup = training.TrainingSetup(
        entry, taught, channels, columns, aliases, work, seed, _write_exhibits
    )
    learnt = training.learn_each(setup, parts, runner)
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
        score = partial(score_case, model, cases.without_rows(), columns, metrics)
        rows = pd.DataFrame(chain.from_iterable(runner.map(score, scored, "Scoring")))
        train, validation = map(len, parts[0])
        summary = (
            f"{'The first network' if folds else 'It'} learnt {listed(outputs)} from "
            f"{listed(channels)}. Subjects: {train} to learn from, {validation} to stop early on."
        )
        rows, metrics = drop_needless_object_scores(rows, metrics)
        scores = scores_of(rows, metrics, [summary, *notes], "early stopping used")[0]
        nameless = scores.samples.assign(subject=scores.samples["subject"].map(aliases))
        write_scores(scores, nameless.drop(columns="sample"), stage)
    return scores


def write_masks(
    model: Named | Path,
    study: Study,
    out: str | Path,
    channels: Sequence[str],
    force: bool,
    runner: Runner,
) -> pd.DataFrame:
    """Write each sample's masks into `out` as TIFF files, and return the table that lists them."""
    folder, ready = claim(out, force, LISTING, (MASKS,), input_files(study)), _model(model)
    unread = list(ready.card.outputs.values())
    cases = read_cases(_read_as_learnt(_with_subjects(study), ready), (), runner, unread)
    notes = _preparation_notes(ready, cases)
    cases = cases.having(channels or ready.card.channels, notes)
    with staged(folder) as stage:
        (stage / MASKS).mkdir()
        write = partial(write_case, ready, cases.without_rows(), channels, stage)
        rows = runner.map(write, list(enumerate(cases.rows, start=1)), "Segmenting")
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
    runner: Runner,
) -> MaskScores:
    """Score a model's masks, and those of the observers, against the reference masks."""
    own = (SAMPLES, NOTES, AGREEMENT, FIGURES)
    folder = None if out is None else claim(out, force, SUMMARY, own, input_files(study))
    ready, chosen = _model(model), mask_metrics(metrics)
    learnt = list(ready.card.outputs.values())
    study = _read_as_learnt(study, ready) if ready.folder else _with_subjects(study)
    columns = masks or ([] if measured else learnt or [usual_reference(study)])
    cases = read_cases(study, [*columns, *observers], runner, learnt, list(measured.values()))
    notes = _preparation_notes(ready, cases)
    cases = cases.having(channels or ready.card.channels, notes)
    if not (scored := [c for c in cases.rows if measured or c.references.keys() & set(columns)]):
        raise InputError(f"No row has both an image and {listed(columns)}. Fill in the manifest.")
    rows = []
    score = partial(score_case, ready, cases.without_rows(), columns, chosen)
    score = partial(score, channels=channels, observers=observers, min_pixels=min_pixels)
    for case, found in zip(scored, runner.map(score, scored, "Scoring"), strict=True):
        targets = {f"{r['output']}_{m}": (r["output"], m) for r in found for m in MEASUREMENTS}
        if len(targets) == len(MEASUREMENTS):
            targets |= {target[1]: target for target in targets.values()}
        for name, column in measured.items():
            if name not in targets:
                raise InputError(f"'{name}' is not a measurement. {nearest(name, targets)}")
            for row in (row for row in found if row["output"] == targets[name][0]):
                row[f"reference_{targets[name][1]}"] = case.record.cells[column]
        rows += found
    samples = pd.DataFrame(rows)
    if not metrics:
        samples, chosen = drop_needless_object_scores(samples, chosen)
    scores, figures = scores_of(samples, chosen, notes, "the model learnt from")
    if study.cohort.subject_per_row and len(scored) > 1:
        scores.notes.append(PER_ROW)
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


def _with_subjects(study: Study) -> Study:
    """Return the study with a subject for each row, if its column of subjects is still blank."""
    if (name := study.cohort.subject) is None:
        return study
    sheet = read_sheet(study.cohort.manifest, [name])
    if (at := sheet.find(name)) is None or set(map(normalise_name, sheet.texts(at))) - set(BLANKS):
        return study
    cohort = study.cohort.model_copy(update={"subject": None, "subject_per_row": True})
    return study.model_copy(update={"cohort": cohort})


def is_trained(model: Named | Path) -> bool:
    """Tell whether `model` is the folder of a trained model, and not a segmenter's name."""
    names = [each.name for each in catalogue().listings if each.kind == Segmenter.kind]
    return isinstance(model, Path | str) and (model not in names or Path(model, CARD).exists())


def _model(model: Named | Path) -> SegmentationModel:
    if isinstance(model, Path | str) and is_trained(model):
        return SegmentationModel.read(model)
    return SegmentationModel.untrained(str(model) if isinstance(model, Path) else model)


def _preparation_notes(model: SegmentationModel, cases: Cases) -> list[str]:
    if model.folder is None or model.card.preparation == cases.preparation:
        return []
    then, now = (listed(each) or "nothing" for each in (model.card.preparation, cases.preparation))
    return [f"The model learnt from images prepared by {then}, and these by {now}."]
