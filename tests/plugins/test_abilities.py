"""The abilities that an entry opts in to, and the ways in which release 0.2.0 stated them."""

import cloudpickle
import numpy as np
import pytest

import fusion
from fusion.interfaces.imaging import steps_proposed_by
from fusion.interfaces.optional import Rescales

FLAGS = [
    (fusion.Model, fusion.NeedsOrder, "needs_order"),
    (fusion.Model, fusion.NeedsSubjects, "needs_subjects"),
    (fusion.Strategy, fusion.ChoosesViews, "chooses_views"),
    (fusion.Step, fusion.LaysOutPatches, "lays_out"),
]


@pytest.mark.parametrize(("interface", "ability", "flag"), FLAGS, ids=[f[2] for f in FLAGS])
def test_an_ability_is_inherited_in_either_order_or_assigned(interface, ability, flag):
    class After(interface, ability):
        pass

    class Before(ability, interface):
        pass

    assigned = type(interface)("Assigned", (interface,), {flag: True, "__module__": __name__})
    assert getattr(interface, flag) is False
    for entry in (After, Before, assigned):
        assert getattr(entry, flag) is True
        assert not entry.model_fields


class Plain(fusion.Modality):
    steps = ("gaussian",)

    def channels(self, bands):
        return bands


def test_a_method_of_0_2_0_still_reaches_its_default_through_super():
    class Extended(Plain):
        def proposed_steps(self):
            return [*super().proposed_steps(), "threshold"]

        def rescale(self, channel, inside):
            return super().rescale(channel, inside) * 2

    class Further(Extended):
        def proposed_steps(self):
            return [*super().proposed_steps(), "tiles"]

    sent = cloudpickle.loads(cloudpickle.dumps(Further()))
    assert steps_proposed_by(Plain()) == ("gaussian",)
    assert steps_proposed_by(sent) == ["gaussian", "threshold", "tiles"]
    assert sent.rescale(3, None) == 6
    assert not hasattr(sent, "baseline_of")
    assert not isinstance(Plain(), Rescales)


class Bright(fusion.Segmenter):
    learns = False

    def predict(self, image, folder):
        return (image > 5).astype(np.float32)


class BrightAnywhere(Bright):
    def predict_stack(self, stack, folder):
        scores = super().predict_stack(stack, folder)
        return np.broadcast_to(scores.max(axis=1, keepdims=True), scores.shape)


@pytest.mark.parametrize(
    ("segmenter", "first_slice"), [(Bright, [[False, False]]), (BrightAnywhere, [[False, True]])]
)
def test_a_stack_is_segmented_by_slice_unless_the_segmenter_takes_stacks(segmenter, first_slice):
    sample = fusion.Sample("a", {"ct": fusion.as_image([[[0, 0]], [[0, 9]]], "zyx")})
    mask = fusion.SegmentationModel.untrained(segmenter()).segment(sample)["ct_mask"]
    assert mask.values.tolist() == [first_slice, [[False, True]]]


class ByBrightness(Bright):
    separate: bool = True

    def find_objects(self, image, spacing, folder):
        assert spacing == (3, 1, 0.5)
        return [np.where(each > 5, each, 0) for each in image] if self.separate else None


@pytest.mark.parametrize("separate", [True, False])
def test_a_segmenter_that_separates_objects_numbers_its_mask(separate):
    image = fusion.as_image([[[7, 1]], [[8, 9]]], "zyx", spacing={"z": 3, "x": 0.5})
    model = fusion.SegmentationModel.untrained(ByBrightness(separate=separate))
    mask = model.segment(fusion.Sample("a", {"dna": image}))["dna_mask"]
    assert mask.values.tolist() == [[[True, False]], [[True, True]]]
    numbers = mask.coords["object"].values.tolist() if "object" in mask.coords else None
    assert numbers == ([[[7, 0]], [[8, 9]]] if separate else None)


class BrightInAnyColour(Bright):
    def pick_channels(self, channels):
        return ["he_blue"]

    def from_colours(self, picture):
        return picture.max(axis=0)


def test_a_segmenter_sees_the_whole_picture_unless_the_user_names_a_colour():
    colours = zip(("he_red", "he_green", "he_blue"), 9 * np.eye(3)[:, None], strict=True)
    sample = fusion.Sample("a", {name: fusion.as_image(row, "yx") for name, row in colours})
    model = fusion.SegmentationModel.untrained(BrightInAnyColour())
    for channels, expected in (([], 3), (["he_blue"], 1)):
        masks = model.segment(sample, channels)
        assert {name: mask.sum() for name, mask in masks.items()} == {"he_blue_mask": expected}
