"""Reads and measures new samples in the same way as a study's own."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os.path import normpath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xarray import DataArray

from fusion.cohort.images.read import Readers
from fusion.cohort.manifest.file_columns import MASK, mask_columns
from fusion.cohort.manifest.further_tables import JoinedSheets
from fusion.cohort.tables.numbers import read_numbers
from fusion.cohort.tables.sheets import SUFFIXES, Sheet, read_sheet
from fusion.errors import InputError, listed, refuse
from fusion.features.cache.store import Cache
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.features.inspection.channel_signatures import Signature
from fusion.features.table.categories import read_levels
from fusion.features.table.from_study import Inputs, Known
from fusion.features.table.schema import CHANGES, FeatureInfo, coordinate, levels_of
from fusion.prediction.channel_sources import columns_of_channels
from fusion.prediction.measure_new_samples import measure_new
from fusion.prediction.unlike_acquisition import summarise_acquisition
from fusion.spelling import normalise_name
from fusion.study import Cohort, Study
from fusion.tasks import Runner

_THE_MANIFEST = "<manifest>"
"""Stands for a view's file that was the manifest itself. For new samples it is theirs."""
_ROLES = ("subject", "label", "sample", "site")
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


def reading_of(study: Study | None, table: DataArray, images: ImageSource | None) -> ExtractionSpec:
    files: dict[str, bytes] = {}

    used = [file for entry in images.recipe.entries for file in entry.files()] if images else []

    def keep(path: Path) -> Path:
        name = Path(str(len(files)), path.name)  # The names of features may include the file's.
        inside = [file for file in used if path.is_absolute() and file.is_relative_to(path)]
        files.update({(name / f.relative_to(path)).as_posix(): f.read_bytes() for f in inside})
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
                    "cohort": {*_ROLES, *READING_OPTIONS, "covariates"},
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
    if not images:
        return ExtractionSpec(
            written, [], [], {}, widths, patches, files, seen, {}, categories, changes
        )
    loader, found = images.recipe.loader, columns_of_channels(images.recipe, images.records)
    measured = dict.fromkeys(channels[coordinate(table, "feature_set") != ""].tolist())
    for name, between in changes.items():
        found[name] = list(dict.fromkeys(c for n in between for c in found.get(n) or loader.images))
    needs = {name: found.get(name) or list(loader.images) for name in measured}
    trusted = set(map(normalise_name, study.cohort.channels_in_order or ())) if study else ()
    signatures = {
        column: sorted(each for each in kept if len(each) > 1)  # The manifest's order is dropped.
        for column, kept in table.attrs.get("signatures", {}).items()
        if normalise_name(column) not in trusted
    }
    columns = [*loader.images], [*loader.masks]
    return ExtractionSpec(
        written, *columns, needs, widths, patches, files, seen, signatures, categories, changes
    )


def _store_pattern(pattern: str, cohort: Cohort) -> str:
    """Return a view's pattern as it applies to new samples."""
    folder = cohort.manifest.parent
    manifests = {path.resolve() for path in (cohort.manifest, cohort.test) if path}
    if pattern.lower().endswith(SUFFIXES) and (folder / pattern).resolve() in manifests:
        return _THE_MANIFEST
    return _make_portable(pattern, folder)


def _make_portable(pattern: str, folder: Path) -> str:
    """Make a view's file pattern relative to the manifest's folder, or cut it down to its name.

    A path that leads out of that folder would give new samples the training features.
    """
    if not pattern.lower().endswith(SUFFIXES):
        return pattern
    file, start = Path(normpath(folder.absolute() / pattern)), normpath(folder.absolute())
    return file.relative_to(start).as_posix() if file.is_relative_to(start) else file.name


@dataclass(frozen=True)
class Request:
    """A new manifest to predict, and the ways in which it differs from the study's."""

    manifest: Path
    subject: str | None
    views: Mapping[str, Sequence[str]]
    cache: Cache | None
    runner: Runner
    all_or_nothing: bool = False
    """Whether one unusable sample is refused with all the others, as in release 0.2.0."""
    tables: Sequence[Path] = ()
    """Further sheets. Without any, the study's own are looked for beside the new manifest."""


def read_new(reading: ExtractionSpec, features: Mapping[str, str], request: Request) -> DataArray:
    """Return the new samples' table of `features`, which maps each feature to its channel.

    Files that these features do not need are not opened. The table's attribute `empty` lists the
    channels that some sample has no image for. `measure_new` describes its other attributes.
    """
    trained = reading.study["cohort"]
    sheet = read_sheet(
        request.manifest, filter(None, map(trained.get, _ROLES)), trained.get("conventions")
    )
    sheet, notes = _with_tables(sheet, reading, request)
    cohort = _cohort(trained, sheet, request.subject) | {"categories": reading.categories}
    try:
        table = _read_table(reading, features, request, sheet, cohort)
    except InputError as error:
        if notes or not (tables := trained.get("tables")):
            raise
        raise InputError(
            f"{error}\nThe study took columns from {listed(tables)}. If those of the new samples "
            "are in a further sheet too, name it with --table."
        ) from None
    table.attrs["notes"] += notes
    if "subject" in trained and not cohort["subject"]:
        table.attrs["notes"].append(
            f"There is no column '{trained['subject']}', so each sample is its own subject. "
            "Name another with --subject."
        )
    return table


def _with_tables(
    sheet: Sheet, reading: ExtractionSpec, request: Request
) -> tuple[Sheet, list[str]]:
    """Return the new manifest with the columns of its further tables, and notes on the joins."""
    trained = reading.study["cohort"]
    if not (request.tables or trained.get("tables")):
        return sheet, []
    own = _cohort(trained, sheet, request.subject)
    own |= {role: own[role] or trained.get(role) for role in ("subject", "sample", "site")}
    cohort = Cohort.checked({**own, "subject_per_row": not own["subject"]})
    joined = JoinedSheets(
        [sheet], cohort, Readers.installed(), {**reading.study.get("views", {}), **request.views}
    )
    for path in request.tables:
        joined.add(path)
    for name in () if request.tables else trained["tables"]:
        with suppress(InputError):  # The predictor may not need it, and says so if it does.
            joined.add(sheet.path.parent / name, merges=False)
    for each in joined.tables:  # A sheet of new subjects often has the training ones too.
        each["not_in_manifest"].clear()
    return joined.sheets[0], joined.notes()


def _read_table(
    reading: ExtractionSpec,
    features: Mapping[str, str],
    request: Request,
    sheet: Sheet,
    cohort: dict[str, Any],
) -> DataArray:
    written, channels = reading.study, dict.fromkeys(features.values())
    place = {header: at for at, header in enumerate(sheet.headers)}
    has_features = features.keys() <= place.keys() and not request.views
    needs_no_visits = has_features or reading.changes.keys().isdisjoint(channels)
    if needs_no_visits and "visit" in cohort and sheet.find(cohort["visit"]) is None:
        cohort |= dict.fromkeys(("visit", "visits", "change"))
    changing = {each for between in reading.changes.values() for each in between}
    if has_features:
        known = Known([], [], sheet, (), changing)
        inputs = Inputs(Study.checked({"cohort": cohort}), known=known)
        refuse(inputs.problems)
        numbers = {n: channel for n, channel in features.items() if n not in reading.categories}
        values = read_numbers(sheet, [place[name] for name in numbers], cohort.get("decimal"))
        inputs.given = [(values, [FeatureInfo(*pair) for pair in numbers.items()])]
        for name in (name for name in features if name not in numbers):
            refuse(sheet.cell_problems(place[name]))
            codes, levels = read_levels(sheet.texts(place[name]))
            column = FeatureInfo(name, features[name], levels=levels)
            inputs.given.append((codes[:, None], [column]))
        return inputs.table([])

    patterns = {
        name: [str(sheet.path.absolute()) if p == _THE_MANIFEST else p for p in each]
        for name, each in {**written.get("views", {}), **request.views}.items()
    }
    given = {each for name in channels for each in reading.changes.get(name, [name])}
    made = (*patterns, *reading.needs, *reading.changes)
    if unknown := [name for name in channels if name not in made]:
        absent = [name for name in features if name not in place and features[name] in unknown]
        raise InputError(
            f"The predictor needs {listed(unknown)}, and {sheet.path} lacks the columns "
            f"{listed(absent, 5)}. Add them, as `fusion extract` writes them."
        )
    views = {name: each for name, each in patterns.items() if name in given}
    images = [c for c in reading.images if any(c in reading.needs.get(n, ()) for n in channels)]
    if not images:
        known = Known([], [], sheet, features, changing)
        inputs = Inputs(Study.checked({"cohort": cohort, "views": views}), known=known)
        refuse(inputs.problems)
        return inputs.table([])

    known = _match_columns(reading, images, sheet, channels)
    known = known._replace(features=features, changing=changing)
    with TemporaryDirectory() as folder:
        for name, content in reading.files.items():
            file = Path(folder, name).resolve()
            if not file.is_relative_to(Path(folder).resolve()):
                raise InputError(f"The predictor is damaged: it holds a file called {name}.")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        cohort["images"] = images
        study = Study.checked({**written, "cohort": cohort, "views": views}).within(Path(folder))
        table = measure_new(
            Inputs(study, known=known),
            reading.patches,
            request.cache,
            request.runner,
            request.all_or_nothing,
        )
    unread = set(reading.images) - set(images)
    gaps = [each for each in table.attrs["excluded"] if each["view"] not in unread]
    empty = {each["view"] for each in gaps}
    lacking = [name for name, own in reading.needs.items() if empty & {name, *own}]
    return table.assign_attrs(excluded=gaps, empty=lacking)


def _cohort(trained: Mapping[str, Any], sheet: Sheet, subject: str | None) -> dict[str, Any]:
    """Return the cohort's settings, with those of the study's columns that the new manifest has."""
    cohort = dict(trained)
    cohort.update(manifest=sheet.path.absolute(), images=[], tables=None)
    for role in _ROLES:
        names = filter(None, (trained.get(role), role))
        cohort[role] = next((name for name in names if sheet.find(name) is not None), None)
    # A table that lacks some of the new subjects must not hold up the others for want of a site.
    site = sheet.find(cohort["site"]) if cohort["site"] else None
    if site is not None and site in sheet.origins:
        is_complete = all(sheet.source(row, site) for row in range(len(sheet.lines)))
        cohort["site"] = cohort["site"] if is_complete else None
    cohort["covariates"] = [n for n in trained.get("covariates", ()) if sheet.find(n) is not None]
    if sheet.find(trained.get("lesion_size", "")) is None:
        cohort["lesion_size"] = None
    cohort["subject"] = subject or cohort["subject"]
    return {**cohort, "subject_per_row": not cohort["subject"]}


def _match_columns(
    reading: ExtractionSpec, images: list[str], sheet: Sheet, channels: Collection[str]
) -> Known:
    def masks_of(columns: list[str]) -> set[str]:
        return {mask for column in columns for mask in mask_columns(column, reading.masks)}

    others = masks_of(reading.images) - masks_of(images)
    needed = [*images, *(mask for mask in reading.masks if mask not in others)]
    spelt = {sheet.headers[at]: name for name in needed if (at := sheet.find(name)) is not None}
    if absent := [name for name in needed if name not in spelt.values()]:
        raise InputError(
            f"The predictor uses {listed(channels)}, so {sheet.path} needs the column "
            f"{listed(absent)}. Add it; a cell may be empty where a sample has no such file."
        )
    unread = set(map(normalise_name, reading.images))
    headers = [
        spelt.get(
            header, "" if normalise_name(header) in unread or MASK.fullmatch(header) else header
        )
        for header in sheet.headers
    ]
    return Known(reading.images, reading.masks, replace(sheet, headers=headers))
