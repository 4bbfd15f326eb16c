"""What a predictor keeps of its study, in order to read and measure new samples alike."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os.path import normpath
from pathlib import Path
from typing import Any

from xarray import DataArray

from fusion.cohort.tables.sheets import SUFFIXES
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.features.inspection.channel_signatures import Signature
from fusion.features.table.schema import CHANGES, coordinate, is_extracted, levels_of
from fusion.interfaces import Entry
from fusion.prediction.new_samples.channel_sources import columns_of_channels
from fusion.prediction.new_samples.unlike_acquisition import summarise_acquisition
from fusion.spelling import normalise_name
from fusion.study import Cohort, Study

THE_MANIFEST = "<manifest>"
"""Stands for a view's file that was the manifest itself. For new samples it is theirs."""
ROLES = ("subject", "label", "sample", "site")
COMBINING_OPTIONS = ("lesions", "lesion_size", "visit", "visits", "change")
READING_OPTIONS = (
    *("decimal", "axes", "scene", "time", "mask_label", "level", "stored_units"),
    *("spacing", "unit", "length_unit", "pixel_images", "conventions", "colour_images", "planes"),
    "resample",
    *COMBINING_OPTIONS,
)


@dataclass(frozen=True)
class ExtractionSpec:
    """A record of how a study got from its manifest to its features."""

    study: dict[str, Any]
    """The settings as in a study file, without the manifest and the comparison."""
    images: list[str]
    masks: list[str]
    needs: dict[str, list[str]]
    """The image columns of each channel that was measured."""
    widths: dict[str, int]
    """How many features each channel had."""
    patches: bool
    """Whether samples kept their patches as rows."""
    files: Mapping[str, bytes]
    """The content of each file that a setting names."""
    acquisition: dict[str, list[Any]] = field(default_factory=dict)
    """How the training samples were acquired, from `summarise_acquisition`."""
    signatures: dict[str, list[Signature]] = field(default_factory=dict)
    """What tells the unnamed channels of the training files apart, by column."""
    categories: list[str] = field(default_factory=list)
    """The features that are categories."""
    changes: dict[str, list[str]] = field(default_factory=dict)
    """For each view of a change, the channels that it is taken between."""


def _companions(entry: Entry, file: Path) -> list[Path]:
    """List the files beside a setting's `file` that the entry needs and no setting names."""
    named, needed = [value for _, value in entry if isinstance(value, Path)], entry.files()
    if file not in named or file not in needed:
        return []
    unnamed = [each for each in needed if not any(map(each.is_relative_to, named))]
    return [each for each in unnamed if each.is_relative_to(file.parent)]


def reading_of(study: Study | None, table: DataArray, images: ImageSource | None) -> ExtractionSpec:
    files: dict[str, bytes] = {}

    entries = list(images.recipe.entries) if images else []
    used = [file for entry in entries for file in entry.files()]

    def keep(path: Path) -> Path:
        name = Path(str(len(files)), path.name)  # The names of features may include the file's.
        inside = [file for file in used if path.is_absolute() and file.is_relative_to(path)]
        files.update({(name / f.relative_to(path)).as_posix(): f.read_bytes() for f in inside})
        for file in (each for entry in entries for each in _companions(entry, path)):
            files[(name.parent / file.relative_to(path.parent)).as_posix()] = file.read_bytes()
        return name if inside else path

    written: dict[str, Any] = {"cohort": {}}
    if study:
        unread = study.cohort.model_copy(update={"manifest": Path(), "test": None, "tables": None})
        folder = study.cohort.manifest.parent
        views = {
            name: list(dict.fromkeys(_store_pattern(pattern, study.cohort) for pattern in each))
            for name, each in study.views.items()
        }
        written = (
            study.model_copy(update={"cohort": unread, "views": views})
            .with_paths(keep)
            .model_dump(
                mode="json",
                exclude_none=True,
                include={
                    "cohort": {*ROLES, *READING_OPTIONS, "covariates"},
                    **dict.fromkeys(("views", "modalities", "steps", "features", "ranges"), True),
                },
            )
        )
        if tables := study.cohort.tables:
            written["cohort"]["tables"] = [_make_portable(str(each), folder) for each in tables]
    channels = coordinate(table, "channel")
    # New arrays are as wide as those that were given, with the columns that were left out.
    counts = Counter([*channels.tolist(), *table.attrs.get("left_out", ())])
    widths = {name: counts[name] for name in channels.tolist()}
    patches = bool((coordinate(table, "patch") != "").any())
    seen, categories = summarise_acquisition(table), list(levels_of(table))
    changes = table.attrs.get(CHANGES, {})
    spec = ExtractionSpec(
        written, [], [], {}, widths, patches, files, seen, categories=categories, changes=changes
    )
    if not images:
        return spec
    loader, found = images.recipe.loader, columns_of_channels(images.recipe, images.records)
    measured = dict.fromkeys(channels[is_extracted(table)].tolist())
    for name, between in changes.items():
        found[name] = list(dict.fromkeys(c for n in between for c in found.get(n) or loader.images))
    needs = {name: found.get(name) or list(loader.images) for name in measured}
    trusted = set(map(normalise_name, study.cohort.channels_in_order or ())) if study else ()
    signatures = {
        column: sorted(each for each in kept if len(each) > 1)  # The manifest's order is dropped.
        for column, kept in table.attrs.get("signatures", {}).items()
        if normalise_name(column) not in trusted
    }
    return replace(
        spec, images=[*loader.images], masks=[*loader.masks], needs=needs, signatures=signatures
    )


def _store_pattern(pattern: str, cohort: Cohort) -> str:
    """Return a view's pattern as it applies to new samples."""
    folder = cohort.manifest.parent
    manifests = {path.resolve() for path in (cohort.manifest, cohort.test) if path}
    if pattern.lower().endswith(SUFFIXES) and (folder / pattern).resolve() in manifests:
        return THE_MANIFEST
    return _make_portable(pattern, folder)


def _make_portable(pattern: str, folder: Path) -> str:
    """Make a view's file pattern relative to the manifest's folder, or cut it down to its name.

    A path that leads out of that folder would give new samples the training features.
    """
    if not pattern.lower().endswith(SUFFIXES):
        return pattern
    file, start = Path(normpath(folder.absolute() / pattern)), normpath(folder.absolute())
    return file.relative_to(start).as_posix() if file.is_relative_to(start) else file.name
