"""Reads and measures new samples in the same way as a study's own."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xarray import DataArray

from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.manifest.file_columns import MASK, mask_columns
from fusion.cohort.manifest.further_tables import JoinedSheets
from fusion.cohort.tables.numbers import read_numbers
from fusion.cohort.tables.read import read_sheet
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError, listed, refuse
from fusion.features.cache.store import Cache
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.features.table.categories import read_levels
from fusion.features.table.from_study import Inputs, Known
from fusion.features.table.schema import FeatureInfo
from fusion.prediction.new_samples.extraction_spec import ROLES, THE_MANIFEST, ExtractionSpec
from fusion.prediction.new_samples.measure import measure_new
from fusion.spelling import normalise_name
from fusion.study import Cohort, Study
from fusion.tasks import Runner


class NewImages(ExitStack):
    """While it is entered, the images of new samples can be opened again after they are read."""

    source: ImageSource | None = None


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
    images: NewImages | None = None
    """Takes the samples' images, and keeps the files that their steps need."""


def read_new(reading: ExtractionSpec, features: Mapping[str, str], request: Request) -> DataArray:
    """Return the new samples' table of `features`, which maps each feature to its channel.

    Files that these features do not need are not opened. The table's attribute `empty` lists the
    channels that some sample has no image for. `measure_new` describes its other attributes.
    """
    trained = reading.study["cohort"]
    sheet = read_sheet(
        request.manifest, filter(None, map(trained.get, ROLES)), trained.get("conventions")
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
        name: [str(sheet.path.absolute()) if p == THE_MANIFEST else p for p in each]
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
    with NewImages() as own:
        kept = request.images or own
        folder = kept.enter_context(TemporaryDirectory())
        for name, content in reading.files.items():
            file = Path(folder, name).resolve()
            if not file.is_relative_to(Path(folder).resolve()):
                raise InputError(f"The predictor is damaged: it holds a file called {name}.")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        cohort["images"] = images
        study = Study.checked({**written, "cohort": cohort, "views": views}).within(Path(folder))
        inputs = Inputs(study, known=known)
        kept.source, table = measure_new(
            inputs, reading.patches, request.cache, request.runner, request.all_or_nothing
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
    for role in ROLES:
        names = filter(None, (trained.get(role), role))
        cohort[role] = next((name for name in names if sheet.find(name) is not None), None)
    # A table that lacks some of the new subjects must not hold up the others for want of a site.
    site = sheet.find(cohort["site"]) if cohort["site"] else None
    if site is not None and site in sheet.origins:
        is_complete = all(sheet.source(row, site) for row in range(len(sheet.lines)))
        cohort["site"] = cohort["site"] if is_complete else None
    cohort["covariates"] = [n for n in trained.get("covariates", ()) if sheet.find(n) is not None]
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
