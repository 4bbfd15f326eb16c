import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import directed_hausdorff
from sklearn import metrics

import fusion
from fusion.segmentation.agreement import agree
from fusion.segmentation.scoring import measure, summarise

PEERS = {
    "dice": metrics.f1_score,
    "iou": metrics.jaccard_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "kappa": metrics.cohen_kappa_score,
}


@pytest.mark.parametrize("spacing", [(0.5, 2.0), (3.0, 0.5, 1.0)])
@pytest.mark.parametrize("seed", range(3))
def test_metrics_equal_their_peers(seed, spacing):
    a, b = np.random.default_rng(seed).random((2, *(5, 14, 17)[-len(spacing) :]))
    a, b = a < 0.2, a + b < 0.5
    for name, peer in PEERS.items():
        found = fusion.create(fusion.Metric, name).compare(a, b, spacing)
        assert found == pytest.approx(peer(a.ravel(), b.ravel()))
    p, q = np.argwhere(a) * spacing, np.argwhere(b) * spacing
    found = fusion.create(fusion.Metric, "hausdorff").compare(a, b, spacing)
    assert found == pytest.approx(max(directed_hausdorff(p, q)[0], directed_hausdorff(q, p)[0]))


def test_subjects_count_equally_however_many_samples_they_have():
    samples = pd.DataFrame({"subject": [*"aaabc"], "dice": [0.5, 0.6, 0.7, 0.7, 0.65]})
    dice = {"dice": fusion.create(fusion.Metric, "dice")}
    row = summarise(samples.assign(output="m", source="s"), dice).iloc[0]
    interval = stats.ttest_1samp([0.6, 0.7, 0.65], 0).confidence_interval()
    assert [row["mean"], row["low"], row["high"]] == pytest.approx([0.65, *interval])


def test_bland_altman_by_hand():
    found = agree(np.array([1.0, 2, 3]), np.array([2.0, 4, 6]))
    assert [found[k] for k in ("pearson", "bias", "low", "high")] == pytest.approx(
        [1, 2, 0.04, 3.96]
    )


def test_objects_meet_at_corners_and_areas_are_physical():
    mask = fusion.as_image(np.array([[1, 0, 0, 1], [0, 1, 0, 0]], bool), "yx", spacing={"x": 2})
    assert measure(mask) == {"area": 6, "count": 2}
    assert measure(mask, min_pixels=2)["count"] == 1
