import numpy as np
import pandas as pd

import fusion
from benchmarks.covariates import skin_pool, skin_trial
from fusion.evaluation.inference import intervals
from fusion_plugins.extractors.vessels.extractor import SCALES


def test_both_planted_directions_are_recovered(tmp_path):
    result = fusion.run(fusion.create(fusion.Demo, "rsom").write(tmp_path, 1), jobs=1)
    trends = result.explanations["stage_trends"].table.set_index("feature")
    planted = {"epidermis_{}_vessels": "rises", "dermis_{}_branches_j2j": "falls"}
    for feature, direction in planted.items():
        for view in ("2d", "3d"):
            row = trends.loc[feature.format(view)]
            assert (row["direction"], row["monotonic"]) == (direction, True)
    assert result.summary["covariates"]["tests"][0]["verdict"] == "adds value"

    table = fusion.feature_table(tmp_path / "study.toml", jobs=1)
    found = pd.DataFrame(table.values, columns=table["name"].values)
    drawn = pd.read_csv(tmp_path / "manifest.csv")
    for view in ("2d", "3d"):
        assert np.abs(found[f"epidermis_{view}_vessels"] - drawn["drawn_capillaries"]).mean() < 1
        assert np.abs(found[f"dermis_{view}_junctions"] - drawn["drawn_junctions"]).mean() < 1


def test_where_age_alone_drives_the_vessels_the_check_holds_its_level(tmp_path, monkeypatch):
    """One set of scans, with stages drawn from age 100 times."""
    monkeypatch.setattr(intervals, "BOOTSTRAPS", 10)  # They give only the subgroups' intervals.
    views, age = skin_pool(tmp_path, 48)
    assert np.corrcoef(age, views["dermis"][:, list(SCALES).index("branches")])[0, 1] < -0.7
    found = [skin_trial(seed, views, age, models=["ridge"]) for seed in range(100)]
    assert sum(ours for _, ours in found) <= 5
