"""Reads an ONNX file, and finds the files of external data that hold its weights."""

from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from fusion import InputError
from fusion_plugins.networks.weights import Weights, at_revision, digest, find

_BYTE_SIZED = 32
"""A mean or a standard deviation above this belongs to values from 0 to 255."""


def find_network(file: Path, revision: str | None) -> Weights:
    """Find a network. Its revision is its file's SHA-256, and the start of its external data's."""
    found = find(file)
    if beside := external_data(file):
        together = sha256("".join(map(digest, beside)).encode()).hexdigest()
        found = Weights(file, f"{found.revision}+{together[:12]}")
    return at_revision(found, revision, file)


def external_data(file: Path) -> list[Path]:
    """List the files in which a network keeps its weights, as any above 2 GB must."""
    places = _places_of_data(find(file))
    for place in places:
        if place.anchor or ".." in place.parts:
            raise InputError(
                f"{file} keeps its weights at {place}, outside its own folder. Export it again, "
                "with its external data beside it."
            )
        if not (file.parent / place).is_file():
            raise InputError(
                f"{file} keeps its weights in the file {place}, which is missing. Put it in "
                f"{file.parent}, under that name."
            )
    return [file.parent / place for place in places]


def read_model(file: Path) -> Any:
    """Read a file's graph, without its external data."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load(file, "protobuf", load_external_data=False)
    except DecodeError:
        model = None
    if model is None or not model.graph.output:
        raise InputError(
            f"{file} is damaged, or is not an ONNX file. Download it again, or export the network "
            "as ONNX, for example with torch.onnx.export."
        )
    return model


def scales_bytes(model: Any, name: str) -> bool:
    """Tell whether a graph's first arithmetic on its input `name` is meant for 0 to 255.

    That is so if it divides by a large number or subtracts one, as Keras' `Rescaling` does.
    """
    from onnx.numpy_helper import to_array

    nodes = model.graph.node
    tensors = {each.name: each for each in model.graph.initializer}
    tensors |= {n.output[0]: n.attribute[0].t for n in nodes if n.op_type == "Constant"}
    for node in (each for each in nodes if name in each.input and each.op_type != "Shape"):
        if node.op_type in ("Cast", "Identity", "Transpose"):
            name = node.output[0]
            continue
        other = next((tensors[each] for each in node.input if each in tensors), None)
        is_arithmetic = node.op_type in ("Mul", "Div", "Sub", "Add")
        if not is_arithmetic or other is None or not other.data_type or other.external_data:
            return False
        sizes = abs(to_array(other).astype(float))
        is_factor = node.op_type == "Mul"
        return bool(sizes.max() < 1 / _BYTE_SIZED if is_factor else sizes.min() > _BYTE_SIZED)
    return False


@lru_cache(64)
def _places_of_data(network: Weights) -> list[Path]:
    notes = _notes_on_data(read_model(network.file))
    return sorted({Path(note.value) for note in notes if note.key == "location"})


def _notes_on_data(message: Any) -> Iterator[Any]:
    """Yield the notes on where each tensor's data lie, also in subgraphs and attributes."""
    from google.protobuf.message import Message
    from onnx import TensorProto

    if isinstance(message, TensorProto):
        yield from message.external_data if message.data_location == TensorProto.EXTERNAL else ()
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _notes_on_data(part)
