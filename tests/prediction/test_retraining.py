"""Training a predictor again runs the acquisition control, as a run does."""

import numpy as np
import pytest
from sklearn.base import clone

import fusion
from tests.features.cohorts import QUICK


def cohort(agreement, seed=0):
    """The first feature shows the site, and the second the label. `agreement` links the two."""
    rng, labels = np.random.default_rng(seed), np.arange(120) % 2
    sites = np.where(rng.random(120) < agreement, labels, 1 - labels)
    views = {"v": rng.normal(size=(120, 2)) + np.column_stack([4 * sites, labels])}
    return views, labels, sites


def predictor(agreement=0.5, seed=1, **settings):
    views, labels, sites = cohort(agreement, seed)
    settings |= {"subjects": np.arange(120), "sites": sites, "jobs": 1}
    return fusion.compare(views, labels, **QUICK, **settings).predictor()


def sway_of_site(model):
    return np.diff(model.predict_table({"v": np.array([[0, 0.5], [4, 0.5]])})["score"])[0]


def test_it_learns_no_site_that_follows_the_label_unless_that_was_asked_for():
    views, labels, sites = cohort(0.85)
    rows = {"subjects": np.arange(120), "sites": sites}
    with pytest.warns(UserWarning, match="the label followed the site"):
        model = clone(predictor()).fit(views, labels, **rows)
    assert sway_of_site(model) == pytest.approx(sway_of_site(predictor(0.85, seed=0)))
    trusting = clone(predictor(ignore_acquisition="site")).fit(views, labels, **rows)
    assert abs(sway_of_site(model)) < sway_of_site(trusting) / 4


def test_it_warns_where_the_site_fixes_the_label():
    views, labels, sites = cohort(1)
    with pytest.warns(UserWarning, match="could not be told apart from the acquisition: site"):
        model = clone(predictor()).fit(views, labels, sites=sites)
    assert "Do not rely" in model.predict_table(views).attrs["notes"][0]
