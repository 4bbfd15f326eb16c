"""Loads models that are already in Keras: its own ImageNet networks, and a user's file."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from fusion import InputError, Range
from fusion_plugins.networks.weights import Weights, find


class Application(NamedTuple):
    """One of `keras.applications`."""

    module: str
    name: str
    ending: str = "notop"

    @property
    def file(self) -> Path:
        """The file in which Keras keeps this network's ImageNet weights."""
        stem = "densenet121" if self.module == "densenet" else self.module
        home = Path(os.environ.get("KERAS_HOME", "~/.keras")).expanduser()
        return home / "models" / f"{stem}_weights_tf_dim_ordering_tf_kernels_{self.ending}.h5"

    def weights(self, revision: str | None) -> Weights:
        if not self.file.is_file():
            try:
                self._model("imagenet", 224)
            except Exception as error:  # Keras raises a bare Exception when a download fails.
                raise InputError(
                    f"Keras could not download its weights of {self.name} ({error}). Check the "
                    f"connection, put the file at {self.file}, or leave `weights` unset."
                ) from error
        return find(self.file, revision)

    def load(self, weights: Weights, size: int) -> Any:
        """Return a model that takes pictures from 0 to 1, and prepares them as these weights
        expect.
        """
        from fusion_plugins.networks.backend import keras

        try:
            model = self._model(str(weights.file), size)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{weights.file} does not hold the weights of {self.name}. Delete it, and Keras "
                "will download it again."
            ) from error
        pictures = keras.Input((size, size, 3))
        prepare = getattr(keras.applications, self.module).preprocess_input
        return keras.Model(pictures, model(prepare(pictures * 255.0)))

    def _model(self, weights: str, size: int) -> Any:
        from fusion_plugins.networks.backend import keras

        make = getattr(keras.applications, self.name)
        return make(weights=weights, include_top=False, input_shape=(size, size, 3))


def load_own(weights: Weights, layer: str | None, input_range: Range, size: int) -> Any:
    """Load a user's model, adapted to take pictures from 0 to 1.

    `size` is the side of the picture if the model does not fix one.
    """
    from fusion_plugins.networks.backend import keras

    file = weights.file
    try:
        model = keras.saving.load_model(file, compile=False, safe_mode=True)
        inputs, outputs = model.inputs, model.outputs
    except Exception as error:  # Each layer reads its part of the file, with errors of its own.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"{file} cannot be loaded ({cause}). Save a built model of Keras' own layers: Lambda "
            "and custom layers would run code from the file."
        ) from error
    shape = inputs[0].shape
    if len(inputs) != 1 or len(shape) != 4 or shape[3] not in (1, 3):
        raise InputError(
            f"{file} takes {[each.shape[1:] for each in inputs]}. Save a model with one input, "
            "of shape (y, x, 1) or (y, x, 3)."
        )
    names = [each.name for each in model.layers if not isinstance(each, keras.Model)]
    if layer not in names and any(each.name == layer for each in model.layers):
        raise InputError(
            f"In {file}, {layer} is a model within the model, which cannot be read out. Set "
            f"`layer` to the pooling that follows it, among {', '.join(names)}."
        )
    if layer not in (None, *names) or (layer is None and len(outputs) > 1):
        raise InputError(f"Set `layer` to one of the layers of {file}: {', '.join(names)}.")
    model = keras.Model(inputs[0], outputs[0] if layer is None else model.get_layer(layer).output)
    pictures = keras.Input((shape[1] or size, shape[2] or size, shape[3]))
    low, high = input_range
    return keras.Model(pictures, model(pictures * (high - low) + low))
