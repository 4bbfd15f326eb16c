"""Finds a typical sample of each class, and what its images show."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion import Exhibit, ExtractorSpec, Floats, LabelledRows, Mask, Region, RowImages
from fusion_plugins.analyses.groups.arrays import z_scores
from fusion_plugins.analyses.groups.means import average_by

MOST_EXAMPLES = 6
_FARTHEST = 5.0
"""In standard deviations. A missing feature counts as this far, which favours whole samples."""


def typical_rows(rows: LabelledRows) -> dict[str, int]:
    """Find each group's sample nearest the median features, and return its nearest row."""
    groups: dict[str, Mask] = {name: rows.label == n for n, name in enumerate(rows.classes)}
    if not groups:
        low, high = np.quantile(average_by(rows, rows.sample).label, (1 / 3, 2 / 3))
        names = ("lowest third", "highest third")
        if rows.times is not None:
            names = ("late or no event", "early event")
        groups = dict(zip(names, (rows.label <= low, rows.label >= high), strict=True))
    scores = z_scores(rows.values)
    found = {}
    for name, inside in [each for each in groups.items() if each[1].any()][:MOST_EXAMPLES]:
        samples = pd.DataFrame(scores[inside]).groupby(rows.sample[inside]).mean()
        median = samples.median().to_numpy()
        own = rows.sample == samples.index[_nearest(samples.to_numpy(), median)]
        found[name] = int(rows.source[own][_nearest(scores[own], median)])
    return found


def leading_extractors(
    table: DataArray, p: Mapping[str, float], extractors: Sequence[ExtractorSpec]
) -> list[ExtractorSpec]:
    """Return each extractor once, with the settings of the feature set that has its smallest p."""
    about = pd.DataFrame({name: table[name].values for name in ("extractor", "feature_set")})
    about["p"] = [p.get(name, 1.0) for name in table["name"].values]
    least = about.fillna(1.0).groupby(["extractor", "feature_set"])["p"].min().to_dict()
    chosen: dict[str, ExtractorSpec] = {}
    used = [w for w in extractors if all((w.name, name) in least for name in w.sets)]
    for each in sorted(used, key=lambda w: min(least[w.name, name] for name in w.sets)):
        chosen.setdefault(each.name, each)
    return list(chosen.values())


def extractor_exhibits(
    spec: ExtractorSpec, typical: Mapping[str, RowImages], views: Sequence[str]
) -> list[Exhibit]:
    """Have the extractor explain each group's typical region, in the first `views` that fit."""
    found: dict[str, dict[str, Region]] = {view: {} for view in views}
    for group, images in typical.items():
        for view, region in images.regions(spec).items():
            found.setdefault(view, {})[f"{view}: {group}"] = region
    shown = [regions for regions in found.values() if regions][: MOST_EXAMPLES // len(typical)]
    examples = {caption: region for regions in shown for caption, region in regions.items()}
    return [
        replace(each, title=f"{each.title} ({spec.name})")
        for each in (spec.extractor.explain(examples) if examples else ())
    ]


def _nearest(scores: Floats, median: Floats) -> int:
    return int(np.fmin(abs(scores - median), _FARTHEST).sum(axis=1).argmin())
