"""Lists the files that a study reads, none of which an output may replace."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.manifest.rows import read_manifest
from fusion.errors import InputError
from fusion.features.table.from_files import view_files
from fusion.study import Study


def as_paths(files: str | Path | Iterable[str | Path] | None) -> list[Path]:
    """Return an argument that names no file, one or several as a list."""
    return [Path(each) for each in ([files] if isinstance(files, str | Path) else files or ())]


def input_tables(study: Study) -> list[Path]:
    """Return the study's manifests, its further tables, and the table files of its views."""
    cohort = study.cohort
    patterns = [pattern for patterns in study.views.values() for pattern in patterns]
    patterns += study.robustness.patterns if study.robustness else []
    files = [file for pattern in patterns for file in view_files(pattern, cohort.manifest.parent)]
    return [*filter(None, (cohort.manifest, cohort.test)), *(cohort.tables or ()), *files]


def input_files(study: Study) -> Iterator[Path]:
    """Yield the study's tables, images and masks, and the files and folders in its settings.

    Nothing is read until the first is asked for. Mistakes in the study are ignored here, because
    the checks that follow report them.
    """
    yield from input_tables(study)
    named: list[Path] = []

    def note(path: Path) -> Path:
        named.append(path)
        return path

    study.with_paths(note)
    yield from named
    readers = Readers.installed()
    # The images of a column that this study does not use are the user's data too.
    cohort = study.cohort.model_copy(update={"images": None})
    paths: dict[Path, None] = {}
    for table in filter(None, (cohort.manifest, cohort.test)):
        with suppress(InputError):
            for record in read_manifest(table, cohort, readers, False, []).records:
                addresses = (*record.images.values(), *record.masks.values())
                paths |= dict.fromkeys(address.path for address in addresses)
    for path in paths:
        yield path
        with suppress(InputError, OSError):
            yield from readers.files(path)
