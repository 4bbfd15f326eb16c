"""Names and colours the evidence, in the same way for every figure and file."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb

from fusion import Floats, PatchEvidence
from fusion.drawing import COLOURS

FUSED = "fused"
FULL = 1.0
"""The evidence that has the full colour. It is fixed, so that weak evidence always looks weak."""
UNCLEAR = 0.1
"""A patch whose evidence is smaller speaks for nothing."""
NOTHING = "no evidence"


@dataclass(frozen=True)
class Legend:
    """The layers of a map, and what their values speak for.

    With one output, negative evidence speaks for the first of two `sides` and positive for the
    second. Otherwise each class is a side, and has an output of its own.
    """

    layers: list[str]
    sides: list[str]
    outputs: int
    score_range: float
    """The size that only a hundredth of the cohort's plain scores exceed."""

    @classmethod
    def of(cls, evidence: PatchEvidence) -> "Legend":
        outcome = evidence.outcome
        quantity = "risk" if outcome.is_time_to_event else "value"
        sides = list(outcome.classes) or [f"lower {quantity}", f"higher {quantity}"]
        views = [f"{name} (view)" if name == FUSED else name for name in evidence.views]
        sizes = np.abs(np.concatenate([each.scores.ravel() for each in evidence.samples]))
        score_range = float(np.nanpercentile(sizes, 99)) or FULL
        return cls([FUSED, *views], sides, len(outcome.outputs), score_range)

    @property
    def channels(self) -> list[str]:
        """The name of each output of each layer."""
        if self.outputs == 1:
            return self.layers
        return [f"{layer} for {side}" for layer in self.layers for side in self.sides]

    @property
    def colours(self) -> Floats:
        """Each side's red, green and blue, from 0 to 1. Two sides are blue and vermilion."""
        if len(self.sides) > len(COLOURS):
            return np.asarray(colormaps["viridis"](np.linspace(0, 1, len(self.sides)))[:, :3])
        own = (COLOURS[0], COLOURS[-1]) if len(self.sides) == 2 else COLOURS[: len(self.sides)]
        return np.array([to_rgb(each) for each in own])

    def by_side(self, evidence: Floats) -> Floats:
        """Turn (..., outputs) into the evidence for each side. What is unknown becomes zero."""
        known = np.nan_to_num(evidence)
        return np.concatenate([-known, known], axis=-1) if self.outputs == 1 else known

    def tint(self, evidence: Floats) -> Floats:
        """Return the colour of (..., outputs): white, mixed with that of the leading side."""
        sides = self.by_side(evidence)
        strength = (sides.max(axis=-1, keepdims=True) / FULL).clip(0, 1)
        return np.asarray(1 - strength * (1 - self.colours[sides.argmax(axis=-1)]))

    def speaks_for(self, evidence: Floats) -> list[str]:
        """Name the side for which each of (patches, outputs) speaks."""
        sides = self.by_side(evidence)
        leading = np.where(sides.max(axis=1) < UNCLEAR, -1, sides.argmax(axis=1))
        return [[*self.sides, NOTHING][at] for at in leading]
