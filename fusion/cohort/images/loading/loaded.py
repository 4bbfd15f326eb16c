"""A sample as it was loaded, with what the loading found out about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fusion.cohort.images.common_form import Forms
from fusion.interfaces import Sample


@dataclass
class Loaded:
    parts: dict[str, Sample] = field(default_factory=dict)
    """The channels and masks of each source that the sample has."""
    missing: dict[str, str] = field(default_factory=dict)
    """The reason for each image or source that is absent."""
    origins: dict[str, str] = field(default_factory=dict)
    """Each channel's source, or its column if no source claims it."""
    blank: set[str] = field(default_factory=set)
    """The channels that are made of a blank band."""
    padded: set[str] = field(default_factory=set)
    """The bands that were saved with padding."""
    lacks_first: bool = False
    """The value for `Sample.lacks_first`."""
    mask_columns: dict[str, str] = field(default_factory=dict)
    """The mask column that each masked channel takes its region from."""
    forms: dict[str, Forms] = field(default_factory=dict)
    """For each channel, how the files that it was made from were saved."""
    offered: dict[str, list[str]] = field(default_factory=dict)
    """For each name under an early step's `for`, the names that the step could have matched."""


Correct = Callable[[Sample, Mapping[str, str], Loaded], Sample]
"""Corrects a sample's bands, given the source of each. It adds to `Loaded.offered`."""
