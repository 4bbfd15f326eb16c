"""Finds which images each subject has, by their pixels."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial

from fusion.cohort.address import Address
from fusion.cohort.manifest import Record
from fusion.cohort.names import key
from fusion.cohort.samples import Loader, pixel_digest
from fusion.errors import InputError
from fusion.features.cache import Cache, content_digest, digest, identity
from fusion.tasks import Runner


def digests_by_subject(
    loader: Loader, records: Sequence[Record], cache: Cache | None, runner: Runner
) -> dict[str, frozenset[str]]:
    """By the subject's `key`. Files that cannot be read are left for loading to report."""
    files = [(key(each.subject), file) for each in records for file in each.images.values()]
    reading = digest([identity(each) for each in loader.readers.readers], asdict(loader.choices))
    task = partial(_digest_of, loader, cache, reading)
    digests = runner.map(task, [file for _, file in files], "Recognising images")
    owned: dict[str, frozenset[str]] = defaultdict(frozenset)
    for (subject, _), found in zip(files, digests, strict=True):
        owned[subject] |= {found} - {""}
    return owned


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
