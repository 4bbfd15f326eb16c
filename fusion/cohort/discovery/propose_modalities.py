"""Asks the modalities which of a proposed manifest's columns they recognise."""

from contextlib import suppress
from typing import Any

from fusion.cohort.discovery.propose_manifest import ProposedManifest
from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.errors import InputError
from fusion.interfaces import Modality
from fusion.interfaces.imaging.band_options import ProposesBands, RecognisesStacks
from fusion.registry import catalogue, create


def propose_modalities(layout: ProposedManifest) -> dict[str, dict[str, Any]]:
    """Return the content of a study's `[modalities]`, which may be empty."""
    files = {column: file for row in layout.rows for column, file in row.files.items()}
    images = {c: file.name for c, file in files.items() if "mask" not in c.split("_")}
    stacks = {}
    for column in images:
        with suppress(InputError):  # The checks of the study report a file that cannot be read.
            address, choices = Address(files[column]), ReadOptions(stack=True)
            if files[column].is_file():  # The numbers of a folder's files may be those of slices.
                stacks[column] = Readers.installed().read(address, choices, lazy=True)
    found: dict[str, dict[str, Any]] = {}
    for name in (each.name for each in catalogue().listings if each.kind == Modality.kind):
        with suppress(InputError):  # It needs settings, or does not load.
            if isinstance(modality := create(Modality, name), ProposesBands):
                for use, bands in modality.propose_bands(images).items():
                    found.setdefault(use, {"use": name} | ({"bands": dict(bands)} if bands else {}))
            if isinstance(modality, RecognisesStacks):
                for column in (c for c, stack in stacks.items() if modality.recognises(stack)):
                    found.setdefault(column, {"use": name})
    return found
