"""Builds DINOv2 (Oquab et al. 2024, arXiv:2304.07193) from the tensor names of `transformers`."""

import math

import numpy as np

from fusion_plugins.networks.backend import layers, ops
from fusion_plugins.networks.loader import Array, Loader, Tensor, apply_with_weights

PATCH, HEAD_WIDTH = 14, 64


def dinov2(net: Loader, x: Tensor) -> list[Tensor]:
    """Build DINOv2 up to the class token after the last norm. The residual sum stays in float32."""
    name = "embeddings.patch_embeddings.projection"
    x = net.conv(net.standardise(x), name, activation=None, stride=PATCH, padded=False)
    _, side, _, width = x.shape
    x = ops.pad(ops.reshape(ops.cast(x, "float32"), (-1, side**2, width)), ((0, 0), (1, 0), (0, 0)))
    x = x + _positions(net, side)
    depth = net.config.get("num_hidden_layers", 12)
    for number in range(depth):
        layer = f"encoder.layer.{number}"
        context = asking = _norm(net, x, f"{layer}.norm1")
        if number == depth - 1:  # Nothing reads the other tokens' last values.
            x, asking = x[:, :1], context[:, :1]
        y = _attend(net, asking, context, f"{layer}.attention.attention")
        y = net.dense(y, f"{layer}.attention.output.dense", net[f"{layer}.layer_scale1.lambda1"])
        x = _add(x, y)
        y = ops.reshape(_norm(net, x, f"{layer}.norm2"), (-1, width))
        y = net.dense(y, f"{layer}.mlp.fc1")
        y = (ops.erf(y * 0.5**0.5) + 1.0) * 0.5 * y  # ops.gelu takes a slow, scalar erfc.
        y = net.dense(y, f"{layer}.mlp.fc2", net[f"{layer}.layer_scale2.lambda1"])
        x = _add(x, y)
    return [_norm(net, x, "layernorm")]


def _add(x: Tensor, rows: Tensor) -> Tensor:
    """Add a dense layer's output to `x`, reshaping it from one row a token.

    Dense layers work on a matrix of all tokens, because oneDNN then fuses them with what follows.
    """
    return x + ops.reshape(ops.cast(rows, "float32"), (-1, *x.shape[1:]))


def _attend(net: Loader, asking: Tensor, context: Tensor, name: str) -> Tensor:
    def heads(x: Tensor, part: str, scale: float = 1.0) -> Tensor:
        _, tokens, width = x.shape
        x = net.dense(ops.reshape(x, (-1, width)), f"{name}.{part}", scale)
        x = ops.reshape(x, (-1, tokens, width // HEAD_WIDTH, HEAD_WIDTH))
        return ops.transpose(x, (0, 2, 1, 3))

    keys = ops.transpose(heads(context, "key"), (0, 1, 3, 2))
    shares = ops.softmax(ops.matmul(heads(asking, "query", HEAD_WIDTH**-0.5), keys))
    mixed = ops.transpose(ops.matmul(shares, heads(context, "value")), (0, 2, 1, 3))
    return ops.reshape(mixed, (-1, asking.shape[2]))


def _norm(net: Loader, x: Tensor, name: str) -> Tensor:
    layer = layers.LayerNormalization(epsilon=1e-6, dtype="float32")
    return apply_with_weights(layer, x, [net[f"{name}.weight"], net[f"{name}.bias"]])


def _positions(net: Loader, side: int) -> Array:
    """Return the class token with its position, and the patches' positions resized to `side`."""
    learnt = net["embeddings.position_embeddings"][0]
    old = math.isqrt(len(learnt) - 1)
    resize = _bicubic(old, side)
    grid = np.einsum(
        "ya,xb,abc->yxc", resize, resize, learnt[1:].reshape(old, old, -1), optimize=True
    )
    first = learnt[:1] + net["embeddings.cls_token"][0]
    return np.concatenate([first, grid.reshape(side**2, -1)])[None]


def _bicubic(old: int, new: int) -> Array:
    """Return a (new, old) matrix of Keys' kernel with a = -0.75 and repeated edges, as in
    PyTorch.
    """
    places = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(places).astype(int)[:, None] + np.arange(-1, 3)
    d = np.abs(taps - places[:, None])
    shares = np.where(d <= 1, 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), shares)
    return matrix
