"""A Keras model such as a user might have trained."""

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
