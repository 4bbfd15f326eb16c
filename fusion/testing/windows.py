"""The claims by which an entry is given windows of a large image."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np
from xarray import DataArray

from fusion.interfaces import Modality, Sample, Step
from fusion.interfaces.optional import Rescales, halo_of
from fusion.testing.images import blob
from fusion.testing.rules import require, rule, same

LOCAL = "works pixel by pixel, as `local` claims"
HALO = "looks no further than its `halo`"
ONLY_PIXELS = "changes only pixel values, as its `halo` claims"
LAYS_OUT = "only lays out patches, from the masks alone, as `lays_out` claims"

Images = Mapping[str, DataArray]


def check_local(modality: Modality, bands: Images) -> None:
    with rule(LOCAL):
        channels = modality.channels(bands)
        require(same(modality.channels(_middle(bands)), _middle(channels)), LOCAL, "in channels")
        if not isinstance(modality, Rescales):
            return
        for name, channel in channels.items():
            mask = channel.copy(data=blob(channel.shape, 0.4))
            part = _middle({"channel": channel, "mask": mask})
            for inside, own in ((None, None), (mask.values, part["mask"].values)):
                expected = _middle({name: modality.rescale(channel, inside)})[name]
                require(same(modality.rescale(part["channel"], own), expected), LOCAL, "in rescale")


def checked_halo(step: Step) -> int | None:
    halo = halo_of(step)
    require(halo is None or (isinstance(halo, Integral) and halo >= 0), "has a whole `halo` >= 0")
    return halo


def check_halo(step: Step, halo: int, given: Sample, whole: Sample) -> None:
    """`whole` is what the step made of `given`."""
    require(whole.images.keys() == given.images.keys(), ONLY_PIXELS)
    require(same(replace(whole, images={}), replace(given, images={})), ONLY_PIXELS)
    with rule(HALO):
        images, masks = _middle(given.images, halo), _middle(given.masks, halo)
        part = step.apply(replace(given, images=images, masks=masks, patches={}))
        for name, expected in _middle(whole.images).items():
            y, x = (min(size // 3, halo) for size in given.images[name].shape[-2:])
            height, width = expected.shape[-2:]
            found = part.images[name].values[..., y : y + height, x : x + width]
            require(same(found, expected.values), HALO, f"a window of {name} came out otherwise")


def check_layout(step: Step, given: Sample, whole: Sample) -> None:
    require(same(replace(whole, patches={}), replace(given, patches={})), LAYS_OUT)
    blank = {name: a.copy(data=np.zeros(a.shape, bool)) for name, a in given.images.items()}
    with rule(LAYS_OUT):
        laid = step.apply(replace(given, images=blank))
        require(_boxes(laid) == _boxes(whole), LAYS_OUT, "blank channels got other patches")


def _boxes(sample: Sample) -> dict[str, list[tuple[slice, ...]]]:
    return {name: [patch.box for patch in each] for name, each in sample.patches.items()}


def _middle(images: Images, halo: int = 0) -> dict[str, DataArray]:
    """The middle third along y and x, and `halo` pixels around it."""

    def span(size: int) -> slice:
        return slice(max(size // 3 - halo, 0), size - size // 3 + halo)

    return {n: a.isel(y=span(a.sizes["y"]), x=span(a.sizes["x"])) for n, a in images.items()}
