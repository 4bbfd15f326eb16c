"""Asks the modalities which of a proposed manifest's columns they recognise."""

from contextlib import suppress
from typing import Any

from fusion.cohort.discovery.propose_manifest import ProposedManifest
from fusion.errors import InputError
from fusion.interfaces import Modality
from fusion.interfaces.imaging.band_options import ProposesBands
from fusion.registry import catalogue, create


def propose_modalities(layout: ProposedManifest) -> dict[str, dict[str, Any]]:
    """Return the content of a study's `[modalities]`, which may be empty."""
    files = {column: file.name for row in layout.rows for column, file in row.files.items()}
    images = {c: name for c, name in files.items() if "mask" not in c.split("_")}
    found: dict[str, dict[str, Any]] = {}
    for name in (each.name for each in catalogue().listings if each.kind == Modality.kind):
        with suppress(InputError):  # It needs settings, or does not load.
            if isinstance(modality := create(Modality, name), ProposesBands):
                for use, bands in modality.propose_bands(images).items():
                    found.setdefault(use, {"use": name} | ({"bands": dict(bands)} if bands else {}))
    return found
