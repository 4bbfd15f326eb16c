"""Draws a contact sheet of some samples as the extractors get them, with regions outlined."""

import warnings
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError
from fusion.features.extraction.settings.scopes import made_from
from fusion.features.extraction.steps.apply_steps import PreparedSample
from fusion.interfaces import Mask, Region
from fusion.results.ownership import check_replaceable
from fusion.storage import guard, replacing

MOST_COLUMNS, MOST_LINES = 6, 8
SIDE, CAPTION, LINE, GAP = 220, 46, 14, 10
"""In pixels: a panel's side, the heights of its caption and of a line, and the gap around it."""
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
    check_replaceable(path, force or _is_ours(path))


def room_for(channels: int) -> int:
    """Return how many samples with this many channels fit on the sheet."""
    return MOST_LINES * max(1, MOST_COLUMNS // max(channels, 1))


def write(
    path: Path,
    samples: Iterable[tuple[ManifestRow, str, PreparedSample]],
    total: int,
    plots: Image.Image | None = None,
) -> None:
    """Write the sheet, with each sample's channels side by side beneath any plots.

    Each sample comes with the name of its batch, if it has one. Only one is in memory at a time.
    """
    rows = [(record, batch, _panels(sample)) for record, batch, sample in samples]
    channels = list(dict.fromkeys(name for *_, panels in rows for name in panels))[:MOST_COLUMNS]
    across = min(len(rows), MOST_COLUMNS // max(len(channels), 1))
    rows = rows[: across * MOST_LINES]
    scales = {c: _scale([panels[c] for *_, panels in rows if c in panels]) for c in channels}
    step_x, step_y = SIDE + GAP, SIDE + CAPTION + GAP
    top = plots.height + GAP if plots else 0
    width = max(GAP + max(across * len(channels), 2) * step_x, plots.width if plots else 0)
    heading = [f"{len(rows)} of {total:,} samples."]
    if len(rows) < total:
        heading[0] += " They are taken at even steps from each class and batch."
    heading.append("All pictures of a channel have the same values for black and white:")
    heading += [f"{_short(c)}: {low:.4g} to {high:.4g}" for c, (low, high) in scales.items()]
    first_line = top + GAP + (len(heading) + 1) * LINE
    sheet = Image.new("RGB", (width, first_line + -(-len(rows) // across) * step_y), "white")
    if plots:
        sheet.paste(plots)
    texts = [(GAP, top + GAP + line * LINE, text) for line, text in enumerate(heading)]
    for number, (record, batch, panels) in enumerate(rows):
        for column, channel in enumerate(channels):
            x = GAP + (number % across * len(channels) + column) * step_x
            y = first_line + number // across * step_y
            panel = panels.get(channel)
            captions = (
                record.sample,
                ", ".join(filter(None, (record.label, batch))),
                channel + (panel.remark if panel else ", missing"),
            )
            texts += [(x, y + line * LINE, _short(text)) for line, text in enumerate(captions)]
            if panel:
                sheet.paste(_paint(panel, *scales[channel]), (x, y + CAPTION))
    _letter(sheet, texts)
    about = PngImagePlugin.PngInfo()
    about.add_text("Software", _MAKER)
    about.add_text(_PIXELS, _digest(sheet))
    with guard.writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            sheet.save(temporary, pnginfo=about)


class _Panel(NamedTuple):
    values: NDArray[np.float32]
    """At most four times as many pixels along each side as the panel has."""
    outline: Mask
    """The edge of the region, in the panel's pixels."""
    ends: NDArray[np.float32] | None
    """The low and the high end of the values in the region, if it has any."""
    remark: str


def _panels(prepared: PreparedSample) -> dict[str, _Panel]:
    """A rim is shown in the slice of its lesion, since its own fullest slice is only a cap."""
    regions, images = prepared.regions, prepared.sample.images
    return {
        name: _shrink(region, regions.get(made_from(images[name]), region).mask)
        for name, region in list(regions.items())[:MOST_COLUMNS]
    }


def _shrink(region: Region, guide: Mask) -> _Panel:
    """A volume shows the slice with most of `guide`, and the middle one if several are equal."""
    pixels, mask, remark = region.image, region.mask, ""
    if pixels.ndim == 3:
        areas = np.array([np.count_nonzero(plane) for plane in guide])
        largest = np.flatnonzero(areas == areas.max())
        z = largest[len(largest) // 2]
        pixels, mask, remark = pixels[z], mask[z], f", z {z + 1}/{len(areas)}"
    extent = np.multiply(pixels.shape, region.spacing[-2:])
    size = np.maximum(np.rint(extent / extent.max() * SIDE), 1).astype(int).tolist()
    down, along = (max(1, length // (2 * SIDE)) for length in pixels.shape)
    values = pixels[::down, ::along].astype(np.float32)
    inside = values[mask[::down, ::along] & np.isfinite(values)]
    ends = np.percentile(inside, (0.5, 99.8)) if inside.size else None
    outline = np.zeros(size, bool)
    if not mask.all():
        # A panel's pixel is inside if any under it is, so that small regions survive shrinking.
        for axis, length in enumerate(size):
            mask = np.logical_or.reduceat(
                mask, np.arange(length) * mask.shape[axis] // length, axis
            )
        around = np.pad(mask, 1)
        core = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
        outline = mask & ~core
    return _Panel(values, outline, ends, remark if mask.any() else f"{remark}, empty")


def _scale(panels: Sequence[_Panel]) -> tuple[float, float]:
    """Return the values for black and white, which one extreme sample does not set."""
    ends = [panel.ends for panel in panels if panel.ends is not None]
    lows, highs = np.transpose(ends) if ends else np.array([[0], [1]])
    return float(np.percentile(lows, 10)), float(np.percentile(highs, 90))


def _paint(panel: _Panel, low: float, high: float) -> Image.Image:
    grey = np.nan_to_num(np.clip((panel.values - low) / (high - low or 1), 0, 1)) * 255
    height, width = panel.outline.shape
    picture = Image.fromarray(grey.astype(np.uint8)).resize((width, height), Image.Resampling.BOX)
    colours = np.array(picture.convert("RGB"))
    colours[panel.outline] = OUTLINE
    return Image.fromarray(colours)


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
