"""Makes a manifest's rows from the names of the images, with or without a pattern."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from fusion.cohort.discovery.layout import Item, ProposedManifest, Row, tally
from fusion.cohort.discovery.names.animal_groups import find_short_cages
from fusion.cohort.discovery.names.channels import (
    Channels,
    is_named_channel,
    pair_loosely,
    split_off_channels,
)
from fusion.cohort.discovery.names.odd_names import find_odd_names
from fusion.cohort.discovery.names.pattern import Pattern
from fusion.cohort.discovery.names.words import Parts, all_words, as_typed, without
from fusion.cohort.discovery.walk import name_item
from fusion.errors import InputError, listed
from fusion.spelling import normalise_name

Stated = Mapping[str, str]
_PLANE = re.compile(r"(?i)z\d+")


def add_named_images(
    layout: ProposedManifest, images: Sequence[Item], pattern: Pattern | None
) -> None:
    """Add a row for each sample, with a column for each channel."""
    if pattern:
        images, stated = _read_by(pattern, images, layout)
    else:
        odd = find_odd_names([item.parts for item in images])
        layout.leave_out([images[at] for at in sorted(odd)], "they are named unlike the others")
        images = [item for at, item in enumerate(images) if at not in odd]
        stated = [{}] * len(images)
    channels = _find_channels(images, stated, pattern)
    spelling: dict[str, str] = {}
    rows: dict[tuple[Parts, tuple[str, ...]], Row] = {}
    twins, samples = [], Counter[str]()
    for item, said, channel, rest in zip(
        images, stated, channels.names, channels.rests, strict=True
    ):
        column = spelling.setdefault(normalise_name(channel), channel or "image")
        if not (row := rows.get(key := (rest, _identity(said)))):
            sample = "_".join(as_typed(part, item.name) for part in rest if part) or item.path.name
            samples[normalise_name(sample)] += 1
            if (count := samples[normalise_name(sample)]) > 1:
                sample = f"{sample} ({count})"
            row = rows[key] = Row(rest, sample, stated=said)
        if row.files.setdefault(column, item) is not item:
            twins.append(item)
    layout.rows = list(rows.values())
    layout.say("Samples", f"{len(rows):,}, from {len(images) - len(twins):,} images")
    stacks = {without(rest, filter(_PLANE.fullmatch, all_words(rest))) for rest, _ in rows}
    if len(stacks) < len({rest for rest, _ in rows}):
        layout.unresolved.append(
            f"The files are planes of {len(stacks):,} stacks, and each plane is measured as a 2D "
            "sample. To measure in 3D, save each stack as one file."
        )
    columns = (column for row in layout.rows for column in row.files)
    layout.say("Channels", tally(columns), channels.is_guess)
    if channels.is_guess and not any(map(is_named_channel, spelling.values())):
        layout.unresolved.append(
            f"These words were taken for channels: {listed(spelling.values(), 5)}. If they are "
            "classes or regions, run init again with --force and a pattern that has {label} or "
            "{region} in their place."
        )
    layout.leave_out(twins, "other images have the same names but for the suffix or separators")


def _read_by(
    pattern: Pattern, images: Sequence[Item], layout: ProposedManifest
) -> tuple[list[Item], list[Stated]]:
    """Return the images that fit the pattern, and what it says of each."""
    read = [(item, pattern.read(item.name)) for item in images]
    if not any(said for _, said in read):
        examples = listed((item.name for item in images[:: len(images) // 3 + 1]), 3)
        raise InputError(
            f"No image fits the pattern '{pattern.text}'. They have names such as {examples}. "
            "Write * for a part that does not matter."
        )
    misfits = [item for item, said in read if not said]
    layout.leave_out(misfits, "they do not fit the pattern", "Write * where their names differ.")
    return [item for item, said in read if said], [said for _, said in read if said]


def _identity(said: Stated) -> tuple[str, ...]:
    """Return what the channels of one sample must agree on."""
    return tuple(text for role, text in said.items() if role not in ("channel", "field", "date"))


def _find_channels(
    images: Sequence[Item], stated: Sequence[Stated], pattern: Pattern | None
) -> Channels:
    paths = [item.parts for item in images]
    if pattern and "channel" in pattern.names:
        names = [said["channel"] for said in stated]
        rests = [
            name_item(item.path, pattern.without_channel(item.name), item.path.is_dir(), True).parts
            for item in images
        ]
        return Channels(names, pair_loosely(names, rests) or rests)
    found = split_off_channels(paths, find_short_cages([item.name for item in images]))
    if found and pattern:
        # Only a known channel's name may be read out of what the pattern calls the field.
        said = [tuple(each.values()) if found.is_guess else _identity(each) for each in stated]
        if len(set(zip(found.rests, said, strict=True))) > len(set(found.rests)):
            found = None
    return found or Channels([""] * len(paths), paths)
