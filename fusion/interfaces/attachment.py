"""The files that an analysis adds to a run folder."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fusion.storage import csv_text

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Attachment:
    """The content of a file. It is held compressed, since a run keeps all its files in memory.

    Examples
    --------
    >>> Attachment.of(pd.DataFrame({"cells": [3, 5]})).content.split()
    [b'cells', b'3', b'5']
    """

    packed: bytes = field(repr=False)
    """The content, compressed by zlib."""

    @classmethod
    def of(cls, content: bytes | DataFrame) -> Attachment:
        """Make an attachment.

        Parameters
        ----------
        content : bytes or DataFrame
            The file's bytes, or a table, which becomes a CSV file like the run's own.

        Returns
        -------
        Attachment
        """
        plain = content if isinstance(content, bytes) else csv_text(content).encode()
        return cls(zlib.compress(plain, 1))

    @property
    def content(self) -> bytes:
        """The file's bytes."""
        return zlib.decompress(self.packed)
