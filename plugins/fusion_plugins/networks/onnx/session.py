"""Starts a network on onnxruntime, on a GPU if there is one."""

import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

from numpy.typing import NDArray

from fusion import InputError
from fusion_plugins.networks.onnx.file import read_model, scales_bytes
from fusion_plugins.networks.weights import Weights

CPU, DIRECT_ML = "CPUExecutionProvider", "DmlExecutionProvider"
GPUS: dict[str, dict[str, str]] = {
    "CUDAExecutionProvider": {"use_tf32": "0"},  # TF32 would round to about three digits.
    "MIGraphXExecutionProvider": {},
    "ROCMExecutionProvider": {},
    DIRECT_ML: {},
}
"""The execution providers for GPUs, in order of preference, with their options."""
_MOST_NAMES = 12


@dataclass(frozen=True)
class Session:
    """A loaded network with one input, and the output that is read."""

    file: Path
    runtime: Any
    output: str
    scales_bytes: bool
    """Whether the graph starts by scaling values from 0 to 255."""
    on_gpu: bool
    turn: AbstractContextManager[Any]
    """Threads take turns on a GPU, so that its memory holds one batch."""

    @property
    def input(self) -> Any:
        return self.runtime.get_inputs()[0]

    @property
    def metadata(self) -> dict[str, str]:
        """The file's metadata. ONNX ignores their case, so they are given in lower case."""
        stated = self.runtime.get_modelmeta().custom_metadata_map
        return {key.lower(): value.lower() for key, value in stated.items()}

    def run(self, batch: NDArray[Any]) -> Any:
        try:
            with self.turn:
                return self.runtime.run([self.output], {self.input.name: batch})[0]
        except Exception as error:  # The errors of onnxruntime share no base.
            raise InputError(
                f"{self.file} fails on an input of shape {batch.shape} ({_cause(error)}). Set "
                "`size`, `layout` and `colours` to what the network was made for."
            ) from error


def start_session(network: Weights, layer: str | None) -> Session:
    """Load a network, to give `layer`: an output or an inner tensor, or else its only output."""
    import onnxruntime

    file = network.file
    model = read_model(file)
    source, output = _with_output(model, file, layer)
    scaling = {each.name: scales_bytes(model, each.name) for each in model.graph.input}
    del model  # Its weights would otherwise be in memory twice.
    gpus = [name for name in GPUS if name in onnxruntime.get_available_providers()][:1]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Each of the jobs runs it on its own thread.
    options.log_severity_level = 4  # Its errors are raised as well as logged.
    options.enable_mem_pattern = DIRECT_ML not in gpus
    if isinstance(source, bytes):
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(file.parent.absolute())
        )
    try:
        providers = [*((name, GPUS[name]) for name in gpus), CPU]
        runtime = onnxruntime.InferenceSession(source, options, providers)
    except Exception as error:  # The errors of onnxruntime share no base.
        raise InputError(
            f"onnxruntime {onnxruntime.__version__} cannot load {file} ({_cause(error)}). If the "
            "file or its external data are damaged, copy them again. If an operator or a version "
            "is not supported, upgrade onnxruntime, or export the network with standard operators "
            "and a lower opset."
        ) from error
    if len(inputs := runtime.get_inputs()) != 1:
        raise InputError(
            f"{file} has {len(inputs)} inputs ({', '.join(each.name for each in inputs)}). Export "
            "the image encoder alone, with the image as its only input."
        )
    on_gpu = runtime.get_providers()[0] != CPU  # A provider that finds no device is left out.
    turn = Lock() if on_gpu else nullcontext()
    return Session(file, runtime, output, scaling[inputs[0].name], on_gpu, turn)


def _with_output(model: Any, file: Path, layer: str | None) -> tuple[str | bytes, str]:
    """Return the file's path, or its graph with `layer` as a further output, and the output."""
    outputs = [each.name for each in model.graph.output]
    if layer in outputs or (layer is None and len(outputs) == 1):
        return str(file), layer or outputs[0]
    if layer is None:
        raise InputError(
            f"{file} has several outputs. Set `layer` to one of them: {', '.join(outputs)}."
        )
    inner = [name for node in model.graph.node for name in node.output if name not in outputs]
    if layer not in inner:
        last = f", or to an inner tensor, of which the last are {', '.join(inner[-_MOST_NAMES:])}"
        raise InputError(
            f"{file} has no tensor named {layer}. Set `layer` to an output "
            f"({', '.join(outputs)}){last if inner else ''}."
        )
    model.graph.output.add(name=layer)
    return model.SerializeToString(), layer


def _cause(error: Exception) -> str:
    """Return onnxruntime's message on one line, without its code and its place in the source."""
    text = " ".join(str(error).split())
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : (Load model from .*? failed:)?", "", text)
    return re.sub(r"\S+\.(cc|h):\d+ .*?\)( const)? ", "", text).strip(" .")[:400]
