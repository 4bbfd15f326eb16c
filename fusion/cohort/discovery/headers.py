"""Reads the header of one file of each image column, for its channels and its modality."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from fusion.cohort.discovery.layout import Item, ProposedManifest
from fusion.cohort.discovery.names.words import NUMBERED_CHANNEL, split_words
from fusion.cohort.images.address import Chooser
from fusion.cohort.images.axes import channel_names
from fusion.cohort.images.reading.errors import blaming
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.errors import InputError, listed
from fusion.interfaces import Modality
from fusion.interfaces.imaging import reader_for
from fusion.interfaces.imaging.band_options import ProposesBands, RecognisesScans, RecognisesStacks
from fusion.registry import catalogue, create

if TYPE_CHECKING:
    from xarray import DataArray

_UNNAMED = re.compile(r"(?i)(ch(annel)?|c)?[ :_-]*[\d:]*|red|green|blue|gr[ae]y")


def _examples(layout: ProposedManifest) -> dict[str, Item]:
    return {c: item for row in layout.rows for c, item in row.files.items() if not item.is_mask}


def _open(item: Item, readers: Readers, stack: bool = False) -> "DataArray | None":
    if item.path.is_file():  # A folder would be read whole, and its files' numbers may be slices.
        with suppress(InputError):  # The checks of the study report a file that cannot be read.
            return readers.read(item.address, ReadOptions(stack=stack), lazy=True)
    return None


def _stated_channels(item: Item, readers: Readers) -> list[str]:
    """Ask the reader itself, since the name of an only channel is dropped on the way to a study."""
    if item.path.is_file() and (reader := readers.find(item.path.name)):
        with suppress(InputError), blaming(item.address, item.path):
            image = reader_for(reader, as_stack=True).read(item.path, Chooser(item.part, "scene"))
            names = list(image.attrs.get("band_names", ()))
            return channel_names(image) or (names if len(names) == 1 else [])
    return []


def name_channels(layout: ProposedManifest, readers: Readers) -> None:
    """Say which channels each file holds, and rename a numbered column as its file names it."""
    inside, names = [], {}
    for column, item in (examples := _examples(layout)).items():
        if not (channels := _stated_channels(item, readers)):
            continue
        if len(channels) > 1:
            inside.append(f"{column} holds {listed(channels, 8)}")
        elif NUMBERED_CHANNEL.fullmatch(column) and not _UNNAMED.fullmatch(channels[0]):
            names[column] = re.sub(r"[^\w.-]+", "_", channels[0]).strip("_")
    if names and len(set(names.values()) - examples.keys() - {""}) == len(names):
        inside += [f"{old} is {new}" for old, new in names.items()]
        names |= {f"{old}_mask": f"{new}_mask" for old, new in names.items()}
        for row in layout.rows:
            row.files = {names.get(column, column): item for column, item in row.files.items()}
    if inside:
        layout.inferred["Channels"] += f". By the headers, {'; '.join(inside)}"


def propose_modalities(layout: ProposedManifest, readers: Readers) -> dict[str, dict[str, Any]]:
    """Return the content of a study's `[modalities]`, which may be empty."""
    examples = _examples(layout)
    files = {column: item.path.name for column, item in examples.items()}
    opened = {column: _open(item, readers, stack=True) for column, item in examples.items()}
    stacks = {column: stack for column, stack in opened.items() if stack is not None}
    found: dict[str, dict[str, Any]] = {}
    for name in (each.name for each in catalogue().listings if each.kind == Modality.kind):
        with suppress(InputError):  # It needs settings, or does not load.
            if isinstance(modality := create(Modality, name), ProposesBands):
                for use, bands in modality.propose_bands(files).items():
                    found.setdefault(use, {"use": name} | ({"bands": dict(bands)} if bands else {}))
            if isinstance(modality, RecognisesStacks):
                for column in (c for c, stack in stacks.items() if modality.recognises(stack)):
                    found.setdefault(column, {"use": name})
            if isinstance(modality, RecognisesScans):
                for column in (c for c in examples if c not in found):
                    if _is_scan(modality, column, layout, readers):
                        # As where the files state it, all columns keep one feature set.
                        found[column] = {"use": name, "extractors": []}
    claimed = {
        *found,
        *(band for each in found.values() for band in each.get("bands", {}).values()),
    }
    _try_reading(layout, [item for c, item in examples.items() if c not in claimed], readers)
    if found:
        uses = (f"{each['use']} for {name}" for name, each in found.items())
        layout.say("Modalities", listed(uses, 8), is_guess=True)
    return found


def _try_reading(layout: ProposedManifest, items: list[Item], readers: Readers) -> None:
    """Pass on why the first of these files cannot be read, such as a stack without named axes."""
    try:
        for item in (each for each in items if each.path.is_file()):
            readers.read(item.address, ReadOptions(), lazy=True)
    except InputError as error:
        layout.unresolved.append(str(error))


def _is_scan(
    modality: RecognisesScans, column: str, layout: ProposedManifest, readers: Readers
) -> bool:
    """Whether a column is named for a modality, and its first and last volumes suit that."""
    items = [row.files[column] for row in layout.rows if column in row.files]
    names = [column] if column != "image" else items[0].name.split("/")
    if not any(
        re.fullmatch(modality.scan_words(), w.lower()) for n in names for w in split_words(n)
    ):
        return False
    scans = (_open(item, readers) for item in (items[0], items[-1]))
    return all(
        scan is not None and "affine" in scan.attrs and modality.suits(scan) for scan in scans
    )
