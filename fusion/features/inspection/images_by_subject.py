"""Finds which images each subject has, by their pixels."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

from fusion.cohort.images.address import Address
from fusion.cohort.images.loading.load_sample import Loader
from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError, listed
from fusion.features.cache.keys import module_key
from fusion.features.cache.store import Cache, content_digest, digest, identity
from fusion.features.inspection.pixel_digest import pixel_digest
from fusion.spelling import identifier_key
from fusion.tasks import Runner


def digests_by_subject(
    loader: Loader, records: Sequence[ManifestRow], cache: Cache | None, runner: Runner
) -> dict[str, frozenset[str]]:
    """Return the hashes of each subject's images, by the subject's `identifier_key`.

    Unreadable files are skipped here, and reported when they are loaded.
    """
    files = [
        (identifier_key(each.subject), file) for each in records for file in each.images.values()
    ]
    digests = _digests(loader, [file for _, file in files], cache, runner)
    owned: dict[str, frozenset[str]] = defaultdict(frozenset)
    for (subject, _), found in zip(files, digests, strict=True):
        owned[subject] |= {found} - {""}
    return owned


def refuse_other_values(
    loader: Loader,
    edition: int | None,
    records: Sequence[ManifestRow],
    cache: Cache | None,
    runner: Runner,
) -> None:
    """Refuse files whose values differ under the conventions that a segmenter was trained with.

    The segmenter would segment them wrongly, and would not recognise the subjects that it was
    trained on.
    """
    if edition is None or edition == loader.choices.conventions:
        return
    then = replace(loader, choices=replace(loader.choices, conventions=edition))
    files = [file for each in records for file in each.images.values()]
    old, new = (_digests(each, files, cache, runner) for each in (then, loader))
    changed = [file.path.name for file, a, b in zip(files, old, new, strict=True) if a and a != b]
    if changed:
        raise InputError(
            f"The study's segmenter learnt from images that were read by conventions {edition}, "
            f"which give other values for {listed(changed, 5)}. Train it again, or set "
            f"conventions = {edition} under [cohort]."
        )


def _digests(
    loader: Loader, files: Sequence[Address], cache: Cache | None, runner: Runner
) -> list[str]:
    readers = [identity(each) for each in loader.readers.readers]
    reading = digest(module_key(__name__), readers, asdict(loader.choices))
    return runner.map(partial(_digest_of, loader, cache, reading), files, "Recognising images")


def _digest_of(loader: Loader, cache: Cache | None, reading: str, address: Address) -> str:
    with suppress(InputError, PermissionError):
        if cache:
            contents = [(f.name, content_digest(f)) for f in loader.readers.files(address.path)]
            name = digest("pixels", reading, address.part, contents)
            if kept := cache.get(name):
                return str(kept[0])
        found = pixel_digest(loader.readers.read(address, loader.choices).values)
        if cache:
            cache.put(name, found, {})
        return found
    return ""
