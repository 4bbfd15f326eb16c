import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat

import fusion
from fusion.evaluation.fitting.standardise_combat import fit_combat, standardise


@pytest.mark.parametrize("seed", range(4))
def test_combat_equals_the_reference_implementation(seed):
    rng = np.random.default_rng(seed)
    site = rng.integers(3, size=60)
    values = rng.normal(size=(60, 12)) * rng.uniform(0.5, 2, (3, 12))[site]
    values = standardise(values + rng.normal(size=(3, 12))[site], 60)
    expected = neuroCombat(values.T, pd.DataFrame({"site": site}), "site")["data"].T
    np.testing.assert_allclose(
        fit_combat(values[:60], site[:60])(values, site), expected, atol=1e-3
    )


def test_rows_of_an_unseen_site_stay_as_they_are():
    values = np.random.default_rng(0).normal(size=(30, 4))
    site = np.repeat([0, 1, 2], 10)
    adjusted = fit_combat(values[:20], site[:20])(values, site)
    np.testing.assert_array_equal(adjusted[20:], values[20:])
    assert not np.allclose(adjusted[:20], values[:20])


def test_harmonising_uncovers_a_signal_that_sites_drown():
    rng = np.random.default_rng(0)
    labels, sites = np.arange(120) % 2, np.arange(120) // 20
    views = {"a": rng.normal(size=(120, 3)) + labels[:, None] + 20 * rng.normal(size=(6, 3))[sites]}
    settings = {"sites": sites, "models": ["ridge"], "repeats": 2, "ignore_acquisition": ["site"]}
    plain, harmonised = (
        fusion.compare(views, labels, range(120), harmonise=on, **settings).summary["estimate"]
        for on in (False, True)
    )
    # Three features, each shifted by one SD, allow an AUC of 0.89.
    assert plain["value"] < 0.65
    assert harmonised["value"] == pytest.approx(0.89, abs=0.08)
