"""Lets an ordinary step act on images as they were stored."""

from collections.abc import Sequence

from fusion.interfaces import Entry, Sample, Step
from fusion.interfaces.optional import Stage


class BeforeResampling(Step):
    """Apply another step before the resampling, and before the modalities' and the study's own."""

    step: Step

    @property
    def threadsafe(self) -> bool:  # type: ignore[override]
        return self.step.threadsafe

    def stage(self) -> Stage:
        return "channels"

    def inner_entries(self) -> Sequence[Entry]:
        return [self.step]

    def apply(self, sample: Sample) -> Sample:
        return self.step.apply(sample)
