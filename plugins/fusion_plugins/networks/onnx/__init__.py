"""Runs a network from an ONNX file. Nothing here imports Keras or TensorFlow."""
