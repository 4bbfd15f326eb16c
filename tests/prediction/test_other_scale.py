"""A predictor withholds its calls where the other hospital measures on another scale."""

import numpy as np
import pandas as pd
import pytest

import fusion
from tests.export.cohorts import QUICK


def features(seed, count, gain=1.0):
    """Return three skewed intensities that follow the gain, among 90 textures that do not."""
    rng = np.random.default_rng(seed)
    uptake = rng.normal(size=(count, 1))
    intensities = np.reshape(gain, (-1, 1)) * np.exp(0.5 * uptake + rng.normal(0, 0.1, (count, 3)))
    frame = pd.DataFrame(np.hstack([intensities, rng.normal(size=(count, 90))])).add_prefix("f")
    return {"pet": frame}, uptake[:, 0] > 0


@pytest.fixture(scope="module", params=["export", "run"])
def predictor(request):
    result = fusion.compare(*features(0, 60), subject_per_row=True, **QUICK)
    return (fusion.export(result, jobs=1) if request.param == "export" else result).predictor()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(1, 4))
def test_a_gain_that_moves_a_few_of_many_features_costs_the_calls(predictor, seed):
    views, _ = features(seed, 30, gain=5)
    found = predictor.predict_table(views)
    assert found["prediction"].isna().mean() >= 0.9
    assert any("beyond the training range in pet_f0" in note for note in found.attrs["notes"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(1, 4))
def test_like_samples_keep_their_calls_even_in_one_class_or_among_unlike_ones(predictor, seed):
    views, is_ill = features(seed, 60)
    for kept in (is_ill, ~is_ill, slice(10)):
        assert predictor.predict_table({"pet": views["pet"][kept]})["prediction"].notna().all()
    mixed = predictor.predict_table(features(seed, 60, gain=[1] * 15 + [1000] * 45)[0])
    assert mixed["prediction"].notna().tolist() == [True] * 15 + [False] * 45


def test_other_names_of_visits_and_absent_lesion_sizes_are_named(tmp_path):
    rows = pd.MultiIndex.from_product([range(16), ["baseline", "week 8"], [1, 2]])
    rows = rows.to_frame(index=False, name=["subject", "visit", "ml"])
    rows["label"], rows["f"] = rows["subject"] % 2, np.random.default_rng(0).normal(size=64)
    rows.to_csv(file := tmp_path / "rows.csv", index=False)
    cohort = {"manifest": file, "subject": "subject", "label": "label", "visit": "visit"}
    cohort |= {"lesions": "volume", "lesion_size": "ml"}
    study = fusion.Study(cohort=cohort, views={"ct": "f"}, compare={"repeats": 1, "analyses": []})
    exported = fusion.export(fusion.run(study, jobs=1), jobs=1)
    for new, message in [
        (rows.replace("week 8", "week 6"), "no row has 'week 8'.*rows of week 6"),
        (rows.drop(columns="ml"), "its volume in the column 'ml'"),
    ]:
        new.to_csv(file, index=False)
        with pytest.raises(fusion.InputError, match=message):
            fusion.predict(exported, file, jobs=1)
