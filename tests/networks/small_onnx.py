"""ONNX networks such as a user might have exported, small enough to follow by hand."""

import numpy as np


def save_graph(file, nodes, shape, dtype="float32", outputs=("out",), weights=None, **options):
    """Save `nodes`, each (operator, inputs, output, attributes), which read the input `image`."""
    import onnx
    from onnx import helper, numpy_helper

    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        [helper.make_node(op, given, [name], **more) for op, given, name, more in nodes],
        "network",
        [helper.make_tensor_value_info(x, kind, shape) for x in options.pop("inputs", ["image"])],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(values, name) for name, values in (weights or {}).items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("custom", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    helper.set_model_props(model, options.pop("metadata", {}))
    onnx.save(model, file, **options)
    return file


def save_small_onnx(file, shape=("batch", 3, 16, 24), seed=0, **options):
    """Save a convolution with five filters, whose output is a map."""
    size = (5, shape[1], *[3] * (len(shape) - 2))
    kernel = np.random.default_rng(seed).normal(size=size).astype(options.get("dtype", "float32"))
    nodes = [("Conv", ["image", "kernel"], "edges", {}), ("Relu", ["edges"], "out", {})]
    return save_graph(file, nodes, shape, weights={"kernel": kernel}, **options)


def save_mirror(file, shape, **options):
    """Save a network whose features are its input, value by value."""
    nodes = [("Cast", ["image"], "real", {"to": 1}), ("Flatten", ["real"], "out", {})]
    return save_graph(file, nodes, shape, **options)
