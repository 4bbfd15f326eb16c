import numpy as np
import pandas as pd
import pytest

import fusion
from tests.robustness.readings import BOUNDED, QUICK, laid_out, readings, run


def compare(about, views, **more):
    return fusion.compare(views, about["label"], about["subject"], jobs=1, **QUICK, **more)


@pytest.fixture(scope="module")
def from_files(tmp_path_factory):
    return run(laid_out("rows", tmp_path_factory.mktemp("files"), *readings(), min_icc=0.8))


@pytest.mark.parametrize("as_arrays", [False, True])
def test_repeats_in_memory_give_what_those_in_files_do(as_arrays, from_files, tmp_path):
    about, first, second = readings()
    second = second.iloc[::-1, ::-1]
    if as_arrays:
        first, second = first.to_numpy(), second.reindex_like(first).to_numpy()
    result = compare(about, {"v": first}, second_reader={"v": second}, min_icc=0.8)
    assert result.summary["estimate"] == from_files.summary["estimate"]
    found, expected = (each.explanations["icc"].table for each in (result, from_files))
    pd.testing.assert_frame_equal(found[[*BOUNDED, "kept"]], expected[[*BOUNDED, "kept"]])
    result.save(tmp_path / "run")
    assert not (tmp_path / "run/study.toml").exists()
    called = fusion.predict(tmp_path / "run", tmp_path / "run/features.csv", jobs=1)
    assert called["score"].notna().all()


def test_views_without_repeats_and_categories_get_no_icc():
    about, first, second = readings()
    views = {"v": first.assign(sex=list("mmf") * 10), "w": first["f0"] ** 2}
    scans = [{"v": second}, {"v": second[:9] + 0.1}]
    found = compare(about, views, retest=scans).explanations["icc"].table
    expected = fusion.icc([first, second, second[:9] + 0.1], form="ICC(1,1)")
    np.testing.assert_allclose(found[BOUNDED], expected[BOUNDED])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_icc": 0.8}, "needs repeats"),
        ({"retest": np.ones((30, 6))}, "as a dict"),
        ({"retest": {"w": np.ones((30, 6))}}, "which is no view"),
        ({"retest": {"v": np.ones((20, 6))}}, "one shape"),
        ({"retest": {"v": np.ones((30, 6))}, "min_icc": 80}, "min_icc"),
    ],
)
def test_mistakes_are_refused(settings, message):
    about, first, _ = readings()
    with pytest.raises(fusion.InputError, match=message):
        compare(about, {"v": first}, **settings)
