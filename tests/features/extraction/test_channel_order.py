"""Unnamed channels are checked across the cohort."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import fusion
from fusion.features.inspection.channel_order import find_mismatch
from fusion.features.inspection.channel_signatures import describe_unnamed
from tests.features.extraction.test_padding import tissue

COUNT = 16


def by_brightness(seed):
    return np.stack([tissue(3 * seed + n) * gain for n, gain in enumerate((0.5, 1, 1.6))])


def by_texture(seed):
    return np.stack([tissue(3 * seed + n, grain=grain) for n, grain in enumerate((1, 0.6, 2))])


def by_correlation(seed):
    first, noise, last = (tissue(3 * seed + n) - 110.0 for n in range(3))
    return 110 + np.stack([first, 0.8 * first + 0.6 * noise, last])


def study_of(folder, stacks, cohort="", **metadata):
    """Write a cohort whose second half is the class b."""
    rows = []
    for number, stack in enumerate(stacks):
        axes = {"axes": "CYX"[-stack.ndim :], **metadata}
        file = f"s{number}.ome.tif" if metadata else f"s{number}.tif"
        pixels = stack.astype(np.uint16)
        tifffile.imwrite(
            folder / file, pixels, imagej=not metadata, metadata=axes, photometric="minisblack"
        )
        rows.append({"subject": number, "label": "ab"[2 * number >= len(stacks)], "x": file})
    pd.DataFrame(rows).to_csv(folder / "m.csv", index=False)
    head = '[cohort]\nmanifest = "m.csv"\nsubject = "subject"\nlabel = "label"\n'
    (folder / "study.toml").write_text(head + cohort, encoding="utf-8")
    return folder / "study.toml"


def signature_of(stack):
    return describe_unnamed({"x": fusion.as_image(stack, ["channel", "y", "x"])})["x"]


def test_files_with_fewer_unnamed_channels_are_refused_by_name(tmp_path):
    stacks = [by_brightness(seed) for seed in range(8)]
    stacks[2], stacks[5] = stacks[2][1:], stacks[5][0]
    expected = r"With 2 channels: s2.tif\. With 1 channel: s5.tif\. With 3 channels: s0.*Save them"
    with pytest.raises(fusion.InputError, match=expected):
        fusion.run(study_of(tmp_path, stacks), jobs=1)


@pytest.mark.parametrize("draw", [by_brightness, by_texture, by_correlation])
@pytest.mark.parametrize("swapped", [[3], [1, 6, 9, 14], range(10, 16), range(8, 16)])
def test_swapped_files_are_named(tmp_path, draw, swapped):
    stacks = [draw(n)[[0, 2, 1] if n in swapped else [0, 1, 2]] for n in range(COUNT)]
    with pytest.raises(fusion.InputError, match="seem to be swapped") as refusal:
        fusion.feature_table(study_of(tmp_path, stacks), jobs=1)
    # If half are swapped, either half may be named.
    halves = [swapped, range(8)] if len(swapped) == 8 else [swapped]
    lists = [
        ": " + ", ".join(f"s{n}.tif" for n in each) + ". In the order 1, 2, 3" for each in halves
    ]
    assert any(each in str(refusal.value) for each in lists)


def test_a_swap_in_one_class_of_real_fields_is_found_and_a_brighter_stain_is_none(tmp_path, data):
    pixels = fusion.read_image(data / "formats/imagej/IXMtest_A02_s9.tif").values
    fields = [
        pixels[:, y : y + 98, x : x + 98] for y in range(0, 392, 98) for x in range(0, 686, 98)
    ]
    first, second = fields[:12], fields[12:24]
    with pytest.raises(fusion.InputError, match="seem to be swapped"):
        fusion.check(study_of(tmp_path, first + [each[[1, 0, 2]] for each in second]), jobs=1)
    brighter = [each * np.reshape([3, 1, 1], (3, 1, 1)) for each in second]
    assert fusion.feature_table(study_of(tmp_path, first + brighter), jobs=1).shape[0] == 24


def test_check_finds_a_swap_and_the_user_can_vouch_for_the_order(tmp_path):
    stacks = [by_brightness(n)[:: -1 if n == 4 else 1] for n in range(COUNT)]
    with pytest.raises(fusion.InputError, match=r"In the order 3, 2, 1: s4\.tif\."):
        fusion.check(study_of(tmp_path, stacks), jobs=1)
    vouched = study_of(tmp_path, stacks, 'channels_in_order = ["x"]')
    assert len(fusion.feature_table(vouched, jobs=1)) == COUNT


def test_named_channels_are_not_checked(tmp_path):
    stacks = [by_brightness(n)[:: -1 if n == 4 else 1] for n in range(8)]
    study = study_of(tmp_path, stacks, Channel={"Name": ["DAPI", "CD4", "CD8"]})
    assert len(fusion.feature_table(study, jobs=1)) == 8


@pytest.mark.parametrize("seed", range(4))
def test_a_twofold_difference_in_one_channel_is_no_swap(tmp_path, seed):
    """It reverses which channel is the brighter, and the exposure varies too."""
    exposures = np.random.default_rng(seed).lognormal(0, 0.1 * seed, COUNT)
    stacks = [
        gain * np.stack([tissue((seed, n, 0)), tissue((seed, n, 1)) * (0.7 if n < 8 else 1.4)])
        for n, gain in enumerate(exposures)
    ]
    assert len(fusion.feature_table(study_of(tmp_path, stacks), jobs=1)) == COUNT


def test_a_new_file_is_compared_with_the_training_files(tmp_path):
    table = fusion.feature_table(study_of(tmp_path, list(map(by_texture, range(8)))), jobs=1)
    reference, new = table.attrs["signatures"]["x"], by_texture(99)
    assert find_mismatch(reference, signature_of(new)) == ""
    assert "order 1, 3, 2" in find_mismatch(reference, signature_of(new[[0, 2, 1]]))
    assert find_mismatch(reference, signature_of(new[[0, 2, 1]]), check_order=False) == ""
    assert "it has 2 channels" in find_mismatch(reference, signature_of(new[1:]))


def test_real_channels_are_told_apart_without_a_false_alarm(data):
    rows = pd.read_csv(data / "pshg-breast/manifest.csv").iloc[::2, 4:].to_numpy()
    folder = data / "pshg-breast"
    stacks = [np.stack([fusion.read_image(folder / file).values for file in row]) for row in rows]
    signatures = list(map(signature_of, stacks))
    for at, stack in enumerate(stacks):
        others = signatures[:at] + signatures[at + 1 :]
        assert find_mismatch(others, signatures[at]) == ""
        assert "order 2, 1, 3, 4, 5" in find_mismatch(others, signature_of(stack[[1, 0, 2, 3, 4]]))
