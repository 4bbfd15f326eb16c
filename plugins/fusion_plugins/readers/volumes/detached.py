"""Finds the data files that a NRRD or MetaImage header names."""

import re
from pathlib import Path

_FIELD = re.compile(r"(?:data ?file:|ElementDataFile\s*=)\s*(.*)", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*%\d*d\S*)\s+(-?\d+)\s+(-?\d+)\s+(-?[1-9]\d*)(?:\s+\d+)?")


def data_files(header: Path) -> list[Path]:
    """Return the data files that a header gives as one name, a list or a numbered pattern.

    There are none if the data follows the header in the same file.
    """
    with header.open(encoding="utf-8", errors="surrogateescape") as file:
        lines = map(str.strip, file)
        nrrd = next(lines, "").startswith("NRRD")
        # A blank line ends a NRRD header, and this field a MetaImage's.
        field = next((line for line in lines if _FIELD.match(line) or (nrrd and not line)), "")
        if not (match := _FIELD.match(field)) or match[1].upper() == "LOCAL":
            return []
        if re.fullmatch(r"LIST(\s+\dD?)?", match[1]):
            return [header.parent / name for name in lines if name]
    if not (numbered := _NUMBERED.fullmatch(match[1])):
        return [header.parent / match[1]]
    first, last, step = map(int, numbered.groups()[1:])
    files = []
    for number in range(first, last + (1 if step > 0 else -1), step):
        files.append(header.parent / re.sub(r"%\d*d", lambda at: at[0] % number, numbered[1]))  # noqa: B023
        if not files[-1].exists():
            break
    return files
