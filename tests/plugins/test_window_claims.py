"""A false claim to work by windows would give wrong features, so the check refuses it."""

from dataclasses import replace

import pytest
from scipy.ndimage import uniform_filter

import fusion
from fusion.testing import check


class Scaled(fusion.Modality):
    local = True
    whole: str = ""

    def channels(self, bands):
        band = bands["image"]
        return {"one": band / (float(band.mean()) if self.whole == "channels" else 2)}

    def rescale(self, channel, inside):
        return channel - (float(channel.mean()) if self.whole == "rescale" else 1)


class Box(fusion.Step):
    reach: int
    claim: int
    finds: bool = False

    def halo(self):
        return self.claim

    def apply(self, sample):
        images = {
            name: each.copy(data=uniform_filter(each.values * 1.0, 2 * self.reach + 1))
            for name, each in sample.images.items()
        }
        found = {"count": 1.0} if self.finds else {}
        return replace(sample, images=images, findings={**sample.findings, **found})


class Brightest(fusion.Step):
    lays_out = True

    def apply(self, sample):
        patches = {}
        for name, image in sample.images.items():
            x = int(image.values.argmax()) % image.shape[-1]
            box = (*(slice(0, size) for size in image.shape[:-1]), slice(x, x + 1))
            patches[name] = (fusion.Patch("brightest", box),)
        return replace(sample, patches=patches)


@pytest.mark.parametrize("entry", [Scaled(), Box(reach=2, claim=2), Box(reach=20, claim=25)])
def test_true_claims_pass(entry):
    check(entry)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (Scaled(whole="channels"), "pixel by pixel.*in channels"),
        (Scaled(whole="rescale"), "pixel by pixel.*in rescale"),
        (Box(reach=1, claim=0), "no further than"),
        (Box(reach=20, claim=19), "no further than"),
        (Box(reach=1, claim=-1), "whole `halo`"),
        (Box(reach=1, claim=1, finds=True), "only pixel values"),
        (Brightest(), "from the masks alone"),
    ],
)
def test_false_claims_are_named(entry, words):
    with pytest.raises(AssertionError, match=words):
        check(entry)
