"""Draws a contact sheet of some samples as the extractors get them, with regions outlined."""

import warnings
from collections.abc import Iterable
from hashlib import sha256
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError
from fusion.features.extraction.apply_steps import PreparedSample
from fusion.interfaces import Region
from fusion.results.ownership import check_not_of_run
from fusion.storage import guard, replacing

MOST_COLUMNS, MOST_LINES = 6, 8
SIDE, CAPTION, GAP = 220, 34, 10
"""A panel's side, the height of its caption and the gap between panels, in pixels."""
OUTLINE = (255, 170, 0)
_MAKER = "fusion check"
_PIXELS = "SHA-256 of the pixels"


def default_path() -> Path | None:
    """Return a name for the contact sheet in the current folder, or None if that is not writable.

    The only file that the name may replace is an earlier contact sheet.
    """
    try:
        guard.check_writable(Path())
    except InputError:
        guard.tell("This folder cannot be written. For a contact sheet, name a file with --out.")
        return None
    paths = (Path("fusion-check.png" if n == 1 else f"fusion-check-{n}.png") for n in count(1))
    return next(path for path in paths if not path.exists() or _is_ours(path))


def check_free(path: Path, force: bool, inputs: Iterable[Path]) -> None:
    guard.check_outputs([path], inputs)
    if path.is_dir() or path.suffix.lower() != ".png":
        raise InputError(f"{path} is not the name of a PNG file. Give one such as sheet.png.")
    check_not_of_run(path)
    if path.exists() and not (force or _is_ours(path)):
        raise InputError(f"{path} exists. Choose another file, or pass --force to replace it.")


def room_for(channels: int) -> int:
    """Return how many samples with this many channels fit on the sheet."""
    return MOST_LINES * max(1, MOST_COLUMNS // max(channels, 1))


def write(path: Path, samples: Iterable[tuple[ManifestRow, PreparedSample]], total: int) -> None:
    """Write the sheet, with each sample's channels side by side and one sample in memory at
    a time.
    """
    rows = [
        (
            record,
            {
                name: _panel(prepared.regions[name])
                for name in list(prepared.regions)[:MOST_COLUMNS]
            },
        )
        for record, prepared in samples
    ]
    channels = list(dict.fromkeys(name for _, panels in rows for name in panels))[:MOST_COLUMNS]
    across = min(len(rows), MOST_COLUMNS // max(len(channels), 1))
    rows = rows[: across * MOST_LINES]
    step_x, step_y = SIDE + GAP, SIDE + CAPTION + GAP
    size = GAP + max(across * len(channels), 2) * step_x, CAPTION + -(-len(rows) // across) * step_y
    sheet = Image.new("RGB", size, "white")
    texts = [(GAP, GAP, f"{len(rows)} of {total:,} samples. Each panel has its own grey scale.")]
    for number, (record, panels) in enumerate(rows):
        for column, channel in enumerate(channels):
            x = GAP + (number % across * len(channels) + column) * step_x
            y = CAPTION + number // across * step_y
            panel, remark = panels.get(channel, (None, ", missing"))
            texts += [(x, y, _short(record.sample))]
            texts += [(x, y + 15, _short(f"{record.label}: {channel}{remark}"))]
            if panel:
                sheet.paste(panel, (x, y + CAPTION))
    _letter(sheet, texts)
    about = PngImagePlugin.PngInfo()
    about.add_text("Software", _MAKER)
    about.add_text(_PIXELS, _digest(sheet))
    with guard.writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            sheet.save(temporary, pnginfo=about)


def _panel(region: Region) -> tuple[Image.Image, str]:
    """Return a region's picture, and a remark for its caption.

    A volume shows the slice with most of the region, and the middle one if several are equal.
    """
    pixels, mask, remark = region.image, region.mask, ""
    if pixels.ndim == 3:
        areas = np.array([np.count_nonzero(plane) for plane in mask])
        largest = np.flatnonzero(areas == areas.max())
        z = largest[len(largest) // 2]
        pixels, mask, remark = pixels[z], mask[z], f", z {z + 1}/{len(areas)}"
    extent = np.multiply(pixels.shape, region.spacing[-2:])
    height, width = np.maximum(np.rint(extent / extent.max() * SIDE), 1).astype(int).tolist()
    down, along = (max(1, length // (2 * SIDE)) for length in pixels.shape)
    values = pixels[::down, ::along].astype(float)
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, (0.5, 99.8)) if finite.size else (0, 1)
    grey = np.nan_to_num(np.clip((values - low) / (high - low or 1), 0, 1)) * 255
    picture = Image.fromarray(grey.astype(np.uint8)).resize((width, height), Image.Resampling.BOX)
    colours = np.array(picture.convert("RGB"))
    if not mask.all():
        # A panel's pixel is inside if any under it is, so that small regions survive shrinking.
        for axis, length in enumerate((height, width)):
            mask = np.logical_or.reduceat(
                mask, np.arange(length) * mask.shape[axis] // length, axis
            )
        around = np.pad(mask, 1)
        core = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
        colours[mask & ~core] = OUTLINE
    return Image.fromarray(colours), remark if mask.any() else f"{remark}, empty"


def _letter(sheet: Image.Image, texts: Iterable[tuple[int, int, str]]) -> None:
    from matplotlib import get_data_path
    from PIL import ImageDraw, ImageFont

    font = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 11)
    draw = ImageDraw.Draw(sheet)
    for x, y, text in texts:
        draw.text((x, y), text, "black", font)


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 36 else f"{text[:15]}…{text[-20:]}"


def _digest(picture: Image.Image) -> str:
    return sha256(picture.tobytes()).hexdigest()


def _is_ours(path: Path) -> bool:
    """Whether a file is a contact sheet on which nobody has drawn since it was written."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as picture:
            if picture.info.get("Software") != _MAKER:
                return False
            # Release 0.2.0 recorded no digest.
            return picture.info.get(_PIXELS) in (None, _digest(picture))
    except (OSError, Image.DecompressionBombError):
        return False
