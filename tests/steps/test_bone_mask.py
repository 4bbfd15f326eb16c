"""The bone mask without SHG, against the bone that was simulated."""

import numpy as np
import pytest

import fusion
from benchmarks.bone_mask import (
    TISSUES,
    demo_tissue,
    dice,
    found_bone,
    random_bone,
    scanned_bone,
    stained,
)
from fusion_plugins import release_0_2_0


@pytest.mark.parametrize("seed", [10, 11, 12])
def test_the_demos_bone(seed):
    channels, bone, _, pixel = demo_tissue(np.random.default_rng(seed))
    assert dice(found_bone(channels, pixel), bone) > 0.92
    unnamed = {f"ch{number}": each for number, each in enumerate(channels.values())}
    assert dice(found_bone(unnamed, pixel), bone) > 0.92


@pytest.mark.parametrize("tissue", ["usual marrow", "packed marrow", "uneven staining"])
def test_the_shapes_of_real_trabeculae(data, tissue):
    channels, bone, _, pixel = stained(np.random.default_rng(10), scanned_bone, **TISSUES[tissue])
    assert dice(found_bone(channels, pixel), bone) > 0.85


@pytest.mark.parametrize("glow", [0.2, 0.5])
def test_bone_that_glows_is_found(glow):
    channels, bone, _, pixel = stained(np.random.default_rng(10), random_bone, glow=glow)
    assert dice(found_bone(channels, pixel), bone) > 0.85


def test_a_haze_over_the_marrow_is_no_glowing_bone():
    channels, bone, _, pixel = stained(rng := np.random.default_rng(10), random_bone)
    hazy = {name: each + rng.poisson(10 * ~bone) for name, each in channels.items()}
    assert dice(found_bone(hazy, pixel), bone) > 0.8


def test_marrow_alone_has_next_to_no_bone():
    def corner(rng, side):
        return np.indices((side, side)).sum(axis=0) == 0

    channels, _, _, pixel = stained(np.random.default_rng(10), corner)
    assert found_bone(channels, pixel).mean() < 0.03


def test_gain_and_a_quarter_turn_change_little():
    channels, _, _, pixel = stained(np.random.default_rng(11), random_bone)
    changed = {name: 40.0 * np.rot90(each) + 100 for name, each in channels.items()}
    assert dice(found_bone(changed, pixel), np.rot90(found_bone(channels, pixel))) > 0.97


def test_what_was_not_imaged_is_no_bone():
    channels, bone, _, pixel = demo_tissue(np.random.default_rng(10))
    missing = np.indices(bone.shape)[1] < 90
    found = found_bone({n: np.where(missing, np.nan, c) for n, c in channels.items()}, pixel)
    assert not found[:, :85].any()
    assert dice(found[:, 90:], bone[:, 90:]) > 0.9


def test_release_0_2_0_keeps_its_discs():
    assert release_0_2_0.settings("step", "bone_mask", {}, "")["method"] == "discs"
    dots = np.zeros((60, 60), bool)
    dots[::6, :24:6] = True
    found = found_bone({"dapi": dots}, 1, method="discs")
    assert found[:, 20:].all() and not found[:, :14].any()


def test_a_vessel_stained_for_laminin_is_one_object():
    y, x = np.indices((100, 160))
    vessel = abs(y - 50) < 5 + 3 * np.sin(x / 3)
    pixels = np.random.default_rng(0).poisson(3 + 50 * vessel)
    region = fusion.Region(pixels, np.ones_like(vessel), (1, 1), channel="laminin")
    assert fusion.create(fusion.Extractor, "cells").extract([region])[0, 0] == 1
