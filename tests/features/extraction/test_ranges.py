import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import fusion
from fusion.features.extraction.steps.intensity_ranges import extent, spanning
from tests.features.cohorts import QUICK, feature, image_cohort, noise, study_of, table_of, write

PLUGIN = """
import fusion

class Scaled(fusion.Extractor):
    needs_range = True
    threadsafe = True
    gain: float | None = None

    def pinned(self):
        return {"gain": self.gain or 2.0}

    def features(self, ndim):
        return ["mean", "low", "high"]

    def extract(self, regions):
        CALLS.extend(regions)
        return [[r.values.mean() / r.ranges[0][1], *r.ranges[0]] for r in regions]

CALLS = []
"""
FEATURES = {"own": ["scaled"]}


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    write(folder / "scaled_plugin.py", PLUGIN)
    lines = "[extractor.scaled]", 'object = "scaled_plugin:Scaled"'
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fusion.registry._registry_files", [])
        fusion.add_registry(write(folder / "registry.toml", *lines))
        yield __import__("scaled_plugin").CALLS
    fusion.registry.catalogue.cache_clear()


def brighter(row):
    return noise(row) * (row + 1)


finite = st.floats(-1e9, 1e9).map(lambda value: round(value, 6))


@given(st.lists(st.tuples(finite, finite).map(sorted), min_size=1, max_size=5))
def test_a_range_holds_every_extent_and_wastes_little(extents):
    low, high = spanning(extents)
    least, most = min(each[0] for each in extents), max(each[1] for each in extents)
    slack = 1e-12 * max(abs(least), abs(most))
    assert low <= least + slack and most - slack <= high and low < high
    assert least == most or high - low <= 2 * (most - least) + slack


def test_a_hot_pixel_does_not_set_the_range():
    image = noise(0, (100, 100))
    image[0, 0] = 65535
    assert spanning([extent(fusion.Region.of(image))]) == (0, 200)
    assert spanning([extent(fusion.Region.of(noise(0).astype(np.uint8) // 9))]) == (0, 255)


def test_the_cohort_shares_one_range_that_the_test_set_does_not_move(tmp_path, calls):
    manifest = image_cohort(tmp_path, ct=brighter)
    assert feature(table_of(manifest, features=FEATURES), "ct_high").tolist() == [800] * 4
    held_out = table_of(manifest, {"test_where": {"subject": "P3"}}, features=FEATURES)
    assert feature(held_out, "ct_high").tolist() == [600] * 4


def test_cached_features_follow_the_range(tmp_path, calls):
    manifest = image_cohort(tmp_path, ct=brighter)
    first = table_of(manifest, features=FEATURES)
    calls.clear()
    assert table_of(manifest, features=FEATURES).identical(first) and not calls
    tifffile.imwrite(tmp_path / "ct0.tif", noise(9))
    table_of(manifest, features=FEATURES)
    assert len(calls) == 1
    tifffile.imwrite(tmp_path / "ct0.tif", noise(9) * 10)
    assert feature(table_of(manifest, features=FEATURES), "ct_high").tolist() == [2000] * 4
    stated = table_of(manifest, features=FEATURES, ranges={"CT": [5, 10]})
    assert feature(stated, "ct_low").tolist() == [5] * 4


def test_a_run_records_what_was_chosen_and_predicts_with_it(tmp_path, calls):
    manifest = image_cohort(tmp_path, 12, ct=brighter)
    fusion.run(study_of(manifest, features=FEATURES, compare=QUICK), tmp_path / "run", jobs=1)
    study = fusion.Study.read(tmp_path / "run" / "study.toml")
    assert study.ranges == {"ct": (0, 2500)}
    assert study.features["own"][0].settings == {"gain": 2.0}
    calls.clear()
    fusion.predict(tmp_path / "run", write(tmp_path / "new.csv", "ct", "ct0.tif"), cache=False)
    assert [region.ranges for region in calls] == [((0, 2500),)]


@pytest.mark.parametrize(
    ("ranges", "message"), [({"tc": [0, 1]}, "names 'tc'"), ({"ct": [5, 5]}, "then a higher one")]
)
def test_a_mistaken_range_is_refused(tmp_path, calls, ranges, message):
    with pytest.raises(fusion.InputError, match=message):
        table_of(image_cohort(tmp_path, ct=noise), features=FEATURES, ranges=ranges)


def test_a_list_of_arrays_shares_one_range(calls):
    images = [brighter(0), brighter(3)]
    assert fusion.extract(images, "scaled")["high"].tolist() == [800, 800]
    assert fusion.extract(images, "scaled", intensity_range=(0, 9))["high"].tolist() == [9, 9]
