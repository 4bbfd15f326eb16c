"""The command `maps`."""

from pathlib import Path

import numpy as np
import tifffile

import fusion


def test_it_writes_what_the_function_returns_and_keeps_it(cli):
    pixels = np.random.default_rng(0).integers(0, 999, (2, 12, 14)).astype(np.uint16)
    labels = (np.indices((12, 14))[1] // 5).astype(np.uint8)
    tifffile.imwrite(
        "two.ome.tif", pixels, metadata={"axes": "CYX", "Channel": {"Name": ["a", "b"]}}
    )
    tifffile.imwrite("labels.tif", labels)
    line = (
        "maps two.ome.tif --channel b --mask labels.tif --mask-label 2 "
        "--extractor radiomics:bins=8 "
        "--feature 'glcm_Id*' --radius 2x1 --stride 2 --jobs 1 --out maps"
    )
    assert "Wrote 4 maps" in cli(line)
    expected = fusion.feature_maps(
        pixels[1],
        "radiomics",
        mask=labels == 2,
        bins=8,
        radius=(2, 1),
        stride=2,
        features="glcm_Id",
    )
    np.testing.assert_array_equal(tifffile.imread("maps/glcm_Id.ome.tif"), expected["glcm_Id"])
    Path("maps/glcm_Id.ome.tif").write_text("edited")
    assert "--force" in cli(line, status=2)
    assert Path("maps/glcm_Id.ome.tif").read_text() == "edited"
    cli(f"{line} --force")
    assert tifffile.imread("maps/glcm_Id.ome.tif").shape == (12, 14)
    assert "whole number" in cli("maps two.ome.tif --radius wide --out other", status=2)
    assert "absent.tif" in cli("maps absent.tif --out other", status=2)
