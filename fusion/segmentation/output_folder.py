"""Writes output folders that appear whole or not at all."""

import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fusion.errors import InputError, listed
from fusion.storage import guard

CHECKSUMS = "checksums.txt"


def claim(
    out: str | Path, force: bool, marker: str, own: Collection[str], inputs: Iterable[Path] = ()
) -> Path:
    """Return the absolute path of `out`, or refuse it if writing there could lose anything.

    The folder must be empty, unless `force` is set and it holds an earlier output of this kind.
    Such an output has the file `marker`, nothing else but `own`, none of `inputs` and no edits.
    """
    folder = Path(out).resolve()
    for each in (folder.parent, folder):  # The output is assembled in the parent folder.
        guard.check_writable(each)
    if folder == Path.cwd():
        raise InputError("The output replaces its folder whole. Name a new one inside this one.")
    names = {each.name for each in folder.iterdir()} if folder.exists() else set()
    if others := names - {marker, CHECKSUMS, *own} if marker in names else names:
        raise InputError(
            f"{out} holds other files ({listed(sorted(others), 3)}). Choose a new folder."
        )
    if names and not force:
        raise InputError(
            f"{out} holds an earlier result. Choose another folder, or pass --force (force=True)."
        )
    guard.check_outputs(filter(Path.is_file, folder.rglob("*")), inputs)
    if changed := guard.changed_files(folder / CHECKSUMS):
        raise InputError(
            f"{out} holds files that were edited or added since it was written "
            f"({listed((file.relative_to(folder) for file in changed), 3)}), and replacing it "
            "would lose them. Choose another folder, or delete this one."
        )
    return folder


def work_folder(out: Path) -> Path:
    """Return the folder that holds unfinished work until `staged` succeeds."""
    return out.with_name(f".{out.name}.unfinished")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield an empty folder, which replaces `out` if the block succeeds."""
    work = work_folder(out)
    new, old = work / "new", work / "old"
    for each in (new, old):
        shutil.rmtree(each, ignore_errors=True)
    with guard.writing(out):
        new.mkdir(parents=True)
    try:
        yield new
        guard.list_files(new / CHECKSUMS, "By these, --force knows that no file here was edited.")
    except BaseException:
        shutil.rmtree(new, ignore_errors=True)  # Other workers may still be writing there.
        if not any(work.iterdir()):
            work.rmdir()
        raise
    with guard.writing(out):
        if out.exists() and any(out.iterdir()) and guard.changed_files(out / CHECKSUMS) != []:
            # It was edited meanwhile, or release 0.2.0 wrote it without checksums.
            guard.set_aside(out)
        elif out.exists():
            out.rename(old)
        new.rename(out)
    shutil.rmtree(work)
