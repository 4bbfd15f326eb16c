"""What is known of a repeat before anything is measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fusion.cohort.manifest.rows import ManifestRow
from fusion.interfaces import Floats


@dataclass(frozen=True)
class Repeat:
    """One further measurement of some samples, such as that from a second reader's masks."""

    source: str
    name: str
    records: Sequence[ManifestRow]
    """The repeated rows under their original names, with the files of the repeat."""
    given: Sequence[Floats]
    """Their values in each of the study's given views."""
    has_same_readers: bool = True
    """Whether one reader made all of the originals, and one made all of this repeat."""
    methods: str = ""
    """What a perturbation did, in a sentence for a paper."""


@dataclass
class Repeats:
    """The repeats that a study supplies."""

    supplied: list[Repeat] = field(default_factory=list)
    groups: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """Each sample's value in the column `per`, by its subject and its name."""
