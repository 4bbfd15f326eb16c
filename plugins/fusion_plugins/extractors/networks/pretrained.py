"""Features of six pretrained networks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from fusion import InputError
from fusion_plugins.extractors.networks.network import Network, name_units, small, start_network
from fusion_plugins.networks.keras_models import Application
from fusion_plugins.networks.weights import CONFIG, TENSORS, Weights, find

if TYPE_CHECKING:
    from fusion_plugins.networks.batches import Running

KERAS = "keras"


class Pretrained(Network):
    architecture: ClassVar[str]
    """The function that builds the network, as `module.function` in `fusion_plugins.networks`."""
    repository: ClassVar[str]
    application: ClassVar[Application | None] = None
    width: ClassVar[int]

    weights: str | None = None
    """Another repository on Hugging Face, or "keras" for Keras' own ImageNet weights."""
    folder: Path | None = None
    """A folder with model.safetensors and its config.json, in place of a download."""
    precision: Literal["float32", "bfloat16"] | None = None
    """The number format. By default bfloat16 if the processor computes in it, and else float32."""
    size: int = Field(default=224, ge=32, le=2048)
    """The side of the picture that the network sees, in pixels."""

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weights is not None and self.folder:
            raise ValueError("Set `weights` or `folder`, not both")
        if self.weights == KERAS and not self.application:
            raise ValueError("Keras has no weights for this network. Leave `weights` unset")
        if self.weights == KERAS and self.precision == "bfloat16":
            raise ValueError("Keras' own weights run in float32. Leave `precision` unset")
        return self

    def features(self, ndim: int) -> Sequence[str]:
        return name_units(self.width)

    def pinned(self) -> Mapping[str, Any]:
        chosen = {
            "weights": None if self.folder else self.repository,
            "revision": self._find_weights().revision,
            "precision": self._precision(),
        }
        return {name: each for name, each in chosen.items() if each and not getattr(self, name)}

    def files(self) -> Sequence[Path]:
        if not self.folder:
            return []
        return small([self.folder / TENSORS, self.folder / CONFIG])

    def picture_shape(self) -> tuple[int, ...]:
        return self.size, self.size, 3

    def network(self) -> Running:
        if self.weights == KERAS:
            return start_network(
                Application.load, self.application, self._find_weights(), self.size
            )
        network = start_network(
            _load_folded, self.architecture, self._find_weights(), self.size, self._precision()
        )
        if network.width != self.width:
            raise InputError(
                f"The weights {self.folder or self.weights} give {network.width} features, not "
                f"{self.width}. Use weights of the same architecture as {self.repository}."
            )
        return network

    def _find_weights(self) -> Weights:
        if self.weights == KERAS and self.application:
            return self.application.weights(self.revision)
        return find(self.folder or self.weights or self.repository, self.revision)

    def _precision(self) -> str:
        from llvmlite.binding import get_host_cpu_features

        fast = get_host_cpu_features().get("avx512bf16") and self.weights != KERAS
        return self.precision or ("bfloat16" if fast else "float32")


def _load_folded(architecture: str, weights: Weights, size: int, precision: str) -> Any:
    from fusion_plugins.networks.loader import load

    module, _, name = architecture.partition(".")
    build = getattr(import_module(f"fusion_plugins.networks.{module}"), name)
    return load(build, weights, size, dtype=precision, fold=True)


class Vgg16(Pretrained):
    """The 512 average-pooled features of VGG16, trained on ImageNet."""

    architecture = "convolutional.vgg16"
    repository = "timm/vgg16.tv_in1k"
    application = Application("vgg16", "VGG16")
    width = 512


class ResNet50(Pretrained):
    """The 2,048 average-pooled features of ResNet50, trained on ImageNet."""

    architecture = "convolutional.resnet"
    repository = "timm/resnet50.a1_in1k"
    application = Application("resnet50", "ResNet50")
    width = 2048


class DenseNet121(Pretrained):
    """The 1,024 average-pooled features of DenseNet121, trained on ImageNet."""

    architecture = "convolutional.densenet"
    repository = "timm/densenet121.tv_in1k"
    application = Application("densenet", "DenseNet121")
    width = 1024


class InceptionV3(Pretrained):
    """The 2,048 average-pooled features of InceptionV3, trained on ImageNet."""

    architecture = "convolutional.inceptionv3"
    repository = "timm/inception_v3.tv_in1k"
    application = Application("inception_v3", "InceptionV3")
    width = 2048

    size: int = Field(default=299, ge=75, le=2048)
    """The side of the picture that the network sees, in pixels."""


class MobileNetV2(Pretrained):
    """The 1,280 average-pooled features of MobileNetV2, trained on ImageNet."""

    architecture = "convolutional.mobilenetv2"
    repository = "timm/mobilenetv2_100.ra_in1k"
    application = Application("mobilenet_v2", "MobileNetV2", "1.0_224_no_top")
    width = 1280


class Dinov2(Pretrained):
    """The 384 values of the class token of DINOv2-small, trained without labels."""

    architecture = "transformer.dinov2"
    repository = "facebook/dinov2-small"
    width = 384

    size: int = Field(default=224, ge=28, le=1036, multiple_of=14)
    """The side of the picture that the network sees, in pixels: a multiple of 14."""
