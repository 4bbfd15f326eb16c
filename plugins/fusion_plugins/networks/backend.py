"""Imports Keras without TensorFlow's start-up messages. Always import it from here."""

import logging
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Worker processes share the GPU.
# Each session then has its own threads, so limiting extraction to one leaves training all cores.
os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "true")

# Some messages are written to the descriptor before any log level is read.
_stderr, _nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
try:
    os.dup2(_nowhere, 2)
    import keras
    from keras import layers, ops
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
    os.close(_nowhere)

# TensorFlow mistakes the first calls of several models, as in folds, for one model's retracing.
logging.getLogger("tensorflow").addFilter(lambda record: "retracing" not in record.getMessage())

__all__ = ["keras", "layers", "ops"]
