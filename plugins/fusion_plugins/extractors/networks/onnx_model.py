"""Features of a user's own network in an ONNX file."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, FiniteFloat, field_validator, model_validator

from fusion import InputError
from fusion_plugins.extractors.networks.network import Network, name_units, small, start_once
from fusion_plugins.networks.batches import GPU_BATCH, Running
from fusion_plugins.networks.onnx.file import external_data, find_network
from fusion_plugins.networks.onnx.input_rule import (
    USUAL_RANGE,
    Colours,
    InputRule,
    Layout,
    Stated,
    input_rule,
    known_range,
)
from fusion_plugins.networks.onnx.output_rule import OutputRule, Pooling, output_rule
from fusion_plugins.networks.onnx.session import Session, start_session
from fusion_plugins.networks.weights import Weights

BATCH_VALUES = 2**22
"""A GPU's batch holds no more values than this, unless one picture does."""
MOST_PIXELS = 2**25
"""The most pixels of one picture or volume."""
_OTHER_NAMES = {"output": "layer", "sd": "std"}
_SPELLINGS = {
    **dict.fromkeys(("nchw", "ncdhw"), "channels_first"),
    **dict.fromkeys(("nhwc", "ndhwc"), "channels_last"),
    **dict.fromkeys(("cls", "first"), "class_token"),
    **dict.fromkeys(("avg", "average"), "mean"),
    "gray": "grey",
}

Side = Annotated[int, Field(ge=1, le=2048)]
Spread = Annotated[FiniteFloat, Field(gt=0)]


class _Prepared(NamedTuple):
    session: Session
    input: InputRule
    output: OutputRule
    running: Running


class OnnxModel(Network):
    """The pooled output of a 2D or 3D network in an ONNX file, such as a foundation model."""

    file: Path | None = None
    """A .onnx file, with any files of external data beside it. It must be set."""
    input_range: tuple[FiniteFloat, FiniteFloat] | None = None
    """What the network expects for black and white, such as [0, 1] or [0, 255]. If neither the
    file nor `mean` and `std` show it, [0, 1] is assumed, and a note says so."""
    range_is_assumed: bool | None = None
    """Whether that note is due. A run writes it beside the `input_range` that it used."""
    mean: tuple[FiniteFloat, ...] | None = None
    """What is then subtracted: one value, or one for each of the network's channels."""
    std: tuple[Spread, ...] | None = None
    """The standard deviation by which the input is then divided, given like `mean`."""
    colours: Colours | None = None
    """The network's channels. Three are `rgb`, unless the file's metadata say `bgr`."""
    layout: Layout | None = None
    """Where the input has its channels, if the graph does not show it. NCHW is `channels_first`."""
    size: Side | tuple[Side, ...] | None = None
    """The side of the picture in pixels, or each of its sides, for a network that accepts any size.
    It is otherwise 224, or 96 for a 3D network."""
    layer: str | None = None
    """The output or inner tensor to read. It must be set if the network has several outputs."""
    pooling: Pooling = "mean"
    """How a map or a sequence of tokens becomes one row. The class token is the first token."""
    output_layout: Layout | None = None
    """Where that map or sequence has its features, if its shape misleads."""

    @model_validator(mode="before")
    @classmethod
    def _accept_other_names(cls, given: dict[str, Any]) -> dict[str, Any]:
        settings = dict(given)
        for other, name in _OTHER_NAMES.items():
            if other in given and settings.setdefault(name, settings.pop(other)) != given[other]:
                raise ValueError(f"`{other}` is another name for `{name}`. Set only one of them")
        return settings

    @field_validator("colours", "layout", "output_layout", "pooling", mode="before")
    @classmethod
    def _accept_other_spellings(cls, value: Any) -> Any:
        return _SPELLINGS.get(value.lower(), value.lower()) if isinstance(value, str) else value

    @field_validator("mean", "std", mode="before")
    @classmethod
    def _accept_one_number(cls, value: Any) -> Any:
        return [value] if np.isscalar(value) else value

    def features(self, ndim: int) -> Sequence[str]:
        return name_units(self.network().width)

    def pinned(self) -> Mapping[str, Any]:
        self._prepare()  # A network that cannot run is refused before any image is read.
        return {} if self.revision else {"revision": self._find_weights().revision}

    def implied(self) -> Mapping[str, Any]:
        session, given, output, _ = self._prepare()
        rule = {
            "input_range": given.input_range,
            "range_is_assumed": self._assumes_range(),
            "mean": given.mean,
            "std": given.std,
            "colours": given.colours,
            "layout": given.layout,
            "size": given.sides,
            "layer": session.output,
            "output_layout": output.layout,
        }
        unset = {name: value for name, value in rule.items() if getattr(self, name) is None}
        return {**super().implied(), **unset}

    def assumptions(self) -> Iterator[str]:
        if self._assumes_range():
            yield (
                f"{self._prepare().session.file.name} does not say how its input is scaled, so it "
                "was given 0 for black and 1 for white. If its authors state otherwise, its "
                "features suffer: set `input_range`, as in input_range=[0,255], or `mean` and "
                "`std`. Most networks from PyTorch need ImageNet's, "
                "mean=[0.485,0.456,0.406],std=[0.229,0.224,0.225]. To confirm the assumption, set "
                "input_range=[0,1]."
            )

    def files(self) -> Sequence[Path]:
        file = self.file
        return small([file, *external_data(file)]) if file and file.is_file() else []

    def network(self) -> Running:
        return self._prepare().running

    def describe_for_methods(self, channels: str) -> str:
        session, given, output, _ = self._prepare()
        kind = {"rgb": "RGB", "bgr": "BGR", "grey": "grey", None: f"{given.channels}-channel"}
        unit = "pixels" if len(given.sides) == 2 else "voxels"
        mean, std = (", ".join(f"{x:g}" for x in each) for each in (given.mean, given.std))
        standardised = f", less a mean of {mean} and divided by an SD of {std}"
        over = "tokens" if output.form == "tokens" else "positions"
        pooled = {
            "mean": f"the mean over the {over} of ",
            "max": f"the maximum over the {over} of ",
            "class_token": "the class token of ",
        }
        return (
            f"The network {session.file.name} was run with onnxruntime. Each region was cropped to "
            f"its mask and fitted, in its physical proportions, into a black {kind[given.colours]} "
            f"image of {' x '.join(map(str, given.sides))} {unit}. Each channel's intensity range "
            f"was mapped onto {given.input_range[0]:g} to {given.input_range[1]:g}"
            f"{standardised if (mean, std) != ('0', '1') else ''}. The features were "
            f"{'' if output.form == 'vector' else pooled[self.pooling]}its output {session.output}."
        )

    def idle_settings(self) -> Collection[str]:
        _, given, output, _ = self._prepare()
        pooling = ["pooling", "output_layout"] if output.form == "vector" else []
        return [*pooling, *(["slices"] if len(given.sides) == 3 else [])]

    def _find_weights(self) -> Weights:
        if not self.file or self.file.is_dir():
            raise InputError("Set `file` to a network in ONNX format, as in onnx:file=model.onnx.")
        return find_network(self.file, self.revision)

    def _prepare(self) -> _Prepared:
        if self.input_range and not self.input_range[0] < self.input_range[1]:
            raise InputError("`input_range` gives black and then white, as in [0, 255].")
        session = start_once(start_session, self._find_weights(), self.layer)
        given = input_rule(session, self._stated())
        return _try_out(session, given, self.output_layout, self.pooling)

    def _assumes_range(self) -> bool:
        session, given, *_ = self._prepare()
        if self.range_is_assumed is None:
            return not known_range(session, self._stated())
        is_unedited = given.input_range == USUAL_RANGE and not any(given.mean)
        return self.range_is_assumed and is_unedited

    def _stated(self) -> Stated:
        return Stated(self.layout, self.size, self.colours, self.input_range, self.mean, self.std)


@lru_cache(8)
def _try_out(
    session: Session, given: InputRule, layout: Layout | None, pooling: Pooling
) -> _Prepared:
    """Run the network on one grey batch, to learn the form of its output."""
    shape = (*given.sides, given.channels)
    if prod(given.sides) > MOST_PIXELS:
        raise InputError(
            f"A picture of {given.sides} has over {MOST_PIXELS:,} pixels. Lower `size`."
        )
    fitting = min(max(BATCH_VALUES // prod(shape), 1), GPU_BATCH)
    batch = given.batch or (fitting if session.on_gpu else 1)
    example = session.run(given.apply(np.full((batch, *shape), 0.5, np.float32)))
    output = output_rule(session, given, example, batch, layout, pooling)
    width = output.apply(example, batch).shape[1]
    running = Running(
        lambda x: output.apply(session.run(given.apply(x)), batch), batch, shape, width
    )
    return _Prepared(session, given, output, running)
