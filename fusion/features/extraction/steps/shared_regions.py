"""Carries a region that a step drew on some channels of a modality over to its other channels."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fusion.cohort.images.grids import same_grid
from fusion.interfaces import Sample


def share_regions(before: Sample, after: Sample, origins: Mapping[str, str]) -> Sample:
    """Narrow the channels that a step passed over to the regions that it drew on their modality.

    Where it drew on several channels, the others are measured inside any of those regions. A ratio
    follows its bands even if it was drawn on too, since a ratio cannot tell signal from background.
    """
    unchanged = [name for name in origins if name in after.images and name in before.images]
    unchanged = [name for name in unchanged if after.images[name] is before.images[name]]
    drawn = [name for name in unchanged if after.masks.get(name) is not before.masks.get(name)]
    ratios = {name for name in unchanged if after.images[name].attrs.get("is_ratio")}
    masks, emptied = dict(after.masks), dict(after.emptied)
    for name in (name for name in unchanged if name not in drawn or name in ratios):
        image = after.images[name]
        leaders = [
            other
            for other in drawn
            if origins[other] == origins[name] and same_grid(after.images[other], image)
        ]
        bands = [other for other in leaders if other not in ratios]
        if not (leaders := bands or ([] if name in drawn else leaders)):
            continue
        inside = np.logical_or.reduce([after.masks[other].values for other in leaders])
        if (earlier := before.masks.get(name)) is not None:
            inside &= earlier.values
        masks[name] = (image if earlier is None else earlier).copy(deep=False, data=inside)
        leader = after.masks[leaders[0]]
        if len(leaders) == 1 and "object" in leader.coords and "object" not in masks[name].coords:
            masks[name] = leader.copy(deep=False, data=inside)
        if all(other in emptied for other in leaders):
            emptied[name] = emptied[leaders[0]]
    return replace(after, masks=masks, emptied=emptied)
