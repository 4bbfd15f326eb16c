"""Finds a network's weights, and says which revision they are."""

import json
from dataclasses import dataclass
from functools import lru_cache
from hashlib import file_digest
from pathlib import Path
from typing import Any

from fusion import InputError

TENSORS, CONFIG = "model.safetensors", "config.json"


@dataclass(frozen=True)
class Weights:
    file: Path
    revision: str
    """A commit on Hugging Face, or else the file's SHA-256, and the start of its config's."""

    @property
    def config(self) -> dict[str, Any]:
        """The configuration that is published beside the tensors. It is empty if a folder
        lacks it.
        """
        file = self.file.with_name(CONFIG)
        try:
            return dict(json.loads(file.read_bytes())) if file.is_file() else {}
        except (TypeError, ValueError) as error:
            raise InputError(f"{file} is damaged ({error}). Download it again.") from None


def find(source: str | Path, revision: str | None = None) -> Weights:
    """Find weights in a repository on Hugging Face, given by name, or at a `Path`."""
    if isinstance(source, Path):
        file = source / TENSORS if source.is_dir() else source
        if not file.is_file():
            raise InputError(
                f"There are no weights at {file}. Put them there, or correct the path."
            )
        config = file.with_name(CONFIG)  # Its colour means change a checkpoint's features too.
        used = file.suffix == ".safetensors" and config.is_file()
        configured = f"+{digest(config)[:12]}" if used else ""
        found = Weights(file, digest(file) + configured)
    else:
        found = _from_hub(source, revision)
    return at_revision(found, revision, source)


def at_revision(found: Weights, revision: str | None, source: str | Path) -> Weights:
    """Return the weights, unless another revision was asked for."""
    if revision not in (None, found.revision):
        raise InputError(
            f"The weights {source} are at revision {found.revision}, not {revision}. Restore "
            "those weights, or remove the setting `revision` and run the study again."
        )
    return found


def digest(file: Path) -> str:
    """Return a file's SHA-256. It is read again only when it has changed."""
    status = file.stat()
    return _digest_as_of(file.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(64)
def _digest_as_of(file: Path, size: int, changed: int) -> str:
    with file.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()


@lru_cache(64)
def _from_hub(name: str, revision: str | None) -> Weights:
    """Fetch weights from Hugging Face. A downloaded copy is used without asking for a newer one."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(file: str, revision: str | None) -> Path:
        kept = try_to_load_from_cache(name, file, revision=revision)
        return Path(
            kept if isinstance(kept, str) else hf_hub_download(name, file, revision=revision)
        )

    try:
        commit = fetch(CONFIG, revision).parent.name
        return Weights(fetch(TENSORS, commit), commit)
    except Exception as error:  # The client's errors, and its HTTP library's, share no base.
        at, cause = f" at revision {revision}" if revision else "", str(error).partition("\n")[0]
        raise InputError(
            f"The weights {name}{at} could not be downloaded from Hugging Face ({cause}). Check "
            f"the name and the connection, or set `folder` to one that holds {TENSORS}."
        ) from error
