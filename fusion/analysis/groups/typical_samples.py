"""Finds a typical sample of each class, and what its images show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.analysis.groups.subject_means import SubjectMeans, z_scores
from fusion.cohort.images.grids import same_grid
from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.extraction.apply_steps import PreparedSample
from fusion.features.extraction.open_sample import excerpt, shrunken
from fusion.features.extraction.recipe import ExtractorSpec, Recipe
from fusion.features.extraction.regions import regions_of
from fusion.features.table.schema import coordinate
from fusion.interfaces import Floats, Mask, Region, spacing_of

MOST_EXAMPLES = 6
_FARTHEST = 5.0
"""In standard deviations. A missing feature counts as this far, which favours whole samples."""


@dataclass(frozen=True)
class Typical:
    group: str
    patch: str
    prepared: PreparedSample
    originals: Mapping[str, tuple[DataArray, Region]]
    """Each channel before the steps, unless a step made it."""
    made: frozenset[str]
    """The channels that a step made."""


def typical_rows(rows: SubjectMeans) -> dict[str, int]:
    """By group, the table's row nearest the median, from the sample that is nearest it."""
    groups: dict[str, Mask] = {name: rows.label == n for n, name in enumerate(rows.classes)}
    if not groups:
        low, high = np.quantile(rows.mean_by(rows.sample).label, (1 / 3, 2 / 3))
        groups = {"lowest third": rows.label <= low, "highest third": rows.label >= high}
    scores = z_scores(rows.values)
    found = {}
    for name, inside in [each for each in groups.items() if each[1].any()][:MOST_EXAMPLES]:
        samples = pd.DataFrame(scores[inside]).groupby(rows.sample[inside]).mean()
        median = samples.median().to_numpy()
        own = rows.sample == samples.index[_nearest(samples.to_numpy(), median)]
        found[name] = int(rows.source[own][_nearest(scores[own], median)])
    return found


def load_typical(
    table: DataArray, rows: SubjectMeans, recipe: Recipe, records: Sequence[ManifestRow]
) -> list[Typical]:
    found = []
    for group, row in typical_rows(rows).items():
        subject, sample, label, patch = (
            str(coordinate(table, name)[row]) for name in ("subject", "sample", "label", "patch")
        )
        own = [r for r in records if (r.subject, r.sample, r.label) == (subject, sample, label)]
        own = [r for r in own if patch.startswith(r.patch) and not r.augmented]
        record = max(own, key=lambda each: len(each.patch))
        prepared = excerpt(recipe, record, patch.removeprefix(record.patch))
        originals, made = _originals(recipe, record, prepared)
        found.append(Typical(group, patch.removeprefix(record.patch), prepared, originals, made))
    return found


def telling_extractors(
    table: DataArray, p: Mapping[str, float], recipe: Recipe
) -> list[ExtractorSpec]:
    """Each extractor of `table` once, with the settings of the feature set with its smallest p."""
    about = pd.DataFrame({name: coordinate(table, name) for name in ("extractor", "feature_set")})
    about["p"] = [p[name] for name in coordinate(table, "name")]
    least = about.fillna(1.0).groupby(["extractor", "feature_set"])["p"].min().to_dict()
    chosen: dict[str, ExtractorSpec] = {}
    used = [w for w in recipe.wanted if all((w.name, name) in least for name in w.sets)]
    for each in sorted(used, key=lambda w: min(least[w.name, name] for name in w.sets)):
        chosen.setdefault(each.name, each)
    return list(chosen.values())


def examples(
    typical: Sequence[Typical], wanted: ExtractorSpec, views: Sequence[str]
) -> dict[str, Region]:
    """Each group's region, for as many of the first `views` as fit."""
    found: dict[str, dict[str, Region]] = {view: {} for view in views}
    for each in typical:
        for view, _, patches, regions, _ in regions_of(each.prepared, wanted):
            named = {p.name: r for p, r in zip(patches, regions, strict=False) if not p.augmented}
            usable = [r for r in (named.values() if patches else regions) if r.mask.any()]
            if usable:
                # Where patches were averaged before they reached the table, none is known typical.
                region = named.get(each.patch)
                if region is None or not region.mask.any():
                    region = max(usable, key=lambda r: np.count_nonzero(r.mask))
                found.setdefault(view, {})[f"{view}: {each.group}"] = region
    shown = [regions for regions in found.values() if regions][: MOST_EXAMPLES // len(typical)]
    return {caption: region for regions in shown for caption, region in regions.items()}


def _nearest(scores: Floats, median: Floats) -> int:
    return int(np.fmin(abs(scores - median), _FARTHEST).sum(axis=1).argmin())


def _originals(
    recipe: Recipe, record: ManifestRow, prepared: PreparedSample
) -> tuple[dict[str, tuple[DataArray, Region]], frozenset[str]]:
    if small := shrunken(recipe, record):
        images = small.sample.images
        return {name: (image, small.regions[name]) for name, image in images.items()}, frozenset()
    found = {
        name: (image, prepared.regions[name]) for name, image in prepared.sample.images.items()
    }
    made = frozenset(found)
    for part in recipe.loader.load(record).parts.values():
        made = made.difference(part.images)
        for name in found.keys() & part.images.keys():
            image, (after, region) = part.images[name], found[name]
            mask = region.mask if same_grid(image, after) else part.masks.get(name)
            found[name] = image, Region.of(image.values, mask, spacing_of(image))
    return found, made
