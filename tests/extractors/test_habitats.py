"""Habitats are the clusters that were planted, and mean the same in every sample."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import tifffile
from scipy.ndimage import gaussian_filter
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, calinski_harabasz_score
from sklearn.preprocessing import StandardScaler

import fusion
from fusion.pipeline.preflight import run_preflight
from fusion.report.wording import details
from fusion.tasks import Runner
from fusion_plugins.extractors.habitats.extractor import Habitats
from tests.features.cohorts import QUICK, feature, image_cohort, study_of, table_of, views
from tests.features.extraction.test_streaming import stream  # noqa: F401

CENTRES = np.array([[0.0, 0], [1, 6], [8, 2], [7, 8]])
"""The planted habitats in the channels a and b, from the dimmest to the brightest."""
ONLY = {"features": {"own": ["habitats"]}}


def planted(seed, shares=(0.25,) * 4, shape=(30, 30), centres=CENTRES):
    """Return the channels of a simulated image, and the habitat of each pixel from 0."""
    rng = np.random.default_rng(seed)
    field = gaussian_filter(rng.normal(size=shape), 2)
    ranks = field.argsort(axis=None).argsort().reshape(shape) / field.size
    truth = np.searchsorted(np.cumsum(shares), ranks, "right")
    return np.moveaxis(centres[truth], -1, 0) + rng.normal(0, 0.5, (2, *shape)), truth


def stack(pixels, names="ab"):
    return fusion.as_image(pixels, ("channel", *"zyx"[1 - pixels.ndim :]), channels=list(names))


def measure(images, **settings):
    return fusion.extract(list(map(stack, images)), "habitats", jobs=1, **settings)


def labels_of(pixels, fitted):
    region = replace(fusion.Region.of(pixels[0]), channels={"a": pixels[0], "b": pixels[1]})
    return Habitats(**fitted).label_voxels(region)


def two_channels(folder, make, count):
    folder.mkdir(exist_ok=True)
    images = [make(row).astype(np.float32) for row in range(count)]
    return image_cohort(folder, count, a=lambda row: images[row][0], b=lambda row: images[row][1])


@pytest.mark.parametrize(("count", "shape"), [(3, (30, 30)), (4, (6, 12, 14))])
def test_planted_habitats_and_their_number_are_recovered(count, shape):
    shares = np.random.default_rng(0).dirichlet([3] * count, 8)
    images, truths = zip(*(planted(n, each, shape) for n, each in enumerate(shares)), strict=True)
    found = measure(images)
    assert np.allclose(found.attrs["fitted"]["centres"], CENTRES[:count], atol=0.1)
    assert np.allclose(found.filter(like="_share"), shares, atol=0.005)
    assert (labels_of(images[0], found.attrs["fitted"]) == truths[0] + 1).mean() > 0.995


def test_overlapping_clusters_are_those_of_scikit_learn():
    images = [planted(seed, centres=CENTRES / 3)[0] for seed in range(5)]
    fitted = measure(images).attrs["fitted"]
    points = StandardScaler().fit_transform(np.hstack([e.reshape(2, -1) for e in images]).T)
    fits = [KMeans(n, n_init=3, random_state=1).fit_predict(points) for n in (3, 4, 5, 6)]
    best = max(fits, key=lambda labels: calinski_harabasz_score(points, labels))
    ours = np.concatenate([labels_of(each, fitted).ravel() for each in images])
    assert adjusted_rand_score(best, ours) > 0.97


def test_channels_without_names_are_numbered():
    image = fusion.as_image(planted(0)[0], ("channel", "y", "x"))
    assert fusion.extract([image], "habitats").attrs["fitted"]["channels"] == ["ch1", "ch2"]


def test_features_by_hand():
    fitted = {"channels": ["image"], "limits": [[0, 20]], "scales": [1]}
    image = np.array([[1, 3, 9], [2, 11, 99]])
    found = fusion.extract(
        [image], "habitats", spacing=(2, 1), centres=[[2], [10], [-50]], **fitted
    )
    # A face between columns is 2 long, and one between rows 1. Each habitat has a face of each kind
    # within it, and they share two of the first kind and one of the second.
    expected = {"entropy": 1, "mixing": 5 / 11, "h1_share": 0.5, "h3_share": 0}
    expected |= {"h1_cohesion": 6 / 11, "h1_image_mean": 2, "h1_image_sd": np.std([1, 2, 3])}
    expected |= {"h2_image_mean": 40 / 3, "h3_image_mean": np.nan, "h3_cohesion": np.nan}
    assert found.loc[0, list(expected)].tolist() == pytest.approx([*expected.values()], nan_ok=True)


def test_units_and_the_order_of_subjects_change_nothing():
    images = [planted(seed, centres=CENTRES / 3)[0] for seed in range(5)]
    usual = measure(images, count=4)
    assert measure(images[::-1], count=4).attrs == usual.attrs
    other = measure([each * [[[1e4]], [[1e-3]]] - 7 for each in images], count=4)
    assert np.array_equal(other.filter(like="_share"), usual.filter(like="_share"))


def test_hot_pixels_and_a_faulty_subject_take_no_habitat_from_the_others():
    images, truths = zip(*map(planted, range(20)), strict=True)
    for each in images:
        each[0, 0, :4] = 1e6
    images[-1][1] *= 1000
    fitted = measure(images, count=4).attrs["fitted"]
    assert (labels_of(images[0], fitted) == truths[0] + 1).mean() > 0.99


def test_a_channel_of_sparse_signal_counts_and_a_flat_one_does_no_harm():
    images = np.zeros((6, 2, 30, 30))
    images[:, 0, 0, :5] = np.arange(100, 105)
    assert np.allclose(measure(images, count=2)["h2_share"], 5 / 900)


def test_subjects_count_alike_whatever_their_sizes_and_numbers_of_samples(tmp_path):
    def make(row):
        """The first subject has four large samples, and its dim habitat is brighter by 2."""
        shape, shift = ((90, 90), 2) if row < 4 else ((14, 14), 0)
        return planted(row, (0.5, 0.5), shape, np.array([[shift, 0], [20, 20]]))[0]

    manifest = two_channels(tmp_path, make, 7)
    pd.read_csv(manifest).assign(subject=list("AAAABCD"), label=list("aaaaabb")).to_csv(
        manifest, index=False
    )
    study = study_of(manifest, features={"own": [{"use": "habitats", "count": 2}]})
    table = fusion.feature_table(study, jobs=1)
    assert np.allclose(feature(table, "habitats_h1_share"), 0.5)
    (used,) = run_preflight(study, Runner(1), None, "outline").study.features["own"]
    assert used.settings["centres"][0][0] == pytest.approx(2 / 4, abs=0.1)


def joint_only(row, is_null=False):
    """Either channel is dim in half of every image. Only how the two go together differs."""
    corners = np.array([[0.0, 0], [0, 5], [5, 0], [5, 5]])
    rng = np.random.default_rng([row, 1])
    alike = rng.uniform(0.15, 0.35) if is_null else rng.uniform(0.28, 0.35) - 0.13 * (row % 2)
    truth = rng.choice(4, (24, 24), p=[alike, 0.5 - alike, 0.5 - alike, alike])
    return np.moveaxis(corners[truth], -1, 0) + rng.normal(0, 0.5, (2, 24, 24))


def test_an_effect_that_only_the_joint_values_carry_is_found_and_predicted_alike(tmp_path):
    manifest = two_channels(tmp_path, joint_only, 30)
    features = {"own": ["base_texture", "habitats"]}
    study = study_of(manifest, features=features, compare=QUICK)
    result = fusion.run(study, tmp_path / "run", jobs=1)
    scores = result.scores.query("metric == 'auc'").set_index("views")["value"]
    assert scores["habitats"] > 0.95 and scores[["a", "b", "a+b"]].max() < 0.75
    assert result.summary["fused_views"] == {"habitats": ["a", "b"]}
    said = dict(details(result.summary))["Fusion"]
    assert "habitats, itself fuses a and b, and gains +0." in said
    assert said.startswith("Helps within habitats") and "One view is enough" not in said
    assert "Which channels are needed? a and b together, as habitats." in str(result)
    assert result.explanations["habitats_maps"].png
    shown = result.explanations["habitats"].table
    assert shown.loc[0, ["share in a", "share in b"]].tolist() == pytest.approx([0.315, 0.185], 0.1)

    # Alone, the subjects of one class would give other clusters.
    pd.read_csv(manifest)[:6:2].to_csv(few := tmp_path / "few.csv", index=False)
    alone = fusion.predict(tmp_path / "run", few, jobs=1, cache=False)
    among = fusion.predict(tmp_path / "run", manifest, jobs=1).set_index("subject")
    assert np.array_equal(alone["score"], among.loc[alone["subject"], "score"])
    stored = fusion.Study.read(tmp_path / "run" / "study.toml")
    stored = stored.model_copy(
        update={"cohort": stored.cohort.model_copy(update={"manifest": few})}
    )
    again, whole = (fusion.feature_table(each, jobs=1, cache=False) for each in (stored, study))
    assert np.array_equal(again.values, whole.values[:6:2])


def test_feature_sets_compare_counts_of_habitats_and_each_is_shown(tmp_path):
    sets = {f"k{count}": [{"use": "habitats", "count": count}] for count in (2, 8)}
    study = study_of(two_channels(tmp_path, joint_only, 12), features=sets, compare=QUICK)
    shown = fusion.run(study, tmp_path / "run", jobs=1).explanations
    for name, count in (("habitats", 2), ("habitats_2", 8)):
        shares = shown[name].table["share in all subjects"]
        assert len(shares) == count and shares.sum() == pytest.approx(1)


def test_null_cohorts_score_at_chance():
    scores = []
    for cohort in range(8):
        found = measure([joint_only(100 * cohort + row, True) for row in range(30)], count=4)
        labels, quick = np.arange(30) % 2, {**QUICK, "nested": False}
        result = fusion.compare({"habitats": found}, labels, np.arange(30), jobs=1, **quick)
        scores.append(result.scores["value"].iloc[0])
    assert np.mean(scores) == pytest.approx(0.5, abs=0.12)


def test_labels_and_a_test_set_have_no_say(tmp_path):
    manifest = two_channels(tmp_path, lambda row: planted(row)[0] + 5 * (row > 5), 9)
    rows = pd.read_csv(manifest)
    rows[:6].to_csv(manifest, index=False)
    usual = table_of(manifest, **ONLY)
    rows[:6].assign(label=list("bbbaaa")).to_csv(manifest, index=False)
    rows[6:].to_csv(test := tmp_path / "test.csv", index=False)
    assert np.array_equal(table_of(manifest, {"test": test}, **ONLY)[:6], usual)


def test_a_sample_that_lacks_a_habitat_is_scored_and_gets_a_call(tmp_path):
    def make(row):
        share = 0 if row % 2 or row == 24 else 0.3
        return planted(row, (0.4 + row / 200, 0.6 - row / 200 - share, share))[0]

    manifest = two_channels(tmp_path, make, 26)
    rows = pd.read_csv(manifest)
    rows[:24].to_csv(manifest, index=False)
    rows[24:].to_csv(new := tmp_path / "new.csv", index=False)
    result = fusion.run(study_of(manifest, compare=QUICK, **ONLY), tmp_path / "run", jobs=1)
    assert result.summary["subjects"] == 24 and not result.summary["excluded"]
    assert result.summary["estimate"]["value"] == 1
    assert fusion.predict(result, new, jobs=1)["prediction"].tolist() == ["b", "b"]


def test_a_missing_channel_is_a_missing_view_and_for_chooses_channels(tmp_path):
    images = [planted(row)[0].astype(np.float32) for row in range(6)]
    manifest = image_cohort(
        tmp_path,
        6,
        a=lambda row: images[row][0],
        b=lambda row: images[row][1] if row else None,
        c=lambda row: images[row].sum(axis=0),
        blank=lambda row: 0 * images[row][0],
    )
    chosen = {"use": "habitats", "name": "zones", "count": 2, "for": ["a", "c"]}
    table = table_of(manifest, features={"own": ["habitats"], "other": [chosen]})
    assert views(table) == ["zones", "habitats"]
    assert np.isnan(feature(table, "habitats_h1_share")).tolist() == [True] + [False] * 5
    assert np.isfinite(feature(table, "zones_h1_c_mean")).all()
    twins = {"one": ["habitats"], "two": [{"use": "habitats", "for": "a"}]}
    with pytest.raises(fusion.InputError, match="such as its `name`"):
        table_of(manifest, features=twins)


def test_tiles_of_a_large_image_are_measured_by_windows(tmp_path, stream):  # noqa: F811
    lines = ["subject,label,image"]
    truths = []
    for row in range(3):
        pixels, truth = planted(row, shape=(96, 96))
        truths.append((truth == 0).reshape(3, 32, 3, 32).mean(axis=(1, 3)).ravel())
        about = {"tile": (16, 16), "metadata": {"axes": "CYX"}}
        tifffile.imwrite(tmp_path / f"{row}.ome.tif", pixels.astype(np.float32), **about)
        lines.append(f"P{row},{row % 2},{row}.ome.tif")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    sizes = stream()
    table = table_of(tmp_path / "manifest.csv", steps=[{"use": "tiles", "size": 32}], **ONLY)
    assert np.allclose(feature(table, "habitats_h1_share"), np.concatenate(truths), atol=0.002)
    assert 0 < max(sizes) < 96 * 96


def scans(folder, shift=0.0):
    """Write a fine CT and a coarse, flipped PET. Return the manifest and the true shares."""
    rows, shares = [], []
    for row in range(4):
        (pet, ct), truth = planted(row, np.roll([0.1, 0.2, 0.3, 0.4], row), (6, 8, 8))
        shares.append(np.bincount(truth.ravel()) / truth.size)
        # The checks within each PET voxel hide the habitats from any reading but the average.
        checks = 20 * (np.indices((6, 32, 32)).sum(axis=0) % 2) - 10
        fine = sitk.GetImageFromArray(np.kron(ct, np.ones((1, 4, 4))) + checks)
        fine.SetSpacing((1, 1, 3))
        fine.SetOrigin((-1.5 + shift, -1.5, 0))
        coarse = sitk.GetImageFromArray(pet)
        coarse.SetSpacing((4, 4, 3))
        rows.append({"subject": row, "label": row % 2})
        for name, image in (("ct", fine), ("pet", sitk.Flip(coarse, (True, False, True)))):
            rows[-1][name] = f"{name}{row}.nii"
            sitk.WriteImage(image, folder / rows[-1][name])
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv", np.array(shares)


def test_channels_on_different_grids_are_averaged_onto_the_coarsest(tmp_path):
    manifest, shares = scans(tmp_path)
    table = table_of(manifest, **ONLY)
    found = np.transpose([feature(table, f"habitats_h{n}_share") for n in (1, 2, 3, 4)])
    assert np.allclose(found, shares, atol=0.003)
    assert np.allclose(feature(table, "habitats_h4_ct_mean"), 8, atol=0.3)


def test_channels_that_are_not_co_registered_are_refused(tmp_path):
    with pytest.raises(fusion.InputError, match=r"share only 25%.*register"):
        table_of(scans(tmp_path, shift=24)[0], **ONLY)
    columns = {"a": lambda row: planted(row)[0][0], "b": lambda row: planted(row)[0][1, :20]}
    with pytest.raises(fusion.InputError, match=r"different grids.*register"):
        table_of(image_cohort(tmp_path, **columns), **ONLY)


def test_stale_or_impossible_habitats_are_refused():
    fitted = measure([planted(0)[0]], count=3).attrs["fitted"]
    with pytest.raises(fusion.InputError, match="3 habitats are stored"):
        measure([planted(0)[0]], count=4, **fitted)
    with pytest.raises(fusion.InputError, match="learnt from a, b"):
        fusion.extract([stack(planted(0)[0], "ac")], "habitats", **fitted)
    with pytest.raises(fusion.InputError, match="too few for 2 habitats"):
        measure([np.ones((2, 8, 8))])


def test_sarcomas_have_a_habitat_of_fat_and_one_of_high_uptake(data, tmp_path):
    folder = data / "sts-pet-ct-mr"
    rows = pd.read_csv(folder / "manifest.csv").iloc[[1, 2, 11, 14, 17, 29, 49, 50]]
    for column in rows.columns[3:]:
        rows[column] = [folder / each for each in rows[column]]
    rows.to_csv(tmp_path / "manifest.csv", index=False)
    modalities = {"ct": {}, "pet": {}, "mr_t1": {"use": "mri"}}
    table = table_of(tmp_path / "manifest.csv", {"rim": 6}, modalities=modalities, **ONLY)
    names = [name for name in table["name"].values if name.endswith("_pet_mean")]
    pet, ct, t1 = (
        np.array([np.nanmean(feature(table, n.replace("pet", channel))) for n in names])
        for channel in ("pet", "ct", "mr_t1")
    )
    assert ct.min() < -10 and ct.argmin() == t1.argmax()  # Fat is bright in T1.
    assert pet.max() > 8 and ct[pet.argmax()] > 20
    assert views(table, "modality") == ["habitats"]
