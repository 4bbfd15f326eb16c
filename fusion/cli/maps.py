"""The command `maps`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import fusion
from fusion.cli import options as o
from fusion.cli.study_options import Text
from fusion.errors import InputError, listed

WINDOW, READING = "Window", "Reading"


def maps(
    image: Annotated[str, typer.Argument(help="An image file, or a folder of slices.")],
    out: Annotated[
        Path, o.option("A folder, or a file that ends in .ome.tif or .nii.gz.", metavar="PATH")
    ],
    mask: Annotated[Text, o.option("The region. By default, all.", metavar="FILE")] = None,
    extractor: Annotated[
        Text, o.option("An extractor, with its settings.", metavar="NAME[:KEY=VALUE,...]")
    ] = None,
    feature: Annotated[
        o.Names, o.option("A feature to map, or a wildcard. All by default.", metavar="NAME")
    ] = None,
    format: Annotated[
        Text, o.option("That of a folder's files. NIfTI for scans.", metavar="nifti|ome-tiff")
    ] = None,
    radius: Annotated[
        str,
        o.option("Pixels from the centre to the edge. 1 by default.", WINDOW, metavar="N|ZxYxX"),
    ] = "1",
    stride: Annotated[
        str, o.option("Pixels between windows. 1 by default.", WINDOW, metavar="N|ZxYxX")
    ] = "1",
    channel: Annotated[Text, o.option("The channel to map.", READING, metavar="NAME")] = None,
    time: Annotated[int | None, o.option("The time point, from 1.", READING, metavar="N")] = None,
    axes: Annotated[Text, o.option("Axes of an unlabelled stack.", READING, metavar="zyx")] = None,
    spacing: Annotated[
        Text, o.option("Pixel size if the file states none.", READING, metavar="2x0.5x0.5")
    ] = None,
    unit: Annotated[Text, o.option("The unit of --spacing.", READING, metavar="µm|mm")] = None,
    mask_label: Annotated[
        Text, o.option("The mask's label to use.", READING, metavar="NAME|N")
    ] = None,
    jobs: o.Jobs = None,
    force: o.Force = False,
    registry: o.Registry = None,
) -> None:
    """Map features in a sliding window, and write them as NIfTI or OME-TIFF on the image's grid."""
    from fusion.cli import display
    from fusion.registry import defaults

    (settings,) = o.entries([extractor or defaults("extractors")[0]])
    name = settings.pop("use")
    # A setting must not pass for an argument of the call, so the extractor checks them first.
    fusion.create(fusion.Extractor, name, **settings)
    with display.progress("Reading the image") as progress:
        made = fusion.feature_maps(
            image,
            name,
            mask=mask,
            radius=_numbers("--radius", radius, int),
            stride=_numbers("--stride", stride, int),
            features=[part.strip() for each in feature or () for part in each.split(",")] or None,
            channel=channel,
            mask_label=mask_label,
            spacing=_numbers("--spacing", spacing, float) if spacing else None,
            unit=unit,
            axes=axes,
            time=time,
            out=out,
            format=format,
            force=force,
            jobs=jobs,
            progress=progress,
            **settings,
        )
    count = "1 map" if len(made) == 1 else f"{len(made):,} maps"
    display.console().print(f"Wrote {count} to {out}: {listed(made, 3)}", soft_wrap=True)


def _numbers(flag: str, text: str, kind: Callable[[str], Any]) -> Any:
    try:
        numbers = [kind(part) for part in text.split("x")]
    except ValueError:
        what = "whole number" if kind is int else "number"
        raise InputError(f"{flag} {text}: give a {what}, or one for each axis: 1x2x2.") from None
    return numbers if len(numbers) > 1 else numbers[0]
