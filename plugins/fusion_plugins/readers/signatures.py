"""Tells an intact file with the wrong suffix from a damaged one."""

import re
from pathlib import Path

from fusion import InputError

RENAME = {
    rb"\x89PNG": ".png",
    rb"\xff\xd8\xff": ".jpg",
    rb"II[*+]\0|MM\0[*+]": ".tif",
    rb"NRRD000": ".nrrd",
    rb".{128}DICM": ".dcm",
    rb".{344}n\+1\0|.{4}n\+2\0": ".nii",
}
"""The right suffix for each readable format, by a pattern of the bytes that it starts with."""
OTHERS = {
    rb"GIF8[79]a": "a GIF picture",
    rb"RIFF.{4}WEBP": "a WebP picture",
    rb".{4}ftyp(hei|mif1|avif)": "a HEIF or AVIF picture",
    rb".{4}jP  ": "a JPEG 2000 picture",
    rb"%PDF": "a PDF document",
    rb"ENVI\s": "an ENVI header",
    rb"#\?(RADIANCE|RGBE)": "a Radiance picture",
}


def refuse_other_format(path: Path, *own: str) -> None:
    """Refuse a file whose first bytes show a format other than those with the suffixes `own`."""
    with path.open("rb") as file:
        start = file.read(352)
    if start.startswith(b"version https://git-lfs"):
        raise InputError("It is a Git LFS pointer, and not the file itself. Run `git lfs pull`.")
    if start.startswith(b"\x1f\x8b") and path.suffix.lower() != ".gz":
        raise InputError("It is compressed with gzip. Unpack it, or add .gz to a NIfTI's name.")
    for pattern, suffix in RENAME.items():
        if suffix not in own and re.match(pattern, start, re.DOTALL):
            raise InputError(f"Its content is that of a {suffix} file. Give it that suffix.")
    for pattern, kind in OTHERS.items():
        if re.match(pattern, start, re.DOTALL):
            raise InputError(f"It is {kind}, whatever its suffix. Save it as TIFF or PNG.")
