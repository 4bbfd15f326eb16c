"""The files of a folder, and the manifest that is proposed for them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fusion.cohort.discovery.names.words import Parts, all_words, as_typed
from fusion.cohort.images.address import Address
from fusion.cohort.manifest.repeat_words import ONE_VISIT
from fusion.errors import listed


@dataclass(frozen=True)
class Item:
    """An image or a mask, which is one file, a part of one, or a folder of slices."""

    path: Path
    name: str
    """Its path from the cohort's folder."""
    parts: Parts
    """The words of each folder and of the file's name, without those such as "images" or "mask"."""
    is_mask: bool
    part: str | None = None
    structure: str = ""
    """What a mask outlines, such as "GTV", if its name says so."""

    @property
    def address(self) -> Address:
        return Address(self.path, self.part)


@dataclass
class Row:
    parts: Parts
    sample: str
    subject: str = ""
    label: str = ""
    files: dict[str, Item] = field(default_factory=dict)
    stated: Mapping[str, str] = field(default_factory=dict)
    """What the user's pattern or the files' tags say of it, which no guess overrules."""

    @property
    def name(self) -> str:
        """The path of its first image."""
        return next(iter(self.files.values())).name


@dataclass
class ProposedManifest:
    rows: list[Row] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)
    """Further columns, such as the date or the well, with a cell for each row."""
    inferred: dict[str, str] = field(default_factory=dict)
    guesses: set[str] = field(default_factory=set)
    """The keys of `inferred` that rest on a guess."""
    unresolved: list[str] = field(default_factory=list)
    second_reader: dict[str, list[str]] = field(default_factory=dict)
    """For each mask column, the columns of further readers' masks."""
    mask_label: str | None = None
    """The study's setting, where the masks hold several structures or many objects."""
    has_wells_as_subjects: bool = False
    has_parted_subjects: bool = False
    """Whether animals of one number were told apart by their cage, sex or genotype."""
    has_sure_classes: bool = False
    """Whether the pattern, or a word such as "control", gave the classes."""
    passed_over: list[Path] = field(default_factory=list)

    def say(self, topic: str, text: str, is_guess: bool = False) -> None:
        self.inferred[topic] = text
        (self.guesses.add if is_guess else self.guesses.discard)(topic)

    def set_subjects(self, names: Sequence[str], source: str, is_guess: bool = False) -> None:
        for row, name in zip(self.rows, names, strict=True):
            row.subject = name
        known = [name for name in names if name]
        example = f", such as '{known[0]}'" if known else ""
        self.say("Subjects", f"{len(set(known)):,}{example}, from {source}", is_guess)
        self.has_wells_as_subjects = False

    def leave_out(self, items: Sequence[Item], cause: str, remedy: str = "") -> None:
        if items:
            names = listed((item.name for item in items), 3)
            remedy = remedy or "Add those that you need."
            self.unresolved.append(f"Left out, as {cause}: {names}. {remedy}")

    def visits(self) -> list[str]:
        """Return the visit that each row's path names, or nothing if no subject has several."""
        found = [ONE_VISIT.findall("_".join(all_words(row.parts))) for row in self.rows]
        visits = [
            row.stated.get("visit") or (as_typed(each[:1], row.name) if each else "")
            for row, each in zip(self.rows, found, strict=True)
        ]
        pairs = {(row.subject, visit) for row, visit in zip(self.rows, visits, strict=True)}
        counts = Counter(subject for subject, visit in pairs if subject and visit)
        return visits if max(counts.values(), default=0) > 1 else []


def tally(names: Iterable[str]) -> str:
    return listed((f"{name} ({count:,})" for name, count in Counter(names).items()), 12)
