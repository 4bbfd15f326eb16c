"""The maps of the leading features in a run's explanations."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import fusion
from tests.features.cohorts import QUICK, arrays, image_cohort, study_of


def textured(row, shape=(14, 16)):
    """The second class is smooth."""
    noise = np.random.default_rng(row).normal(size=shape)
    return (100 * gaussian_filter(noise, 0.1 + row % 2) + 500).astype(np.float32)


def explain(tmp_path, extractors, shape, **settings):
    manifest = image_cohort(tmp_path, 12, ct=lambda row: textured(row, shape))
    compare = {**QUICK, "analyses": [{"use": "feature_maps", **settings}]}
    cohort = {"axes": "zyx"} if len(shape) == 3 else {}
    study = study_of(manifest, cohort, features={"own": extractors}, compare=compare)
    return fusion.run(study, jobs=1)


@pytest.mark.parametrize(
    ("extractor", "shape", "radius"),
    [({"use": "radiomics", "bins": 8}, (5, 14, 16), 1), ({"use": "base_texture"}, (14, 16), 2)],
)
def test_the_panels_are_the_maps_of_the_feature_with_the_smallest_p(
    tmp_path, extractor, shape, radius
):
    result = explain(tmp_path, [extractor], shape, count=2)
    shown = result.explanations["feature_maps"]
    tests = fusion.group_tests(result.features)
    assert shown.png and shown.table["feature"].nunique() == 2
    assert shown.table["p"][0] == pytest.approx(tests["p"].min())
    assert shown.table["group"].tolist() == ["a", "b", "a", "b"]
    settings = {key: value for key, value in extractor.items() if key != "use"}
    samples = result.features["sample"].values.tolist()
    for row in shown.table.itertuples():
        image, name = textured(samples.index(row.sample), shape), row.feature.removeprefix("ct_")
        maps = fusion.feature_maps(
            image, extractor["use"], radius=radius, features=name, **settings
        )
        values = maps[name][2] if len(shape) == 3 else maps[name]
        assert row.median == pytest.approx(float(values.median()), rel=1e-5)


def test_the_window_widens_for_a_feature_of_distant_pixels(tmp_path):
    result = explain(tmp_path, [{"use": "glcm", "distance": 6}], (14, 16), count=1)
    table = result.explanations["feature_maps"].table
    assert table["radius"].tolist() == [4, 4] and table["median"].notna().all()


def test_features_without_a_map_and_runs_without_images_show_nothing(tmp_path):
    result = explain(tmp_path, [{"use": "orientation"}], (14, 16))
    assert "feature_maps" not in result.explanations
    assert (
        "feature_maps"
        not in fusion.compare(*arrays(), analyses=["feature_maps"], **QUICK).explanations
    )
