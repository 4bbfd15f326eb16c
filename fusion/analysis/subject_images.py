"""Opens one sample of a subject as it was stored, for an analysis to show."""

from xarray import DataArray

from fusion.features.extraction.open_sample import shrunken
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.interfaces import Region, spacing_of
from fusion.spelling import identifier_key

Channels = dict[str, tuple[DataArray, Region]]


def open_subject(
    images: ImageSource, subject: str, label: str, sample: str | None
) -> tuple[str, Channels]:
    """Return the name and the channels of the subject's sample that matches best, if it has one."""
    key = identifier_key(subject)
    own = [r for r in images.records if identifier_key(r.subject) == key and not r.augmented]
    if not own:
        return "", {}
    # The table may spell a label otherwise than the manifest does, so it only breaks ties.
    record = max(own, key=lambda r: (r.sample == sample, r.label == label, len(r.images)))
    small = shrunken(images.recipe, record)
    parts = [small.sample] if small else images.recipe.loader.load(record).parts.values()
    return record.sample, {
        name: (image, Region.of(image.values, part.masks.get(name), spacing_of(image)))
        for part in parts
        for name, image in part.images.items()
    }
