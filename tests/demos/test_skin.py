import numpy as np
import pandas as pd

import fusion


def run(folder, seed, file="study.toml", **settings):
    fusion.create(fusion.Demo, "rsom", **settings).write(folder, seed)
    return fusion.run(folder / file, jobs=1)


def test_both_planted_directions_are_recovered(tmp_path):
    result = run(tmp_path, 1)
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


def test_where_age_alone_drives_the_vessels_the_score_adds_nothing(tmp_path):
    """A test at 5% errs now and then. It would err twice in four cohorts once in 70 tries."""
    files, p_values = ["study.toml"] * 3 + ["score.toml"], []
    for seed, file in enumerate(files):
        summary = run(tmp_path / str(seed), seed, file, age_only=True, subjects=32).summary
        assert summary["estimate"]["value"] > 0.6  # By itself, the score looks useful.
        p_values.append(summary["covariates"]["tests"][0]["p_value"])
    assert sum(p <= 0.05 for p in p_values) <= 1
