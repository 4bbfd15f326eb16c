"""Gives an image column the modality that its files state, as DICOM's Modality tag does."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError
from fusion.interfaces import Modality, Step
from fusion.interfaces.imaging import steps_proposed_by
from fusion.interfaces.imaging.band_options import ProposesBands
from fusion.spelling import normalise_name
from fusion.study import EntrySpec, Study
from fusion.study.entry_spec import ModalitySpec

PROBED = 3
"""How many of a column's files are asked. Its modality refuses any other whose unit differs."""


def with_stated_modalities(
    study: Study, readers: Readers, images: Sequence[str], records: Sequence[ManifestRow]
) -> Study:
    """Add a modality for each column that the study gives none, and whose files agree on one.

    Such a modality decides how the study's extractors measure the column, and adds no extractor.
    One whose own steps would change the values is left out if a step of the study reads them, since
    that step's thresholds or trained weights are meant for the values of the files.
    """
    if study.cohort.conventions == 1:
        return study
    study = _with_proposed_bands(study, images, records)
    choices = ReadOptions(scene=study.cohort.scene, stored_units=study.cohort.stored_units)
    bands = (band for use in study.modalities.values() for band in use.bands.values())
    claimed = set(map(normalise_name, (*study.modalities, *bands)))
    training = sorted((r for r in records if not r.external), key=lambda record: record.sample)
    found = {}
    for column in (name for name in images if normalise_name(name) not in claimed):
        files = (record.images[column] for record in training if column in record.images)
        answers = (readers.modality_of(file, choices) for file in files)
        stated = set(islice((each for each in answers if each is not None), PROBED))
        if len(stated) == 1 and (name := stated.pop()):
            use = ModalitySpec(use=name, extractors=[])
            if not (steps_proposed_by(use.create(Modality)) and _reads_intensities(study.steps)):
                found[column] = use
    return study.model_copy(update={"modalities": {**study.modalities, **found}})


def _with_proposed_bands(
    study: Study, images: Sequence[str], records: Sequence[ManifestRow]
) -> Study:
    """Give a modality that names no column the columns that it recognises, as `init` would."""
    bands = (band for use in study.modalities.values() for band in use.bands.values())
    claimed = set(map(normalise_name, (*study.modalities, *bands)))
    files = {
        column: address.path.name
        for record in records
        for column, address in record.images.items()
        if normalise_name(column) not in claimed
    }
    modalities = dict(study.modalities)
    for name, use in study.modalities.items():
        if use.bands or normalise_name(name) in map(normalise_name, images):
            continue
        with suppress(InputError):  # It is reported with the study's other problems.
            modality = use.create(Modality)
            if isinstance(modality, ProposesBands) and (uses := modality.propose_bands(files)):
                del modalities[name]
                modalities |= {n: use.model_copy(update={"bands": dict(uses[n])}) for n in uses}
    return study.model_copy(update={"modalities": modalities})


def _reads_intensities(steps: Sequence[EntrySpec]) -> bool:
    try:
        created = [use.create(Step) for use in steps]
        return any(step.reads_intensities and not step.lays_out for step in created)
    except InputError:  # It is reported with the study's other problems.
        return True
