"""The study file in docs/how-to/bone-study.md runs, cut down, on simulated osteons."""

import re
from pathlib import Path

import pandas as pd

import fusion
from fusion_plugins.demos.osteon import Osteon

PAGE = Path(__file__).parents[2] / "docs" / "how-to" / "bone-study.md"


def test_the_documented_study(tmp_path):
    path = Osteon(subjects=12).write(tmp_path, seed=0)
    path.write_text(re.findall(r"```toml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[0])
    study = fusion.Study.read(path)
    assert (len(study.features), len(study.compare.models), study.compare.repeats) == (7, 8, 50)

    def scores(features, **changes):
        quick = {"repeats": 2, "nested": False, "permutations": 0, "explain": False}
        compare = study.compare.model_copy(update=quick | changes)
        sets = {name: study.features[name] for name in features}
        result = fusion.run(study.model_copy(update={"compare": compare, "features": sets}), jobs=1)
        assert result.features.sizes["row"] == 12 * 8 * 3
        assert result.features["augmented"].sum() == 12 * 8 * 2
        assert result.scores["value"].between(0, 1).all()
        return result.scores.query("metric == 'auc'")

    every_strategy = scores(study.features, models=study.compare.models[-1:])
    assert len(every_strategy) == 7 * (5 + 6)
    every_model = scores(["both"], strategies=study.compare.strategies[:1])
    assert len(every_model) == 8 * (5 + 1)


def test_named_masks_reach_a_step_whichever_band_comes_first(tmp_path):
    study = fusion.Study.read(fusion.create(fusion.Demo, "osteon", subjects=6).write(tmp_path, 0))
    expected = fusion.feature_table(study)
    manifest = pd.read_csv(study.cohort.manifest).rename(columns={"mask": "osteon_mask"})
    manifest[["ch3", *manifest.columns.drop("ch3")]].to_csv(study.cohort.manifest, index=False)
    steps = [{"use": "ring", "outer": "osteon_mask"}, *study.steps]
    table = fusion.feature_table(fusion.Study(**dict(study) | {"steps": steps}))
    assert table.attrs["notes"] == []
    assert table.shape == expected.shape
