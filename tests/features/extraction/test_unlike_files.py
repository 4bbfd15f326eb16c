"""Cohorts whose files were not all saved alike."""

import numpy as np
import pytest
import tifffile

import fusion

PIXELS = np.random.default_rng(0).integers(200, size=(6, 2, 8, 8))


def study(folder, images, channels=None, **more):
    rows = ["subject,label,im"]
    for number, pixels in enumerate(images):
        labels = {"Labels": channels[number]} if channels else {}
        metadata = {"axes": "CYX"[-pixels.ndim :], **labels}
        tifffile.imwrite(folder / f"{number}.tif", pixels, imagej=bool(channels), metadata=metadata)
        rows.append(f"s{number},{number % 2},{number}.tif")
    (folder / "m.csv").write_text("\n".join(rows))
    cohort = {"manifest": folder / "m.csv", "subject": "subject", "label": "label"}
    return fusion.Study(cohort=cohort, features={"base": "base_texture"}, **more)


def test_channel_names_match_whatever_their_case(tmp_path):
    names = [["DAPI", "GFP"]] * 4 + [["dapi", "gfp"]] * 2
    table = fusion.feature_table(study(tmp_path, PIXELS.astype("u1"), names))
    assert table.attrs["notes"] == []
    means = table.values[:, table["name"] == "im_GFP_mean"]
    np.testing.assert_allclose(means[:, 0], PIXELS[:, 1].mean(axis=(1, 2)))


def test_channels_that_only_some_files_have_are_named(tmp_path):
    names = [["DAPI", "GFP"]] * 4 + [["DAPI", "EGFP"]] * 2
    (note,) = fusion.feature_table(study(tmp_path, PIXELS.astype("u1"), names)).attrs["notes"]
    assert "im_gfp (4), im_egfp (2)" in note


@pytest.mark.parametrize("kind", ["u2", "i4", "f4", "f8"])
def test_a_copy_with_another_bit_depth_is_refused(tmp_path, kind):
    images = [*PIXELS[:5, 0].astype("u1"), PIXELS[0, 0].astype(kind)]
    with pytest.raises(fusion.InputError, match="s5 has the same pixels"):
        fusion.feature_table(study(tmp_path, images))


def test_a_mistake_in_the_study_is_told_once(tmp_path):
    modalities = {"generic": {"bands": {"a": "nope"}}}
    with pytest.raises(fusion.InputError, match="in 5 more rows") as refusal:
        fusion.feature_table(study(tmp_path, PIXELS[:, 0].astype("u1"), modalities=modalities))
    assert str(refusal.value).count("'nope'") == 1


def test_a_setting_of_several_types_is_refused_in_one_sentence():
    with pytest.raises(fusion.InputError, match=r"^The step 'tiles': size = 0: [^:]*than 0\.$"):
        fusion.create(fusion.Step, "tiles", size=0)
