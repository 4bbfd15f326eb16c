"""Keeps plugins working that were written when the interfaces had more members.

In release 0.2.0, every optional ability was a member of its interface, with a default.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np


class ModelFlags:
    """The flags that a model of release 0.2.0 assigns, where a new one inherits an ability."""

    needs_order: ClassVar[bool] = False
    needs_subjects: ClassVar[bool] = False


class StrategyFlags:
    """The same for a strategy."""

    chooses_views: ClassVar[bool] = False


class StepFlags:
    """The same for a step."""

    lays_out: ClassVar[bool] = False


DEFAULT_METHODS: dict[str, dict[str, Callable[..., Any]]] = {
    "modality": {
        "proposed_steps": lambda self: self.steps,
        "rescale": lambda self, channel, inside: channel,
        "baseline_of": lambda self, values: float(values.mean(dtype=float)),
    },
    "step": {
        "halo": lambda self: None,
        "needs_columns": lambda self: (),
        "known_images": lambda self: (),
        "reference_columns": lambda self: (),
    },
    "extractor": {"view_tags": lambda self, view, ndim: {}, "why_undefined": lambda self, row: ""},
    "segmenter": {
        "predict_stack": lambda self, stack, folder: np.stack(
            [self.predict(image, folder) for image in stack], axis=1
        )
    },
    "metric": {"fit": lambda self, spectrum: None},
}
"""By the kind of entry, the default of each method that its interface no longer has."""


def inherit_default_methods(entry: type[Any]) -> None:
    """Let each of those methods that a class defines reach its former default through `super()`.

    The class gains only the methods that it defines, so it opts in to nothing more.
    """
    defaults = {
        name: method
        for name, method in DEFAULT_METHODS.get(getattr(entry, "kind", ""), {}).items()
        if name in vars(entry) and not hasattr(super(entry, entry), name)
    }
    if defaults:
        entry.__bases__ += (type("DefaultMethods", (), defaults),)
