"""Runs a Keras model for its features."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fusion_plugins.networks.backend import keras, ops
from fusion_plugins.networks.batches import GPU_BATCH, Running
from fusion_plugins.networks.loader import Array, Tensor


def pooled(x: Tensor) -> Tensor:
    """Average over all axes between the batch and the features."""
    x = ops.cast(x, "float32")
    return ops.mean(x, axis=tuple(range(1, len(x.shape) - 1))) if len(x.shape) > 2 else x


def running(model: Any) -> Running:
    """Prepare a model, whose input has a known shape, to give its last output pooled."""
    model = keras.Model(model.inputs[0], pooled(model.outputs[-1]))
    shape, width = model.input_shape[1:], model.output_shape[-1]
    if keras.backend.backend() != "tensorflow":
        return Running(lambda x: ops.convert_to_numpy(model(x)), GPU_BATCH, shape, width)
    return Running(*_freeze(model), shape, width)


def _freeze(model: Any) -> tuple[Callable[[Array], Any], int]:
    """Freeze a model into a graph with constant weights, which runs on the thread that calls it.

    With constants, oneDNN fuses each convolution with its bias, shortcut and activation, and lays
    out its kernel once. One picture at a time keeps the activations in the processor's cache.
    """
    import tensorflow as tf

    batch = GPU_BATCH if tf.config.list_physical_devices("GPU") else 1
    shape = (batch, *model.input_shape[1:])
    state = [
        [tf.convert_to_tensor(variable) for variable in variables]
        for variables in (model.trainable_variables, model.non_trainable_variables)
    ]
    apply = tf.function(
        lambda x: model.stateless_call(*state, x, training=False)[0], autograph=False
    )
    traced = apply.get_concrete_function(tf.TensorSpec(shape)).graph
    captured = {inner.name: outer.numpy() for outer, inner in traced.captures}
    with tf.Graph().as_default() as graph:
        pictures = tf.compat.v1.placeholder("float32", shape)
        inputs = {name: tf.constant(value) for name, value in captured.items()}
        (features,) = tf.import_graph_def(
            traced.as_graph_def(),
            {**inputs, traced.inputs[0].name: pictures},
            [traced.outputs[0].name],
        )
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1, allow_soft_placement=True
    )
    session = tf.compat.v1.Session(graph=graph, config=config)

    def call(values: Array) -> Any:
        return session.run(features, {pictures: values})

    call(np.zeros(shape, np.float32))  # The first call optimises the graph.
    return call, batch
