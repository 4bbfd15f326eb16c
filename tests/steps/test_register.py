"""Known transforms are recovered, and failures are told."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.transform import AffineTransform
from sklearn.metrics import mutual_info_score
from typer.testing import CliRunner

import fusion
from fusion.cli.app import app
from fusion.testing import check
from fusion_plugins.steps.registration.refinement import mutual_information
from fusion_plugins.steps.registration.step import Register
from tests.features.cohorts import image_cohort, table_of

SHAPE = (120, 140)
TRUTHS = {
    "translation": {"translation": (11.4, -7.7)},
    "rigid": {"translation": (-6.3, 4.5), "rotation": 0.2},
    "similarity": {"translation": (5.5, 8.2), "rotation": -0.15, "scale": 1.12},
    "affine": {"translation": (5.5, -3.2), "rotation": 0.1, "scale": (0.9, 0.96), "shear": 0.04},
}


def about_middles(shape=SHAPE, other=SHAPE, **settings):
    ours, theirs = (AffineTransform(translation=np.subtract(s, 1) / 2) for s in (shape, other))
    return (ours.inverse + AffineTransform(**settings) + theirs).params


def pair(matrix, shape=SHAPE, other=SHAPE, contrast=lambda x: x, seed=0):
    """Two noisy views of one larger scene. `matrix` leads from the first to the second."""
    rng = np.random.default_rng(seed)
    margin = np.array(shape) // 2
    scene = ndimage.gaussian_filter(rng.normal(size=shape + 2 * margin), 1.8)
    scene /= scene.std()
    fixed = scene[tuple(map(slice, margin, margin + shape))]
    back = np.linalg.inv(matrix)
    moving = ndimage.affine_transform(scene, back[:-1, :-1], back[:-1, -1] + margin, other)
    return [each + rng.normal(0, 0.1, each.shape) for each in (fixed, contrast(moving))]


def image(pixels, **settings):
    return fusion.as_image(pixels, "zyx"[-pixels.ndim :], **settings)


def worst_error(step, fixed, moving, truth):
    """In the fixed image's pixels."""
    matrix, quality = step.find([fixed], [moving])
    assert quality > step.min_quality
    points = np.vstack([np.indices(fixed.shape).reshape(fixed.ndim, -1), np.ones(fixed.size)])
    return np.linalg.norm(np.linalg.solve(truth, matrix) @ points - points, axis=0).max()


@pytest.mark.parametrize("method", ["mutual_information", "lucas_kanade"])
@pytest.mark.parametrize("transform", TRUTHS)
def test_known_transform(method, transform):
    truth = about_middles(**TRUTHS[transform])
    step = Register(method=method, transform=transform)
    assert worst_error(step, *map(image, pair(truth)), truth) < 0.25


@pytest.mark.parametrize("contrast", [np.negative, np.abs, lambda x: 5 * np.maximum(x - 1, 0)])
def test_unlike_contrasts_by_default(contrast):
    truth = about_middles(**TRUTHS["affine"])
    assert worst_error(Register(), *map(image, pair(truth, contrast=contrast)), truth) < 0.5


@pytest.mark.parametrize(
    ("other", "scale", "sizes"),
    [
        ((50, 90), 0.5, ({"spacing": {"y": 1, "x": 1}, "unit": "µm"}, 0.002)),
        ((240, 280), 2, None),
        ((80, 90), 1, None),
    ],
)
def test_other_sizes(other, scale, sizes):
    truth = about_middles(other=other, scale=scale, rotation=0.1, translation=(3, -2))
    fixed, moving = pair(truth, other=other)
    stated = {"spacing": dict.fromkeys("yx", sizes[1]), "unit": "mm"} if sizes else {}
    images = image(fixed, **(sizes[0] if sizes else {})), image(moving, **stated)
    assert worst_error(Register(transform="rigid"), *images, truth) < 0.5


def test_any_rotation_when_asked():
    truth = about_middles(rotation=2.5)
    step = Register(transform="rigid", max_rotation=180)
    assert worst_error(step, *map(image, pair(truth)), truth) < 0.25


@pytest.mark.parametrize("method", ["mutual_information", "lucas_kanade"])
def test_volume(method):
    shape, truth = (24, 40, 40), np.eye(4)
    truth[:3, :3] = Rotation.from_rotvec([0.1, 0.04, -0.03]).as_matrix()
    truth[:3, 3] = 1.5, 3.2, -4.4
    step = Register(method=method, transform="rigid")
    assert worst_error(step, *map(image, pair(truth, shape, shape)), truth) < 0.5


def test_mutual_information_and_its_slope():
    rng = np.random.default_rng(0)
    fixed, noise, direction = rng.normal(size=(3, 20_000))
    moving = 0.6 * fixed + 0.8 * noise
    value, slope = mutual_information(fixed, moving)
    binned = mutual_info_score(*np.rint(np.array([fixed, moving]) * 2).astype(int))
    assert value == pytest.approx(binned, rel=0.1)
    nudged, _ = mutual_information(fixed, moving + 1e-6 * direction)
    assert (nudged - value) / 1e-6 == pytest.approx(slope @ direction, rel=1e-2)


def shifted():
    fixed, moving = pair(about_middles(translation=(10, -20)))
    numbers = np.zeros(SHAPE, int)
    numbers[40:60, 30:50] = 7
    mask = image(numbers > 0).assign_coords(object=(("y", "x"), numbers))
    images = {"he": image(fixed), "shg": image(moving), "tpef": image(-moving)}
    return fusion.Sample("one", images, {"tpef": mask})


def test_channels_masks_and_patches_move_together():
    after = Register(transform="translation").apply(shifted())
    shared, drawn = np.zeros((2, *SHAPE), bool)
    shared[:-10, 20:], drawn[30:50, 50:70] = True, True
    assert (after.masks["he"].values == shared).all()
    assert (after.masks["shg"].values == shared).all()
    assert (after.masks["tpef"].values == drawn).all()
    assert (after.masks["tpef"].coords["object"].values == 7 * drawn).all()
    assert (after.images["he"] + after.images["tpef"]).values[shared].std() < 0.16
    assert after.findings["registration overlap of shg"] == pytest.approx(shared.mean())
    patches = fusion.create(fusion.Step, "tiles").apply(after).patches
    assert patches["he"] == patches["shg"] == patches["tpef"]


@pytest.mark.parametrize(("marked", "plain"), [("he", "shg"), ("shg", "he")])
def test_what_the_values_mean_stays_with_each_channel(marked, plain):
    meaning, sample = {"mean_only": True, "is_ratio": True, "value_unit": "ns"}, shifted()
    images = {**sample.images, marked: sample.images[marked].assign_attrs(meaning)}
    masks = {"tpef": sample.masks["tpef"].assign_attrs(of_objects=True)}
    after = Register(transform="translation").apply(replace(sample, images=images, masks=masks))
    assert after.images[marked].attrs.items() >= meaning.items()
    assert not meaning.keys() & after.images[plain].attrs.keys()
    assert [name for name, mask in after.masks.items() if mask.attrs.get("of_objects")] == ["tpef"]


@pytest.mark.parametrize(("first", "owner"), [("he", "shg"), ("shg", "shg"), ("shg", "he")])
def test_a_drawn_mask_goes_with_the_channel_that_it_is_named_for(first, owner):
    sample = shifted()
    images = {first: sample.images[first], **sample.images}
    drawn = sample.masks["tpef"]
    sample = fusion.Sample("one", images, {f"{owner}_mask": drawn})
    after = Register(fixed="he", transform="translation").apply(sample).masks[f"{owner}_mask"]
    expected = drawn.values if owner == "he" else np.roll(drawn.values, (-10, 20), (0, 1))
    assert (after.values == expected).all()


@pytest.mark.parametrize("slices", [1, 2, 4])
def test_thin_stacks(slices):
    noise = np.random.default_rng(0).normal(size=(slices, 200, 200))
    fixed = ndimage.gaussian_filter(noise, (1, 3, 3))
    sides = ([fusion.as_image(each, "zyx")] for each in (fixed, np.roll(fixed, (4, -3), (1, 2))))
    matrix, quality = Register(transform="translation").find(*sides)
    assert matrix[:3, 3] == pytest.approx([0, 4, -3], abs=0.1)
    assert quality > 2


def test_contract_with_masks_and_undefined_pixels():
    sample = shifted()
    sample.images["shg"].values[:30, :30] = np.nan
    check(Register(transform="rigid"), [sample])


@pytest.mark.parametrize("seed", range(4))
def test_failure_is_never_silent(seed):
    other = pair(np.eye(3), seed=seed)[1] if seed else np.zeros(SHAPE)
    sample = fusion.Sample("odd", {"he": shifted().images["he"], "shg": image(other)})
    with pytest.raises(fusion.InputError, match="'odd', shg could not be registered to he"):
        Register().apply(sample)
    if not seed:
        assert not any(m.any() for m in Register(failed="exclude").apply(sample).masks.values())


@pytest.mark.parametrize(("modalities", "first"), [({}, 1), ({"c": "generic"}, 2)])
def test_no_other_channel_stands_in_for_a_missing_first(tmp_path, modalities, first):
    scenes = [pair(np.eye(3), seed=row)[0].astype(np.float32) for row in range(3)]
    columns = {n: lambda row, n=n: None if n == " ac"[row] else scenes[row] for n in "abc"}
    manifest = image_cohort(tmp_path, 3, **columns)
    study = {"modalities": modalities, "features": {"f": "base_texture"}}
    step = {"use": "register", "transform": "translation"}
    with pytest.raises(fusion.InputError, match="lacks the first channel"):
        table_of(manifest, steps=[step], **study)
    table = table_of(manifest, steps=[step | {"failed": "exclude"}], **study)
    measured = table["subject"].values[np.isfinite(table.values).any(axis=1)]
    assert set(measured) == {"P0", "P1", "P2"} - {f"P{first}"}


def test_a_sample_without_an_image_can_be_excluded():
    sample = fusion.Sample("lone", {"he": shifted().images["he"]})
    step = Register(failed="exclude")
    after = step.apply(sample)
    assert not after.masks["he"].any()
    assert not step.explain({"lone": (sample, after)})


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"fixed": "cars"}, {}, "no channel 'cars'"),
        ({"moving": "he"}, {}, "nothing to register"),
        ({}, {"patches": {"he": []}}, "before the step that makes the patches"),
        ({}, {"images": {"a": image(np.ones((9, 9))), "b": image(np.ones((9, 9, 9)))}}, "volumes"),
    ],
)
def test_bad_input(settings, change, message):
    with pytest.raises(fusion.InputError, match=message):
        Register(**settings).apply(replace(shifted(), **change))


def test_real_pair_lands_on_its_reference(data):
    he, shg, truth = (
        fusion.read_image(data / "shg-he-pairs" / folder / "X03Y07.tif")
        for folder in ("he", "shg", "truth")
    )
    colours = {f"he_{name}": he.sel(channel=name, drop=True) for name in he.channel.values}
    after = Register().apply(fusion.Sample("core", {"shg": shg, **colours}))
    grey = np.mean([after.images[name].values for name in colours], axis=0)
    middle = np.s_[100:-100, 100:-100]
    assert np.corrcoef(grey[middle].ravel(), truth.values[middle].ravel())[0, 1] > 0.8


def test_from_the_command_line(tmp_path):
    rows = ["he,shg"]
    for n in range(2):
        fixed, moving = np.clip(
            np.multiply(pair(about_middles(translation=(9, 9)), seed=n), 30) + 128, 0, 255
        ).astype(np.uint8)
        Image.fromarray(np.dstack([fixed, fixed // 2, fixed // 3])).save(tmp_path / f"he{n}.png")
        Image.fromarray(moving).save(tmp_path / f"shg{n}.png")
        rows.append(f"he{n}.png,shg{n}.png")
    (tmp_path / "m.csv").write_text("\n".join(rows))
    options = "--modality he=he --step register:fixed=he,transform=rigid --tile 50 --no-cache"
    options += " --extractor base_texture --jobs 1 --out"
    arguments = ["extract", str(tmp_path / "m.csv"), *options.split(), str(tmp_path / "f.csv")]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    means = pd.read_csv(tmp_path / "f.csv").filter(regex="(?i)(he_red|shg).*mean$")
    assert means.shape == (8, 2)
    assert np.abs(means.iloc[:, 0] - means.iloc[:, 1]).max() < 0.5
