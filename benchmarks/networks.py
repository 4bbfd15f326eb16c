"""Network features beside Keras' batched `predict` in float32, both on all cores.

    python -m benchmarks.networks [NAME ...]

The peer is the same architecture with the same weights, as Keras would hold it: with its batch
norms. It is handed ready pictures, whereas `fusion.extract` is also timed making them.
"""

import sys
from importlib import import_module

import numpy as np
from skimage import data

import fusion
from benchmarks.timing import race
from fusion_plugins.networks.backend import keras
from fusion_plugins.networks.loader import load
from fusion_plugins.networks.running import pooled
from fusion_plugins.networks.weights import find

NAMES = ("mobilenetv2", "resnet50", "densenet121", "inceptionv3", "vgg16", "dinov2")
COUNT = 32


def crops(side):
    """Half are stained tissue, and half are faint, as fluorescence often is."""
    random, sources = (
        np.random.default_rng(0),
        (data.immunohistochemistry(), data.astronaut() // 16),
    )
    corners = random.integers(512 - side, size=(COUNT, 2))
    return np.stack(
        [sources[n % 2][y : y + side, x : x + side] for n, (y, x) in enumerate(corners)]
    )


def compare(name):
    default = fusion.create(fusion.Extractor, name)
    module, _, function = default.architecture.partition(".")
    architecture = getattr(import_module(f"fusion_plugins.networks.{module}"), function)
    trunk = load(architecture, find(default.repository), default.size)
    peer = keras.Model(trunk.input, pooled(trunk.outputs[-1]))
    images = crops(default.size)
    ready, found = images.astype(np.float32) / 255, {}
    seconds = race(
        {
            "predict": lambda: found.update(peer=peer.predict(ready, batch_size=16, verbose=0)),
            "float32": lambda: fusion.extract(images, name, precision="float32"),
            "default": lambda: found.update(own=fusion.extract(images, default).to_numpy()),
        },
        rounds=2,
    )
    own, theirs = (x / np.linalg.norm(x, axis=1)[:, None] for x in (found["own"], found["peer"]))
    rates = ", ".join(f"{who} {COUNT / time:.0f}" for who, time in seconds.items())
    print(
        f"{name}: pictures a second: {rates} ({default.pinned()['precision']}); "
        f"{seconds['predict'] / seconds['default']:.1f} times; "
        f"lowest cosine {(own * theirs).sum(axis=1).min():.4f}",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        compare(name)
