"""The interface of steps, which prepare a sample."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from fusion.interfaces.entry import Entry
from fusion.interfaces.exhibit import Exhibit
from fusion.interfaces.release_0_2_0 import StepFlags
from fusion.interfaces.sample import Sample


class Step(Entry, StepFlags):
    """Prepares a sample: filters images, draws masks or lays out patches.

    Examples
    --------
    >>> from dataclasses import replace
    >>> class Clip(fusion.Step):
    ...     highest: int = 100
    ...
    ...     def apply(self, sample):
    ...         images = {name: a.clip(max=self.highest) for name, a in sample.images.items()}
    ...         return replace(sample, images=images)
    >>> sample = fusion.Sample("a", {"ct": fusion.as_image([[5, 500]], "yx")})
    >>> Clip().apply(sample).images["ct"].values.tolist()
    [[5, 100]]
    """

    kind = "step"
    segments: ClassVar[bool] = False
    """Whether it runs a segmenter. `fusion segment` stops before the first step that does."""
    needs_other_regions: ClassVar[bool] = False
    """Whether images are to have the coordinate `other_regions` where other rows of the manifest
    draw other things in the same file, or their mask's file has separate labels."""
    reads_intensities: ClassVar[bool] = True
    """Whether it depends on the scale of an image's values, so that no modality may change that
    scale unasked."""

    @abstractmethod
    def apply(self, sample: Sample) -> Sample:
        """Apply the step to one sample.

        Parameters
        ----------
        sample : Sample
            The sample after the earlier steps. It must be left as it is.

        Returns
        -------
        Sample
            A new sample, made with `dataclasses.replace`.
        """

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        """Show what the step did, for the report.

        Parameters
        ----------
        examples : mapping of str to (Sample, Sample)
            A few samples by name, as they were before and after the step.

        Returns
        -------
        sequence of Exhibit
        """
        return ()
