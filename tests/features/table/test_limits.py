"""Arrays past the limits are refused by their shapes, before any memory is taken for them."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import xarray as xr

import fusion
from fusion.features.table.from_arrays import table_of
from tests.features.cohorts import QUICK, arrays


def broadcast(*shape):
    return np.broadcast_to(np.uint8(1), shape)


def lazy(*shape):
    return xr.DataArray(da.ones(shape, chunks=-1, dtype="u1"))


@pytest.fixture(autouse=True)
def _little_memory():
    fusion.extract, fusion.compare  # noqa: B018 (importing them takes memory too)
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("huge", [broadcast, lazy])
def test_images_and_masks(huge):
    small = np.ones((4, 4))
    with pytest.raises(fusion.InputError, match="image at position 1 has 100000 x 100000 pixels"):
        fusion.extract([small, huge(10**5, 10**5)], "base_texture")
    with pytest.raises(fusion.InputError, match=r"mask at position 0 .* limit is 4,294,967,296"):
        fusion.extract([small], "base_texture", masks=[huge(2000, 2000, 2000)])
    with pytest.raises(fusion.InputError, match="more images than the limit"):
        fusion.extract(broadcast(10**9, 4, 4), "base_texture")


@pytest.mark.parametrize("huge", [broadcast, lazy])
@pytest.mark.parametrize("shape", [(10**10, 2), (10**10,), (18, 10**10)])
@pytest.mark.parametrize("call", ["compare", "group_tests", "information"])
def test_views(call, shape, huge):
    _, labels, subjects = arrays()
    rows = () if call == "information" else (labels, subjects)
    with pytest.raises(fusion.InputError, match=r"and the limit is 1,0\d\d,"):
        getattr(fusion, call)({"ct": huge(*shape)}, *rows)


def test_labels_and_views_that_are_too_large_only_together():
    views, labels, subjects = arrays()
    with pytest.raises(fusion.InputError, match="label has 10,000,000,000 rows"):
        fusion.compare(views, broadcast(10**10), subjects)
    with pytest.raises(fusion.InputError, match="1,440,000,000 values"):
        fusion.compare(dict.fromkeys("ab", broadcast(18, 4 * 10**7)), labels, subjects)


@pytest.fixture(scope="module")
def estimators():
    predictor = fusion.compare(*arrays(), jobs=1, **QUICK).predictor()
    return predictor, fusion.StrategyClassifier(), fusion.StrategyRegressor()


def test_estimators(estimators):
    huge, predictor = broadcast(10**10, 3), estimators[0]
    for given in (huge, {"ct": huge, "pet": huge}):
        with pytest.raises(fusion.InputError, match="10,000,000,000 rows"):
            predictor.predict(given)
    for estimator in estimators:
        with pytest.raises(fusion.InputError, match="10,000,000,000 rows"):
            estimator.fit(huge, broadcast(10**10))


def test_a_feature_table():
    views, labels, subjects = arrays()
    rows = table_of(views, {"label": labels, "subject": subjects}, False).isel(feature=0, drop=True)
    table = xr.DataArray(broadcast(18, 10**9), dims=("row", "feature"), coords=rows.coords)
    for call in (fusion.compare, fusion.information):
        with pytest.raises(fusion.InputError, match="over the limit"):
            call(table)
