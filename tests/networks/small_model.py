"""Keras models such as a user might have trained."""

import numpy as np


def save_small_model(file, colours=3):
    from fusion_plugins.networks.backend import keras, layers

    model = keras.Sequential(
        [
            keras.Input((16, 24, colours)),
            layers.Conv2D(5, 3, activation="relu", name="edges"),
            layers.BatchNormalization(),
            layers.Dropout(0.5),
            layers.GlobalAveragePooling2D(),
            layers.Dense(2),
        ]
    )
    random = np.random.default_rng(0)
    model.set_weights([random.uniform(0.1, 1, each.shape) for each in model.weights])
    model.save(file)
    return file


def export_mobilenet(file, size=224):
    """Export the network of the extractor `mobilenetv2` as ONNX, by Keras' own export."""
    from fusion_plugins.networks.convolutional import mobilenetv2
    from fusion_plugins.networks.loader import load
    from fusion_plugins.networks.weights import find

    model = load(mobilenetv2, find("timm/mobilenetv2_100.ra_in1k"), size, fold=True)
    model(np.zeros((1, size, size, 3), np.float32))  # Keras exports only a model that has run.
    model.export(file, format="onnx", verbose=False)
    return file
