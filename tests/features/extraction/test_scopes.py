"""Steps and extractor settings that differ by modality or channel."""

import numpy as np
import pytest

import fusion
from fusion.cli.options import entries
from tests.features.cohorts import QUICK, feature, image_cohort, noise, study_of, table_of, views


class Wide(fusion.Modality):
    """Has a bin width of its own, and halves its values for all extractors but radiomics."""

    def channels(self, bands):
        return dict(bands)

    def extractor_settings(self):
        return {"radiomics": {"bin_width": 25, "energy_shift": 7}}

    def rescale(self, channel, inside):
        return channel // 2

    def rescales_for(self, name, extractor):
        return name != "radiomics"


def other(row):
    return noise(row + 50)


@pytest.fixture
def manifest(tmp_path):
    return image_cohort(tmp_path, 6, ct=noise, pet=other)


def assert_measured(table, channel, draw, **settings):
    """Compare a channel's features with those of `fusion.extract` on the plain arrays."""
    expected = fusion.extract([draw(row) for row in range(6)], "radiomics", **settings)
    own = table.isel(feature=table["channel"].values == channel)
    assert own["name"].values.tolist() == [f"{channel}_{name}" for name in expected]
    np.testing.assert_allclose(own.values, expected.to_numpy())


def radiomics(scope=None, **settings):
    return {"use": "radiomics", **settings} | ({"for": scope} if scope else {})


@pytest.mark.parametrize("order", [1, -1])
def test_settings_for_one_column_replace_those_for_all(manifest, order):
    uses = [radiomics(bins=8), radiomics("CT", bin_width=25)][::order]
    table = table_of(manifest, features={"all": uses})
    assert_measured(table, "ct", noise, bin_width=25)
    assert_measured(table, "pet", other, bins=8)


def test_the_cache_tells_scopes_apart(manifest):
    for scoped, rest in [("ct", "pet"), ("pet", "ct")]:
        steps = [{"use": "gaussian", "for": scoped}]
        uses = [radiomics(bins=8), radiomics(scoped, bins=4)]
        table = table_of(manifest, steps=steps, features={"all": uses})
        draws = {"ct": noise, "pet": other}
        assert_measured(table, rest, draws[rest], bins=8)
        everywhere = table_of(manifest, steps=["gaussian"], features={"all": radiomics(bins=4)})
        own = table["channel"].values == scoped
        np.testing.assert_array_equal(table.values[:, own], everywhere.values[:, own])
        assert views(table) == ["ct", "pet"]


def test_a_channel_beats_its_modality_which_is_found_by_either_name(tmp_path):
    manifest = image_cohort(tmp_path, 6, a=noise, b=other, c=lambda row: noise(row + 90))
    modalities = {"pair": {"use": "generic", "bands": {"a": "a", "b": "b"}}}
    for name in ("pair", "generic"):
        uses = [radiomics("b", bins=4), radiomics(name, bins=16), radiomics(bins=8)]
        table = table_of(manifest, modalities=modalities, features={"all": uses})
        assert_measured(table, "a", noise, bins=16)
        assert_measured(table, "b", other, bins=4)


def test_scopes_stay_within_their_feature_set(manifest):
    sets = {"one": [radiomics(bins=8), radiomics("ct", bins=4)], "two": [radiomics(bins=8)]}
    table = table_of(manifest, features=sets)
    for name, bins in [("one", 4), ("two", 8)]:
        own = table.isel(feature=table["feature_set"].values == name)
        expected = fusion.extract([noise(row) for row in range(6)], "radiomics", bins=bins)
        np.testing.assert_allclose(own.values[:, own["channel"].values == "ct"], expected)
        assert_measured(own, "pet", other, bins=8)


def test_a_channel_without_an_extractor_is_reported(manifest):
    table = table_of(manifest, features={"all": [radiomics("ct")]})
    assert views(table) == ["ct"]
    assert any("No extractor is for pet" in note for note in table.attrs["notes"])


def test_patches_can_be_for_one_channel(manifest):
    table = table_of(manifest, steps=[{"use": "tiles", "size": 4, "for": "pet"}])
    assert feature(table, "ct_firstorder_Mean")[:4] == pytest.approx([noise(0).mean()] * 4)
    assert feature(table, "pet_firstorder_Mean")[0] == pytest.approx(other(0)[:4, :4].mean())


@pytest.mark.parametrize(
    "sections",
    [
        {"steps": [{"use": "gaussian", "for": ["ct", "pett"]}]},
        {"features": {"a": radiomics("pett")}},
    ],
)
def test_an_unknown_name_is_refused_with_the_nearest(manifest, sections):
    for _ in ("from the files", "from the cache"):
        with pytest.raises(fusion.InputError, match=r"is for 'pett'.*Did you mean 'pet'"):
            table_of(manifest, **sections)


@pytest.mark.parametrize("scope", [[], 3, "", ["ct", None]])
def test_a_scope_must_be_names(manifest, scope):
    with pytest.raises(fusion.InputError, match="a name or a list of names"):
        study_of(manifest, steps=[{"use": "gaussian", "for": scope}])


def test_other_entries_have_no_scope(manifest):
    study = study_of(manifest, compare={"models": [{"use": "knn", "for": "ct"}]})
    with pytest.raises(fusion.InputError, match="The model 'knn' cannot have `for"):
        fusion.run(study, jobs=1)


def test_the_command_line_needs_no_quotes():
    assert entries(["glcm:for=[ct, t1 post],distance=[1,2],levels=8", "gaussian:for=ct"]) == [
        {"use": "glcm", "for": ["ct", "t1 post"], "distance": [1, 2], "levels": 8},
        {"use": "gaussian", "for": "ct"},
    ]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"bin_width": 25, "energy_shift": 7}),
        ({"bin_width": 10}, {"bin_width": 10, "energy_shift": 7}),
        ({"bins": 64}, {"bins": 64, "energy_shift": 7}),
        ({"bins": 32, "energy_shift": 0}, {"bins": 32}),
    ],
)
def test_what_the_user_sets_beats_the_settings_of_a_modality(manifest, given, expected):
    table = table_of(manifest, modalities={"ct": Wide()}, features={"a": radiomics(**given)})
    assert_measured(table, "ct", noise, **expected)
    alone = table_of(manifest, features={"a": radiomics(**given)})
    assert table["name"].values.tolist() == alone["name"].values.tolist()
    np.testing.assert_array_equal(table.values[:, 93:], alone.values[:, 93:])


def test_only_some_extractors_get_rescaled_values(manifest):
    table = table_of(
        manifest, modalities={"ct": Wide()}, features={"a": ["radiomics", "base_texture"]}
    )
    assert feature(table, "ct_firstorder_Mean")[0] == pytest.approx(noise(0).mean())
    assert feature(table, "ct_mean")[0] == pytest.approx((noise(0) // 2).mean())


def test_a_mistake_in_the_settings_of_a_modality_is_refused(manifest):
    wrong = {"use": "generic", "extractor_settings": {"radiomics": {"bin_widht": 5}}}
    with pytest.raises(fusion.InputError, match=r"modality ct.*bin_width"):
        table_of(manifest, modalities={"ct": wrong})


def test_a_run_repeats_predicts_and_describes_its_scopes(manifest, tmp_path):
    own = {"use": "generic", "extractor_settings": {"radiomics": {"bin_width": 25}}}
    study = study_of(
        manifest,
        modalities={"ct": own},
        steps=[{"use": "gaussian", "for": "pet"}],
        features={"all": ["radiomics", {"use": "glcm", "for": "pet"}]},
        compare=QUICK,
    )
    first = fusion.run(study, tmp_path / "run", jobs=1)
    assert_measured(first.features, "ct", noise, bin_width=25)
    again = fusion.feature_table(tmp_path / "run/study.toml", jobs=1, cache=False)
    assert again["name"].values.tolist() == first.features["name"].values.tolist()
    np.testing.assert_array_equal(again.values, first.features.values)
    assert len(fusion.predict(tmp_path / "run", manifest, jobs=1)) == 6
    scopes = [(each.name, each.scope) for each in first.provenance.entries]
    stated = [
        ("gaussian", "pet"),
        ("radiomics", "all channels but ct"),
        ("radiomics", "ct"),
        ("glcm", "pet"),
    ]
    assert set(stated) <= set(scopes)
