"""The Tversky loss plus the weighted cross-entropy, from sums that add up over tiles."""

from fusion_plugins.networks.backend import ops
from fusion_plugins.segmenters.keras.architectures import Tensor
from fusion_plugins.segmenters.keras.settings import Network


def sums(target: Tensor, logits: Tensor) -> Tensor:
    """Sum the overlap, predicted area, true area, cross-entropy and pixels, as (5, outputs).

    Both are (..., outputs). `target` is each pixel's weight, negative on the background.
    """
    truth, scores = ops.cast(target > 0, "float32"), ops.sigmoid(logits)
    entropy = ops.abs(target) * (ops.softplus(logits) - truth * logits)
    parts = (scores * truth, scores, truth, entropy, ops.ones_like(truth))
    return ops.stack([ops.sum(x, axis=tuple(range(len(x.shape) - 1))) for x in parts])


def loss(network: Network, totals: Tensor) -> Tensor:
    """Return the mean loss over the outputs. See Salehi et al. 2017, arXiv:1706.05721."""
    overlap, predicted, true, entropy, pixels = (totals[row] for row in range(5))
    share = network.false_positives
    index = (overlap + 1) / (share * predicted + (1 - share) * true + 1)
    return ops.mean(network.tversky * (1 - index) + network.cross_entropy * entropy / pixels)
