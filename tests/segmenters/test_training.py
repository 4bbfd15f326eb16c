"""The networks learn, stop, search and resume."""

import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from safetensors.numpy import load_file
from scipy.ndimage import gaussian_filter
from skimage.filters import threshold_otsu

import fusion
from tests.segmenters.discs import example, lesson

pytest.importorskip("keras")

from fusion_plugins.segmenters.keras.loop import Course
from fusion_plugins.segmenters.keras.loss import loss, sums
from fusion_plugins.segmenters.keras.model_file import NAME, read_tensors, write_tensors
from fusion_plugins.segmenters.keras.patches import prepare

pytestmark = pytest.mark.slow

SMALL = {"depth": 2, "epochs": 5, "least_steps": 20, "rate": 0.01}
TINY = {"depth": 1, "width": 2, "least_steps": 1}
KILLED = f"""
import os, signal, sys, pathlib, fusion
from tests.segmenters.discs import lesson

def die(stage, done, total):
    if stage == "Training" and done == 50:
        os.kill(os.getpid(), signal.SIGKILL)

fusion.create(fusion.Segmenter, "unet", **{SMALL}).fit(lesson(pathlib.Path(sys.argv[1]), die))
"""


def unet(**settings):
    return fusion.create(fusion.Segmenter, "unet", **settings)


def dice(found, true):
    return 2 * (found & true).sum() / (found.sum() + true.sum())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    given = lesson(tmp_path_factory.mktemp("trained"))
    return given, unet(**SMALL).fit(given)


def test_it_learns_what_no_threshold_can(trained):
    unseen = [example(seed, (70, 90)) for seed in range(100, 106)]
    true, images = np.array([x.masks for x in unseen]), np.array([x.image for x in unseen])
    found = np.array([unet().cut(unet().predict(image, trained[0].folder)) for image in images])
    assert dice(found, true) > 0.85
    assert max(dice(images > level, true) for level in range(300, 1500, 50)) < 0.6


def test_the_curves_describe_the_stored_model(trained):
    given, (curves,) = trained
    kept = curves.table.loc[curves.table.validation_loss.idxmin()]
    found = np.array([unet().predict(x.image, given.folder) > 0.5 for x in given.validation])
    true = np.array([x.masks for x in given.validation])
    assert kept.validation_dice == pytest.approx(dice(found, true), abs=2e-3)
    expected = 0.01 / (1 + np.exp(12 * (curves.table.epoch / 5 - 0.7)))
    np.testing.assert_allclose(curves.table.rate, expected, rtol=1e-4)
    curves.draw(figure := Figure())
    assert len(figure.axes) == 2


def test_a_killed_process_resumes_and_ends_as_if_it_had_not_been(trained, tmp_path):
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", KILLED, tmp_path], cwd=root, check=False)
    assert done.returncode == -signal.SIGKILL
    steps = []
    given = lesson(tmp_path, lambda stage, done, total: steps.append((stage, done, total)))
    unet(**SMALL).fit(given)
    assert [x[1:] for x in steps if x[0] == "Training"] == [(n, 100) for n in range(41, 101)]
    image = example(100).image
    resumed, unbroken = (unet().predict(image, x.folder) for x in (given, trained[0]))
    # Processes with different numbers of threads round differently.
    assert np.abs(resumed - unbroken).mean() < 0.01


def test_resuming_restores_every_variable(tmp_path):
    network = unet(**TINY, epochs=3)
    material = prepare(network, lesson(tmp_path))
    for name, stops in (("straight", [3]), ("broken", [1, 3])):
        for stop in stops:
            Course(network, material, 0, tmp_path / name).run(stop, lambda done, total: None)
    straight, broken = load_file(tmp_path / "straight"), load_file(tmp_path / "broken")
    for name, value in straight.items():
        np.testing.assert_allclose(broken[name], value, atol=1e-6)


def test_it_stops_early_and_keeps_the_best_epoch(tmp_path):
    given = lesson(tmp_path)
    given = replace(given, validation=[replace(x, masks=~x.masks) for x in given.validation])
    network = unet(depth=1, width=4, patience=2, rate=0.02, tversky=0)
    table = network.fit(given)[0].table
    assert len(table) == table.validation_loss.idxmin() + 3 < network.epochs
    scores = np.array([network.predict(x.image, given.folder) for x in given.validation], float)
    true = np.array([x.masks for x in given.validation])
    weights = np.abs([x.target for x in prepare(network, given).validation])
    entropy = -(weights * np.log(np.where(true, scores, 1 - scores))).mean()
    assert entropy == pytest.approx(table.validation_loss.min(), rel=1e-3)


def test_hyperband_trains_its_best_trial_on_and_replays_from_checkpoints(tmp_path, capsys):
    network, stages = unet(**TINY, epochs=2, search=1), []
    curves, search = network.fit(lesson(tmp_path))
    assert curves.table.validation_loss[0] == search.table.validation_loss.min()
    again = network.fit(lesson(tmp_path, lambda stage, done, total: stages.append(stage)))
    assert again[1].table.equals(search.table)
    assert set(stages) == {"Preparing images"}
    assert not capsys.readouterr().out


def test_hyperband_gives_good_settings_more_epochs():
    from fusion_plugins.segmenters.keras.search import hyperband

    trials = hyperband(unet(search=9), 0, lambda x, epochs, _: abs(np.log(x.rate / 0.002)))
    first = [x for x in trials if x["epochs"] == 1]
    best = min(first, key=lambda x: x["validation_loss"])
    assert len(first) >= 9
    assert [x["epochs"] for x in trials if x["rate"] == best["rate"]] == [1, 3, 9]


def test_the_loss_equals_keras_own():
    from fusion_plugins.networks.backend import keras, ops

    random = np.random.default_rng(0)
    logits, weights = random.normal(0, 3, (2, 2, 99, 99, 1)).astype(np.float32)
    true, weights = np.float32(random.random(logits.shape) < 0.2), 1 + np.abs(weights)
    totals = sums(ops.array(weights * (2 * true - 1)), ops.array(logits))
    # Keras' alpha multiplies the false positives.
    tversky = keras.losses.tversky(true, ops.sigmoid(logits), alpha=0.3, beta=0.7)
    entropy = keras.losses.BinaryCrossentropy(from_logits=True)(true, logits, weights[..., 0])
    found = loss(unet(cross_entropy=0, false_positives=0.3), totals)
    assert float(found) == pytest.approx(float(tversky), abs=5e-4)
    assert float(loss(unet(tversky=0), totals)) == pytest.approx(float(entropy), rel=1e-4)


def test_types_units_and_missing_pixels_change_little(trained):
    folder, image = trained[0].folder, example(100).image
    scores = unet().predict(image, folder)
    for other in ((image // 8).astype(np.uint8), image * 1e-9 - 5, image.astype(np.float16)):
        assert np.abs(unet().predict(other, folder) - scores).mean() < 2e-3
    holed = image.astype(np.float32)
    holed[:, :5], holed[:, 5, 0] = np.nan, np.inf
    found = unet().predict(holed, folder)
    assert not found[:, :5].any()
    assert np.abs(found - scores)[:, 10:].mean() < 5e-3
    for odd in (image > 800, image[:, :1, :1], image * np.nan):
        assert np.isfinite(unet().predict(odd, folder)).all()


@pytest.mark.parametrize("gain", [1, 1e-3])
def test_an_image_of_noise_stays_empty(trained, gain):
    random = np.random.default_rng(0)
    white = random.normal(300, 60, (128, 128))
    for noise in (white, gaussian_filter(white, 3), *(random.poisson(m, (99, 99)) for m in (1, 9))):
        assert not unet().cut(unet().predict(gain * noise[None], trained[0].folder)).any()


def test_a_denoised_slice_without_objects_stays_empty(trained):
    full = example(100)
    blotches = gaussian_filter(np.random.default_rng(0).normal(300, 200, (1, 64, 64)), (0, 3, 3))
    found = unet().cut(unet().predict_stack(np.array([blotches, full.image]), trained[0].folder))
    assert not found[:, 0].any()
    assert dice(found[:, 1], full.masks) > 0.8


def test_the_training_range_leaves_an_empty_image_empty(tmp_path):
    network = unet(**SMALL, scaling="training")
    network.fit(given := lesson(tmp_path))
    noise = np.random.default_rng(0).normal(300, 60, (1, 64, 64))
    assert not network.cut(network.predict(noise, given.folder)).any()
    unseen = example(100)
    assert dice(network.cut(network.predict(unseen.image, given.folder)), unseen.masks) > 0.8


def test_otsu_cuts_where_scikit_image_does():
    random = np.random.default_rng(0)
    scores = np.float32([0, 1, *random.beta(2, 30, 5000), *random.beta(9, 15, 900)])
    found = unet(threshold="otsu").cut(scores)
    assert (found != (scores > threshold_otsu(scores) + 0.5 / 256)).sum() == 0
    assert not unet(threshold="otsu").cut(np.full(9, 0.01, np.float32)).any()


def test_bad_models_and_images_are_refused(trained, tmp_path):
    image, file = example(0).image, tmp_path / NAME
    with pytest.raises(fusion.InputError, match="trained on 1 channels, and this image has 2"):
        unet().predict(image.repeat(2, 0), trained[0].folder)
    with pytest.raises(fusion.InputError, match="no trained network"):
        unet().predict(image, tmp_path)
    header, arrays = read_tensors(trained[0].folder / NAME, "")
    for change, cause in (
        ({"format": 3}, "has format 3"),
        ({"layers": [["Lambda", {}, [0]]]}, "does not describe a network"),
    ):
        write_tensors(file, header | change, arrays)
        with pytest.raises(fusion.InputError, match=cause):
            unet().predict(image, tmp_path)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(fusion.InputError, match="cannot be read"):
        unet().predict(image, tmp_path)
