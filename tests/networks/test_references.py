"""The networks, with their real weights, against timm and transformers."""

import numpy as np
import pytest
from safetensors import safe_open
from skimage import data

import fusion
from fusion_plugins.networks.pictures import pictures_of
from fusion_plugins.networks.weights import find
from tests.networks.make_references import FILE, TIMM, pictures

pytestmark = pytest.mark.slow

CATS = range(281, 286)  # ImageNet's tabby, tiger, Persian, Siamese and Egyptian cats.


def cosines(found, name):
    with np.load(FILE) as references:
        found, expected = np.asarray(found), references[name].astype(float)
    lengths = np.linalg.norm(found, axis=1), np.linalg.norm(expected, axis=1)
    np.testing.assert_allclose(*lengths, rtol=0.03)
    return (found * expected).sum(axis=1) / lengths[0] / lengths[1]


@pytest.mark.parametrize("name", [*TIMM, "dinov2"])
@pytest.mark.parametrize(("precision", "least"), [("float32", 0.99999), ("bfloat16", 0.995)])
def test_features_are_the_reference(name, precision, least):
    network = fusion.create(fusion.Extractor, name, precision=precision)
    found = fusion.extract(pictures(network.size, network.size), network)
    assert cosines(found, name).min() >= least
    if name in TIMM and name != "vgg16":
        head = "fc" if name in ("resnet50", "inceptionv3") else "classifier"
        features = fusion.extract([data.cat()], network).to_numpy()[0]
        assert dense(network.repository, head, features).argmax() in CATS


def dense(repository, layer, x):
    tensors = safe_open(find(repository).file, "np")
    weight, bias = (tensors.get_tensor(f"{layer}.{part}") for part in ("weight", "bias"))
    return weight.reshape(len(bias), -1) @ x.astype(np.float32) + bias


def test_vgg16_calls_the_cat_a_cat():
    """Its classifier reads the last map, not the map's mean."""
    from fusion_plugins.networks.convolutional import vgg16
    from fusion_plugins.networks.loader import load

    name, cat = "timm/vgg16.tv_in1k", data.cat()
    colours = dict(zip("rgb", np.moveaxis(cat, 2, 0), strict=True))
    region = fusion.Region(cat[..., 0], cat[..., 0] >= 0, (1, 1), colours, {}, ((0, 255),) * 3)
    picture = next(pictures_of(region, (224, 224, 3), 1))
    x = np.asarray(load(vgg16, find(name))(picture[None])[-1])[0].transpose(2, 0, 1).ravel()
    for layer in ("pre_logits.fc1", "pre_logits.fc2"):
        x = dense(name, layer, x).clip(0)
    assert dense(name, "head.fc", x).argmax() in CATS


def test_a_trunk_takes_any_size_and_can_be_trained():
    from fusion_plugins.networks.backend import keras, ops
    from fusion_plugins.networks.convolutional import resnet
    from fusion_plugins.networks.loader import load

    trunk = load(resnet, find("timm/resnet34.a1_in1k"))
    x = pictures(75, 130).astype(np.float32) / 255
    stages = [np.asarray(each) for each in trunk(x)]
    sizes = [(38, 65, 64), (19, 33, 64), (10, 17, 128), (5, 9, 256), (3, 5, 512)]
    assert [each.shape[1:] for each in stages] == sizes
    assert cosines(np.hstack([s.mean(axis=(1, 2)) for s in stages]), "resnet34").min() > 0.99999

    model = keras.Model(trunk.input, ops.mean(trunk.outputs[1], axis=(1, 2)))
    model.compile("sgd", "mse", run_eagerly=True)
    before = model.get_weights()
    model.train_on_batch(x, np.zeros((2, 64)))
    assert any("moving_mean" in each.path for each in model.weights)
    assert all((old != new).any() for old, new in zip(before, model.get_weights(), strict=True))
