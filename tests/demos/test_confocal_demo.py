import numpy as np
import pytest

import fusion
from fusion_plugins.demos.confocal import tissue

HALVED = [f"trap_{name}" for name in ("bone_coverage", "count", "density", "area", "area_fraction")]
"""Removing every other osteoclast halves all of these."""


@pytest.mark.parametrize("seed", range(3))
def test_the_planted_effect_is_found_and_no_other(seed, tmp_path):
    study = fusion.create(fusion.Demo, "confocal").write(tmp_path, seed)
    tests = fusion.group_tests(fusion.feature_table(study, jobs=1)).set_index("feature")
    bonferroni = tests["p"] * tests["p"].count()
    assert set(tests.index[bonferroni < 0.01]) == set(HALVED)
    ratio = tests["mean treated"] / tests["mean control"]
    assert ratio[HALVED].tolist() == pytest.approx([0.5] * len(HALVED), abs=0.1)
    assert ratio["alp_bone_coverage"] == pytest.approx(1, abs=0.15)


def test_the_treatment_changes_only_the_osteoclasts():
    control, treated = (tissue(np.random.default_rng(0), each) for each in (False, True))
    assert [name for name in control if (control[name] != treated[name]).any()] == ["trap"]
