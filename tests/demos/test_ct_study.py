"""The simulated vertebrae, and the studies in docs/how-to/ct-study.md cut down to run on them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK

import fusion
from fusion_plugins.demos.vertebra import Vertebra

PAGE = Path(__file__).parents[2] / "docs" / "how-to" / "ct-study.md"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Vertebra(subjects=12).write(tmp_path_factory.mktemp("ct"), seed=0).parent


def test_patches_are_those_that_another_reader_finds(folder):
    table = fusion.feature_table(folder / "study.toml", jobs=1)
    assert table.shape == (12 * 4, 2 * 283)
    row = pd.read_csv(folder / "manifest.csv").iloc[0]
    box = np.s_[:, row.centre_y - 25 : row.centre_y + 25, row.centre_x - 25 : row.centre_x + 25]
    for kernel, thickness, stride in (("soft", 2.5, 1), ("bone", 1.25, 2)):
        files = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder / row[kernel]))
        image = SimpleITK.ReadImage(files)
        assert image.GetSpacing() == (0.5, 0.5, thickness)
        units = SimpleITK.GetArrayFromImage(image)[::stride][box]
        levels = ((units + 256) // 3).clip(0, 255)
        means = table.values[:4, table["name"].values == f"{kernel}_Mean"].ravel()
        np.testing.assert_allclose(means, levels.mean(axis=(1, 2)))
        if kernel == "soft":
            np.testing.assert_allclose(table["simple:mean HU of soft"][:4], units.mean(axis=(1, 2)))


@pytest.mark.parametrize(("block", "selectors", "models"), [(0, 6, 11), (1, 3, 3)])
def test_the_documented_studies(folder, block, selectors, models):
    whole, embedded = re.findall(r"```toml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    path = folder / f"documented{block}.toml"
    path.write_text([whole, whole.partition("[compare]")[0] + embedded][block])
    study = fusion.Study.read(path)
    quick = {"keep": [2], "folds": 3, "nested": False, "search": "together", "permutations": 0}
    compare = study.compare.model_copy(update=quick | {"tune": False})
    result = fusion.run(study.model_copy(update={"compare": compare}), jobs=1)
    scores = result.scores.query("metric == 'accuracy'")
    assert len(scores) == selectors * models * 3
    assert set(scores["views"]) == {"soft", "bone", "soft+bone"}
    assert result.summary["failed"] == []
    assert scores["value"].between(0, 1).all()
