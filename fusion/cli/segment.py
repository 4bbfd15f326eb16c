"""The commands `segment train`, `segment predict` and `segment evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fusion
from fusion.cli import options as o
from fusion.cli.study_options import CohortOptions, Comparison, FeatureOptions, study_from

if TYPE_CHECKING:
    from fusion.segmentation.summary import MaskScores

app = typer.Typer(help="Train a segmenter, draw masks, and score them.", no_args_is_help=True)

Model = Annotated[
    str, typer.Argument(help="A trained model's folder, or a segmenter that needs no training.")
]
Out = Annotated[Path, o.option("The folder to write.", metavar="DIR")]
Channels = Annotated[o.Names, o.option("An input channel. All by default.", metavar="NAME")]
Modalities = Annotated[o.Names, o.option("An image column's modality.", metavar="COL=NAME")]
Steps = Annotated[o.Names, o.option("A step to apply first.", metavar="NAME")]


@app.command()
@o.spread
def train(
    source: o.Source,
    out: Out,
    cohort: CohortOptions,
    segmenter: Annotated[str | None, o.option("What to train.", metavar="NAME")] = None,
    mask: Annotated[
        o.Names, o.option("A column of reference masks. 'mask' by default.", metavar="[NAME=]COL")
    ] = None,
    channel: Channels = None,
    folds: Annotated[
        int | None, o.option("Train K networks, each without some subjects.", metavar="K")
    ] = None,
    held_out: Annotated[
        float, typer.Option(help="Without --folds, the share of subjects kept for the score.")
    ] = 0.2,
    modality: Modalities = None,
    step: Steps = None,
    seed: Annotated[int, typer.Option(help="Seeds the split and the training.", min=0)] = 0,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Learn masks from annotated images. After a kill, the same command resumes."""
    from fusion.cli import display

    columns = [text if "=" in text else f"{text}={text}" for text in mask or ()]
    masks = o.named(columns, "--mask", "COL or NAME=COL") or None
    study = _study(source, cohort, modality, step, True)
    with display.progress() as progress:
        scores = fusion.train_segmenter(
            study,
            out,
            segmenter=o.entries([segmenter])[0] if segmenter else None,
            masks=masks,
            channels=channel or (),
            folds=folds,
            held_out=held_out,
            seed=seed,
            force=force,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    _show(scores, f"Model: {out}")


@app.command()
@o.spread
def predict(
    model: Model,
    source: o.Source,
    out: Out,
    cohort: CohortOptions,
    channel: Channels = None,
    modality: Modalities = None,
    step: Steps = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Write each sample's masks as TIFF files, with separate objects as labels."""
    from fusion.cli import display

    study = _study(source, cohort, modality, step, False)
    with display.progress() as progress:
        table = fusion.segment(
            _model(model),
            study,
            out,
            channels=channel or (),
            force=force,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    console = display.console()
    for note in table.attrs["notes"]:
        console.print(f"Note: {note}", style="yellow")
    console.print(f"Masks of {len(table):,} samples: {out / 'masks.csv'}", soft_wrap=True)


@app.command()
@o.spread
def evaluate(
    model: Model,
    source: o.Source,
    cohort: CohortOptions,
    out: Annotated[Path | None, o.option("A folder for tables and plots.", metavar="DIR")] = None,
    mask: Annotated[
        o.Names, o.option("Each output's reference. By default as in training.", metavar="COL")
    ] = None,
    observer: Annotated[o.Names, o.option("Other masks to score beside it.", metavar="COL")] = None,
    measured: Annotated[
        o.Names, o.option("A column of reference numbers.", metavar="area|count=COL")
    ] = None,
    metric: Annotated[o.Names, o.option("A metric of masks.", metavar="NAME")] = None,
    min_pixels: Annotated[int, typer.Option(help="The smallest object to count.", min=1)] = 1,
    channel: Channels = None,
    modality: Modalities = None,
    step: Steps = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Score masks, and measurements from them, on the subjects that the model never saw."""
    from fusion.cli import display
    from fusion.pipeline.segment import is_trained

    study = _study(source, cohort, modality, step, is_trained(_model(model)))
    with display.progress() as progress:
        scores = fusion.evaluate_segmenter(
            _model(model),
            study,
            out,
            masks=mask or (),
            channels=channel or (),
            observers=observer or (),
            measured=o.named(measured, "--measured", "area=COL or count=COL"),
            metrics=o.entries(metric),
            min_pixels=min_pixels,
            force=force,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    _show(scores, f"Tables and plots: {out}" if out else "")


def _study(
    source: Path, cohort: CohortOptions, modality: o.Names, step: o.Names, needs_subjects: bool
) -> "fusion.Study":
    features = FeatureOptions(modality=modality, step=step)
    return study_from(source, cohort, features, Comparison(), needs_subjects)


def _model(text: str) -> str | dict[str, Any]:
    return o.entries([text])[0] if "=" in text and not Path(text).exists() else text


def _show(scores: "MaskScores", last: str) -> None:
    from rich import box
    from rich.table import Column, Table

    from fusion.cli import display

    console = display.console()
    console.print(scores.basis, style="bold")
    for frame, title in (
        (scores.summary, "Means over subjects, with 95% intervals"),
        (scores.agreement.drop(columns=["p", "subjects"]), "Agreement, with Bland-Altman limits"),
    ):
        columns = (Column(name, overflow="fold") for name in frame.columns)
        table = Table(
            *columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, title=title
        )
        for row in frame.itertuples(index=False):
            table.add_row(*map(_cell, row))
        if len(frame):
            console.print(table)
    for note in scores.notes:
        console.print(f"Note: {note}", style="yellow")
    console.print(last, soft_wrap=True)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "-" if value != value else f"{value:,.{3 if abs(value) < 100 else 0}f}"
