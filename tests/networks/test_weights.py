"""Where weights come from, and what happens when they are not there."""

import hashlib
import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import fusion
from fusion.features.cache.store import identity
from fusion_plugins.networks.weights import find
from tests.networks.make_references import pictures
from tests.networks.small_model import save_small_model

MOBILE = "timm/mobilenetv2_100.ra_in1k"
PICTURES = pictures(32, 32)


def small(name="mobilenetv2", **settings):
    return fusion.create(fusion.Extractor, name, size=32, **settings)


def python(code, **environment):
    command, environment = [sys.executable, "-c", code], {**os.environ, **environment}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(find(MOBILE).file.parent, tmp_path / "weights")


def test_a_folder_gives_the_same_features_and_is_pinned_by_content(folder):
    own = small(folder=folder)
    assert fusion.extract(PICTURES, own).equals(fusion.extract(PICTURES, small()))
    file = folder / "model.safetensors"
    revision = own.pinned()["revision"]
    assert revision.partition("+")[0] == hashlib.sha256(file.read_bytes()).hexdigest()
    save_file({**load_file(file), "bn1.bias": np.zeros(32, np.float32)}, file)
    with pytest.raises(fusion.InputError, match=f"not {revision[:64]}"):
        small(folder=folder, revision=revision).pinned()


def test_a_folders_config_is_part_of_its_revision(folder):
    (folder / "config.json").write_text("{}")
    before = find(folder).revision
    (folder / "config.json").write_text('{"pretrained_cfg": {"mean": [0, 0, 0]}}')
    with pytest.raises(fusion.InputError, match="revision"):
        find(folder, before)
    assert find(folder / "model.safetensors") == find(folder)


def test_precision_is_part_of_the_cache_key():
    keys = [identity(small(precision=each)) for each in ("float32", "bfloat16")]
    assert keys[0] != keys[1]
    assert identity(small()) in keys


def test_pinning_works_offline_without_tensorflow_and_running_is_quiet():
    code = f"""
import sys, fusion, numpy as np
def pinned(**settings):
    try:
        return fusion.create(fusion.Extractor, "mobilenetv2", **settings).pinned()
    except fusion.InputError as error:
        return str(error)
assert pinned()["revision"] == "{find(MOBILE).revision}"
assert "revision" not in pinned(revision=pinned()["revision"])
assert "could not be downloaded" in pinned(revision="0" * 40)
assert "could not be downloaded" in pinned(weights="nobody/nothing")
assert "tensorflow" not in sys.modules
print(fusion.extract([np.eye(9)], "mobilenetv2", size=32).shape)
"""
    done = python(code, HF_HUB_OFFLINE="1")
    assert (done.stdout, done.stderr) == ("(1, 1280)\n", "")


@pytest.mark.parametrize("fault", ["absent", "cut", "missing", "extra", "other"])
def test_wrong_weights_are_an_error(folder, fault):
    file = folder / "model.safetensors"
    tensors = load_file(file)
    if fault == "absent":
        file.unlink()
    elif fault == "cut":
        file.write_bytes(file.read_bytes()[:100_000])
    elif fault == "missing":
        save_file({k: v for k, v in tensors.items() if k != "blocks.1.1.bn2.bias"}, file)
    elif fault == "extra":
        save_file({**tensors, "blocks.1.1.se.weight": np.ones(3)}, file)
    with pytest.raises(fusion.InputError, match=r"no weights at|does not hold the weights"):
        fusion.extract(
            PICTURES, small("vgg16" if fault == "other" else "mobilenetv2", folder=folder)
        )


@pytest.mark.parametrize("name", ["vgg16", "resnet50", "densenet121", "inceptionv3", "mobilenetv2"])
def test_keras_weights_are_sought_where_keras_puts_them(name, tmp_path, monkeypatch):
    from fusion_plugins.networks.backend import keras

    asked = []

    def fail(name, *_, cache_subdir, **__):
        asked.append(tmp_path / cache_subdir / name)
        raise OSError("no connection")

    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setattr(keras.src.utils.file_utils, "get_file", fail)
    network = fusion.create(fusion.Extractor, name, weights="keras")
    with pytest.raises(fusion.InputError, match="no connection"):
        network.pinned()
    assert asked == [network.application.file]


def test_keras_weights_get_keras_preparation(tmp_path, monkeypatch):
    """A file in the format of Keras' download stands in for it."""
    from fusion_plugins.networks.backend import keras

    from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group  # isort: skip

    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    network = small("vgg16", weights="keras")
    network.application.file.parent.mkdir()
    keras.utils.set_random_seed(0)
    model = keras.applications.VGG16(weights=None, include_top=False, pooling="avg")
    with h5py.File(network.application.file, "w") as file:
        save_weights_to_hdf5_group(file, model)
    expected = np.asarray(model(keras.applications.vgg16.preprocess_input(PICTURES.astype("f4"))))
    np.testing.assert_allclose(fusion.extract(PICTURES, network), expected, atol=1e-4)
    assert network.pinned()["precision"] == "float32"


@pytest.mark.parametrize("colours", [1, 3])
def test_a_model_of_ones_own(tmp_path, colours):
    from fusion_plugins.networks.backend import keras

    file = save_small_model(tmp_path / "own.keras", colours)
    model, images = keras.saving.load_model(file), pictures(17, 24)[:, :16, :, :colours]
    given = (
        [fusion.as_image(x, ("y", "x", "channel"), channels="abc") for x in images]
        if colours == 3
        else images[..., 0]
    )
    settings = {"file": file, "input_range": (-1, 1), "channels": "together"}
    x = images.astype("f4") / 127.5 - 1
    np.testing.assert_allclose(fusion.extract(given, "keras_model", **settings), model(x), 1e-4)
    edges = np.mean(model.get_layer("edges")(x), axis=(1, 2))
    found = fusion.extract(given, "keras_model", layer="edges", **settings)
    np.testing.assert_allclose(found, edges, 1e-4)
    with pytest.raises(fusion.InputError, match="one of the layers"):
        fusion.extract(given, "keras_model", layer="edge", **settings)
    with pytest.raises(fusion.InputError, match="Set `input_range`"):
        fusion.extract(given, "keras_model", file=file, channels="together")


def test_a_model_within_the_model_is_refused_as_the_layer(tmp_path):
    from fusion_plugins.networks.backend import keras, layers

    base = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(4, 3)], name="base")
    pool = layers.GlobalAveragePooling2D(name="pool")
    keras.Sequential([keras.Input((8, 8, 3)), base, pool]).save(tmp_path / "own.keras")
    settings = {"file": tmp_path / "own.keras", "input_range": (0, 1)}
    with pytest.raises(fusion.InputError, match="follows it, among pool"):
        fusion.extract([np.eye(8)], "keras_model", layer="base", **settings)


def test_a_model_that_holds_code_is_refused(tmp_path):
    from fusion_plugins.networks.backend import keras, layers

    file = tmp_path / "own.keras"
    keras.Sequential([keras.Input((8, 8, 3)), layers.Lambda(lambda x: x * 2)]).save(file)
    with pytest.raises(fusion.InputError, match="would run code"):
        fusion.extract(PICTURES, "keras_model", file=file, input_range=(0, 1))
