"""Builds the convolutional architectures, without their classifiers, from timm's tensor names."""

from collections.abc import Iterator
from itertools import count, takewhile

from fusion_plugins.networks.loader import Loader, Tensor


def vgg16(net: Loader, x: Tensor) -> list[Tensor]:
    """Build VGG16 (Simonyan and Zisserman 2015, arXiv:1409.1556)."""
    net.exact = 1  # The next four convolutions are 40% of the work, too much for float32.
    x, stages = net.standardise(x), []
    for places in ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)):
        for place in places:
            x = net.conv(x, f"features.{place}")
        stages.append(x := net.max_pool(x, 2))
    return stages


def resnet(net: Loader, x: Tensor) -> list[Tensor]:
    """Build a ResNet of any depth (He et al. 2016, arXiv:1512.03385).

    Its five stages have from 1/2 to 1/32 of the picture's size.
    """
    stages = [net.conv(net.standardise(x), "conv1", "bn1", stride=2)]
    x = net.max_pool(stages[0], 3, padded=True)
    for stage in range(1, 5):
        for number, block in enumerate(_blocks(net, f"layer{stage}.", "conv1")):
            x = _residual(net, x, block, 2 if stage > 1 and number == 0 else 1)
        stages.append(x)
    return stages


def _residual(net: Loader, x: Tensor, block: str, stride: int) -> Tensor:
    shortcut, down = x, f"{block}.downsample"
    if f"{down}.0" in net:
        shortcut = net.conv(x, f"{down}.0", f"{down}.1", None, stride=stride)
    depth = 3 if f"{block}.conv3" in net else 2
    for n in range(1, depth + 1):
        activation, step = "relu" if n < depth else None, stride if n == depth - 1 else 1
        x = net.conv(x, f"{block}.conv{n}", f"{block}.bn{n}", activation, stride=step)
    return net.add(x, shortcut, "relu")


def densenet(net: Loader, x: Tensor) -> list[Tensor]:
    """Build a DenseNet (Huang et al. 2017, arXiv:1608.06993)."""
    x = net.conv(net.standardise(x), "features.conv0", "features.norm0", stride=2)
    x = net.max_pool(x, 3, padded=True)
    for stage in range(1, 5):
        for layer in _blocks(net, f"features.denseblock{stage}.denselayer", "conv1", first=1):
            new = net.conv(net.norm(x, f"{layer}.norm1"), f"{layer}.conv1", f"{layer}.norm2")
            x = net.join(x, net.conv(new, f"{layer}.conv2", activation=None))
        # Pooling and convolution commute, and pooling first leaves a quarter of the work.
        if stage < 4:
            x = net.mean_pool(net.norm(x, f"features.transition{stage}.norm"), 2, 2)
            x = net.conv(x, f"features.transition{stage}.conv", activation=None)
    return [net.norm(x, "features.norm5")]


def mobilenetv2(net: Loader, x: Tensor) -> list[Tensor]:
    """Build MobileNetV2 (Sandler et al. 2018, arXiv:1801.04381)."""
    x = net.conv(net.standardise(x), "conv_stem", "bn1", "relu6", stride=2)
    x = net.conv(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1", "relu6")
    x = net.conv(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2", None)
    for stage, stride in enumerate((2, 2, 2, 1, 2, 1), start=1):
        for number, block in enumerate(_blocks(net, f"blocks.{stage}.", "conv_pw")):
            y = net.conv(x, f"{block}.conv_pw", f"{block}.bn1", "relu6")
            step = 1 if number else stride
            y = net.conv(y, f"{block}.conv_dw", f"{block}.bn2", "relu6", stride=step)
            y = net.conv(y, f"{block}.conv_pwl", f"{block}.bn3", None)
            x = net.add(y, x) if number else y
    return [net.conv(x, "conv_head", "bn2", "relu6")]


def inceptionv3(net: Loader, x: Tensor) -> list[Tensor]:
    """Build InceptionV3 (Szegedy et al. 2016, arXiv:1512.00567)."""

    def unit(x: Tensor, name: str, stride: int = 1, padded: bool = True) -> Tensor:
        return net.conv(x, f"{name}.conv", f"{name}.bn", stride=stride, padded=padded, epsilon=1e-3)

    def chain(x: Tensor, branch: str, length: int, halving: bool = False) -> Tensor:
        for n in range(1, length + 1):
            last = halving and n == length
            x = unit(x, f"{branch}_{n}", 2 if last else 1, not last)
        return x

    def forked(x: Tensor, branch: str, length: int) -> list[Tensor]:
        x = chain(x, branch, length - 1)
        return [unit(x, f"{branch}_{length}{side}") for side in "ab"]

    def mixed(x: Tensor, block: str, *middle: Tensor) -> Tensor:
        # PyTorch counts the padding in the average, and Keras' "same" does not.
        pooled = unit(net.mean_pool(net.pad(x, 1), 3, 1), f"{block}_pool")
        return net.join(unit(x, f"{block}1x1"), *middle, pooled)

    x = net.standardise(x, {"mean": (0.5,) * 3, "std": (0.5,) * 3})
    x = unit(unit(x, "Conv2d_1a_3x3", 2, False), "Conv2d_2a_3x3", 1, False)
    x = net.max_pool(unit(x, "Conv2d_2b_3x3"), 3)
    x = net.max_pool(unit(unit(x, "Conv2d_3b_1x1"), "Conv2d_4a_3x3", 1, False), 3)
    for b in (f"Mixed_5{letter}.branch" for letter in "bcd"):
        x = mixed(x, b, chain(x, f"{b}5x5", 2), chain(x, f"{b}3x3dbl", 3))
    b = "Mixed_6a.branch"
    x = net.join(unit(x, f"{b}3x3", 2, False), chain(x, f"{b}3x3dbl", 3, True), net.max_pool(x, 3))
    for b in (f"Mixed_6{letter}.branch" for letter in "bcde"):
        x = mixed(x, b, chain(x, f"{b}7x7", 3), chain(x, f"{b}7x7dbl", 5))
    b = "Mixed_7a.branch"
    x = net.join(chain(x, f"{b}3x3", 2, True), chain(x, f"{b}7x7x3", 4, True), net.max_pool(x, 3))
    for b in (f"Mixed_7{letter}.branch" for letter in "bc"):
        x = mixed(x, b, *forked(x, f"{b}3x3", 2), *forked(x, f"{b}3x3dbl", 3))
    return [x]


def _blocks(net: Loader, prefix: str, layer: str, first: int = 0) -> Iterator[str]:
    """Yield the names of the numbered blocks that the checkpoint has. It must have the first."""
    yield f"{prefix}{first}"
    later = (f"{prefix}{number}" for number in count(first + 1))
    yield from takewhile(lambda block: f"{block}.{layer}" in net, later)
