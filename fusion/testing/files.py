"""The contracts of the entries that read and write files: readers and demos."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from xarray import DataArray

from fusion.cohort.images.address import ALL, Chooser
from fusion.cohort.images.reading.readers import draws
from fusion.cohort.masks.regions import place_mask
from fusion.errors import InputError
from fusion.features.cache.store import content_digest
from fusion.interfaces import Demo, Reader
from fusion.interfaces.sample import SPACE
from fusion.study import Study
from fusion.testing.images import SHAPES, image_of
from fusion.testing.rules import UNTOUCHED, accepted, repeatable, require, rule


def check_reader(reader: Reader, examples: Sequence[Path]) -> None:
    require(examples, "is checked on example files", "pass them as examples=[...]")
    suffixes = getattr(reader, "suffixes", ())
    require(
        suffixes and all(each.startswith(".") and each == each.lower() for each in suffixes),
        'lists lower-case suffixes, such as (".tif",)',
    )
    for path in map(Path.absolute, examples):
        require(
            path.name.lower().endswith(tuple(suffixes)), "lists each example's suffix", path.name
        )
        before = _digests(path)
        try:
            image = repeatable(partial(reader.read, choose=Chooser("1", "scene")), path)
        except InputError:
            if not draws(reader):
                raise
            image = _check_drawing(reader, path)
        require(_digests(path) == before, UNTOUCHED, path.name)
        wrapped = isinstance(image, DataArray) and {"spacing", "unit"} <= image.attrs.keys()
        require(wrapped, "wraps its pixels with as_image", path.name)
        known = {str(dim) for dim in image.dims if not str(dim).startswith("unknown_")}
        require(
            {"y", "x"} <= known <= {"time", "channel", "decay", *SPACE},
            "names its axes y and x, and any others time, channel, z or unknown_N",
            f"{path.name} has {image.dims}",
        )


def _digests(path: Path) -> dict[Path, str]:
    """Return the digest of a file, or of each file in a folder."""
    return {file: content_digest(file) for file in (path, *path.rglob("*")) if file.is_file()}


def _check_drawing(reader: Reader, path: Path) -> DataArray:
    """Check that a file which is no image gives a mask for a blank image of one of the `SHAPES`."""
    read = partial(reader.read_mask, path, Chooser("1", "mask_label"))
    for grid in accepted([image_of(np.zeros(shape)) for shape in SHAPES], read):
        mask = repeatable(read, grid)
        with rule(statement := "draws a region on its image's grid"):
            require(place_mask(mask, grid, ALL).any(), statement, path.name)
    return mask


def check_demo(demo: Demo) -> None:
    files = repeatable(partial(_run_demo, demo), 0)
    require(_run_demo(demo, 1) != files, "simulates another cohort for another seed")


def _run_demo(demo: Demo, seed: int) -> dict[str, str]:
    """Run a demo, and return a digest of each file that it writes."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        study = demo.write(folder, seed)
        statement = "returns a valid study file, with its manifest, inside the given folder"
        with rule(statement):
            needed = (study, Study.read(study).cohort.manifest)
            require(all(p.is_file() and p.is_relative_to(folder) for p in needed), statement)
        files = sorted(filter(Path.is_file, folder.rglob("*")))
        return {str(file.relative_to(folder)): content_digest(file) for file in files}
