"""Training steps run in an order that timing cannot change."""

import threading

import numpy as np
import pytest

pytest.importorskip("keras")
pytest.importorskip("tensorflow")

import tensorflow as tf

from fusion_plugins.segmenters.keras.loop import in_fixed_order


@pytest.mark.skipif(tf.config.get_visible_devices("GPU"), reason="A GPU has its own order.")
def test_operations_run_as_written_and_in_one_thread():
    threads = []

    def term(x):
        threads.append(threading.get_ident())
        return x

    @tf.function(autograph=False)
    def step(x):
        terms = [tf.numpy_function(term, [x + n], "float32", stateful=False) for n in range(3)]
        # The optimiser would add the constants first, and so keep x.
        return tf.add_n(terms), (x + 1e8) + -1e8

    with in_fixed_order():
        total, rounded = step(tf.constant(np.float32(1)))
    assert (float(total), float(rounded)) == (6, 0)
    assert threads == threads[:1] * 3
    assert not tf.config.optimizer.get_experimental_options()["disable_meta_optimizer"]
