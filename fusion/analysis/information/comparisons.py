"""Lists the comparisons of views that the settings ask for, one for each extractor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import combinations, compress

import numpy as np
from xarray import DataArray

from fusion.errors import InputError, listed, nearest
from fusion.features.extraction.outlines import views_of_masks
from fusion.features.table.schema import (
    EVERY_SET,
    coordinate,
    is_category,
    view_of_features,
)
from fusion.interfaces import Integers, Mask, Metric, SpectrumMetric, Subset
from fusion.registry import defaults
from fusion.spelling import normalise_name
from fusion.study import EntrySpec, Information
from fusion.study.entry_spec import labels_of

ALL_VIEWS = "All views"
MOST_SIDES = 10
MOST_COMPONENTS = 6000
MOST_SECONDS = 2 * 3600
FEWEST_ROWS = 4


@dataclass(frozen=True)
class Comparison:
    name: str
    extractor: str
    sides: Mapping[str, Integers]
    """The table's columns for each side of the comparison."""
    rows: Integers
    """The rows that have every side, without augmented copies."""
    unmeasured: Sequence[str]
    """The sides of which the extractor has no features."""


def subsets_of(count: int) -> list[Subset]:
    return [each for size in range(count) for each in combinations(range(count), size + 1)]


def named_metrics(settings: Information) -> list[EntrySpec]:
    """Return the measures as a study file names them, with every setting."""
    given = settings.metrics or [EntrySpec(use=name) for name in defaults("information")]
    return [use.with_defaults(Metric) for use in given]


def metrics_of(settings: Information) -> dict[str, SpectrumMetric]:
    metrics, uses = {}, named_metrics(settings)
    for label, use in zip(labels_of(uses), uses, strict=True):
        metric = use.create(Metric)  # type: ignore[type-abstract, unused-ignore]
        if not isinstance(metric, SpectrumMetric):
            raise InputError(
                f"The metric '{use.label}' does not measure a spectrum. "
                f"Choose one that does, such as: {listed(defaults('information'))}."
            )
        metrics[label] = metric
    return metrics


def comparisons_of(table: DataArray, settings: Information) -> list[Comparison]:
    """Return the comparisons to make, and refuse any that are misnamed or too large.

    Only the outline of the table is needed, so this can run before any feature is measured.
    """
    known, real = np.isfinite(table.values), ~coordinate(table, "augmented")
    asked = {name: _match_sides(table, name, sides) for name, sides in settings.comparisons.items()}
    found, is_quantity = [], ~is_category(table)
    for name, sides in (asked or {ALL_VIEWS: _views(table, settings.by)}).items():
        if coded := [side for side, of in sides.items() if of.any() and not is_quantity[of].any()]:
            raise InputError(
                f"Every feature of {listed(coded)} is categorical, and a spectrum needs "
                "quantities. Leave that view out."
            )
        sides = {side: of & is_quantity for side, of in sides.items()}
        if joined := [side for side in sides if "+" in side]:
            raise InputError(f"'{joined[0]}' has a '+', which joins views in tables. Rename it.")
        if len(sides) > MOST_SIDES:
            raise InputError(
                f"{name}: {len(sides)} views have {2 ** len(sides) - 1:,} combinations, and the "
                f"limit is {MOST_SIDES} views. Group them with --by or [information.comparisons]."
            )
        for extractor, its in _extractors(table).items():
            columns = {s: np.flatnonzero(its & of) for s, of in sides.items() if (its & of).any()}
            if not columns:
                continue
            present = [known[:, each].any(axis=1) for each in columns.values()]
            rows = np.flatnonzero(real & np.all(present, axis=0))
            if len(rows) < FEWEST_ROWS:
                reasons = dict.fromkeys(each["reason"] for each in table.attrs.get("excluded", ()))
                why = f" Views are missing where {listed(reasons, 3)}." if reasons else ""
                raise InputError(
                    f"Only {len(rows)} rows have all of {listed(columns)}, and a spectrum needs "
                    f"{FEWEST_ROWS}. Cut the images into patches, or leave out a missing view.{why}"
                )
            unmeasured = [side for side in sides if side not in columns]
            found.append(Comparison(name, extractor, columns, rows, unmeasured))
    _check_size(found, settings)
    return found


def _views(table: DataArray, by: str | None) -> dict[str, Mask]:
    """Return each view's columns. The default views are the modalities, or the only one's
    channels. A view of masks is left out unless it is the only one, since it holds no image.
    """
    views, origins = view_of_features(table, by or "channel"), _origins(table)
    of_images = ~np.isin(origins, list(views_of_masks(table)))
    kept = of_images if of_images.any() else ~of_images
    if by in (None, "modality") and (len(set(compress(origins, kept))) > 1 or by):
        views = origins
    return {name: kept & (np.array(views) == name) for name in dict.fromkeys(compress(views, kept))}


def _origins(table: DataArray) -> list[str]:
    """Return each feature's modality. An image column that was given none counts as its own."""
    columns, unstated = table.attrs.get("image_columns", ()), defaults("modality")[0]
    channels = view_of_features(table, "channel")
    column_of = {
        name: max((c for c in columns if f"{name}_".startswith(f"{c}_")), key=len, default=name)
        for name in set(channels)
    }
    pairs = zip(view_of_features(table, "modality"), channels, strict=True)
    return [column_of[channel] if modality == unstated else modality for modality, channel in pairs]


def _match_sides(
    table: DataArray, name: str, sides: Mapping[str, Sequence[str]]
) -> dict[str, Mask]:
    if not sides or not all(sides.values()):
        raise InputError(f"The comparison '{name}' needs sides that list views, as in a = ['shg'].")
    tags = coordinate(table, "channel"), np.array(_origins(table))
    known = list(dict.fromkeys(np.concatenate(tags).tolist()))
    found = {side: np.zeros(table.shape[1], bool) for side in sides}
    for side, patterns in sides.items():
        for pattern in patterns:
            names = [
                n
                for n in known
                if n == pattern or fnmatchcase(normalise_name(n), normalise_name(pattern))
            ]
            if not names:
                raise InputError(
                    f"The comparison '{name}' lists '{pattern}', which is no modality or channel. "
                    + nearest(pattern, known)
                )
            found[side] |= np.isin(tags, names).any(axis=0)
    return found


def _extractors(table: DataArray) -> dict[str, Mask]:
    """Return each extractor's columns. Features that were given in tables join every
    extractor's.
    """
    extractor, member = coordinate(table, "extractor"), coordinate(table, "feature_set")
    given = member == EVERY_SET
    pairs = list(
        dict.fromkeys(zip(extractor[~given].tolist(), member[~given].tolist(), strict=True))
    )
    names = [name for name, _ in pairs]
    return {
        name if names.count(name) == 1 else f"{name} ({within})": given
        | ((extractor == name) & (member == within))
        for name, within in pairs
    } or {"table": given}


def seconds_of(comparisons: Sequence[Comparison], settings: Information) -> float:
    """Estimate roughly how many seconds the comparisons take on one core."""
    seconds = 0.0
    for each in comparisons:
        rows, widths = len(each.rows), np.array([len(side) for side in each.sides.values()])
        for subset in subsets_of(len(widths)):
            width = float(widths[list(subset)].sum())
            cubes = 3 * min(rows, width) ** 3 + 2 * settings.resamples * min(rows / 2, width) ** 3
            seconds += 8e-11 * cubes + 2e-3 * settings.resamples
    return seconds


def _check_size(comparisons: Sequence[Comparison], settings: Information) -> None:
    for each in comparisons:
        rows, width = len(each.rows), sum(map(len, each.sides.values()))
        if min(rows, width) > MOST_COMPONENTS:
            raise InputError(
                f"{each.name} by {each.extractor} has {rows:,} rows and {width:,} features, "
                f"and one of them must be at most {MOST_COMPONENTS:,}. Use fewer patches or views."
            )
    if (seconds := seconds_of(comparisons, settings)) > MOST_SECONDS:
        raise InputError(
            f"Measuring every combination would take about {seconds / 3600:.0f} hours. "
            "Use fewer views, patches, extractors or resamples."
        )
