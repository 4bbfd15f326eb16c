"""Gives all figures one style, and turns a drawing into PNG and SVG."""

import re
import struct
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any, NamedTuple

import imagecodecs
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from matplotlib.textpath import text_to_path
from matplotlib.transforms import offset_copy

INK, GREY, PALE = "#1c2430", "#8a939e", "#e6e9ed"
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
"""These are from the palette of Okabe and Ito, which colour-blind readers can tell apart."""
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 1}
DASHES = ("-", "--", "-.", ":")
LONGEST_LABEL, _FEWEST_LETTERS = 40, 6
WIDTH = 9.0
"""The width of a sheet of images, in inches."""
PIXELS = 1080
"""The width of a PNG."""
MOST_VECTOR_MARKS = 500
_PNG_HEADER = 33
"""The bytes of a PNG's signature and first chunk."""
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")

# In inches. Fixed margins spare the layout passes, which draw a figure twice.
SIDE, _LEFT, _RIGHT, _TOP, _BOTTOM, _LEGEND_LINE = 3.4, 0.85, 0.15, 0.2, 0.55, 0.215
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fusion",
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "image.composite_image": False,
    "font.size": 10,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 5),
    "axes.prop_cycle": cycler(color=COLOURS),
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}

Legend = Mapping[str, Line2D]
Draw = Callable[[Figure], None]


class Chart(NamedTuple):
    """A figure of the report, and the numbers that it shows."""

    table: pd.DataFrame
    draw: Draw


class _Shown(Figure):
    """A figure that a notebook can show without pyplot."""

    def _repr_png_(self) -> bytes:
        with _styled():
            self.savefig(png := BytesIO(), format="png", dpi=self.dpi)
        return png.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    defaults = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
    settings: Any = {**defaults, **_STYLE}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        # In SVG, text stays text, so the reader's fonts supply the glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def to_figure(draw: Draw) -> Figure:
    """Run `draw` on a new figure, for the user to change and save."""
    with _styled():
        figure = _drawn(draw)
        figure.draw_without_rendering()  # Ticks are made on first use, in the style of the moment.
    return figure


def to_files(draw: Draw) -> tuple[bytes, bytes]:
    """Run `draw` on a new figure, and give it as PNG and as SVG."""
    with _styled():
        figure, svg = _drawn(draw), BytesIO()
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine("none")
        figure.set_layout_engine(None)  # Any engine at all makes `savefig` draw twice.
        png = _png(figure)
        for marks in (each for axes in figure.axes for each in axes.collections):
            if np.size(marks.get_offsets()) // 2 + len(marks.get_paths()) > MOST_VECTOR_MARKS:
                marks.set_rasterized(True)
        undated = dict.fromkeys(("Date", "Creator", "Type"))
        figure.savefig(svg, format="svg", dpi=figure.dpi, metadata=undated)
    return png, _NOT_XML.sub(b" ", svg.getvalue())


def _drawn(draw: Draw) -> Figure:
    figure = _Shown((9, 4), layout="constrained")
    FigureCanvasAgg(figure)
    draw(figure)
    figure.set_dpi(min(round(PIXELS / figure.get_figwidth()), 240))
    return figure


def _png(figure: Figure) -> bytes:
    """Draw and encode the figure. Without PNG's row filters, that is thrice as fast as Pillow."""
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())
    png = bytes(imagecodecs.png_encode(pixels, level=3, filter=imagecodecs.PNG.FILTER.NONE))
    # The chunk that gives the resolution, by which a word processor sizes the picture.
    chunk = b"pHYs" + struct.pack(">IIB", *[round(figure.dpi / 0.0254)] * 2, 1)
    resolution = struct.pack(">I13sI", 9, chunk, zlib.crc32(chunk))
    return png[:_PNG_HEADER] + resolution + png[_PNG_HEADER:]


def one_axes(
    plot: Callable[[Axes], Legend | None],
    size: tuple[float, float] = (SIDE, 0.72 * SIDE),
    left: float = _LEFT,
    below: float = _BOTTOM,
) -> Draw:
    """Runs `plot` on axes of `size` inches. The lines that it returns are named beneath them."""

    def draw(figure: Figure) -> None:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1))
        legend = plot(axes) or {}
        shown = labels(legend)
        lines = sum(len(name.splitlines()) for name in shown)
        bottom = below + _LEGEND_LINE * lines + 0.1 * bool(legend)
        width, height = left + size[0] + _RIGHT, bottom + size[1] + _TOP
        figure.set_size_inches(width, height)
        axes.set_position((left / width, bottom / height, size[0] / width, size[1] / height))
        if legend:
            names = figure.legend(
                list(legend.values()), ["name"] * len(legend), loc="lower left", frameon=False
            )
            # Set afterwards, since a legend drops labels that start with an underscore.
            for text, name in zip(names.get_texts(), shown, strict=True):
                text.set_text(name)

    return draw


def room_for(names: Iterable[str]) -> float:
    """Return the inches that the longest of these tick labels needs."""
    widths = [_inches(line, 10) for name in names for line in name.splitlines()]
    return max(widths, default=0) + 0.2


def fit_label(name: str, inches: float, size: float = 9, bold: bool = False) -> str:
    """Shorten a name until it is at most so many inches long, in letters of `size` points."""
    text = label(name, 4 * LONGEST_LABEL)
    while len(text) > _FEWEST_LETTERS and (needed := _inches(text, size, bold)) > inches:
        letters = min(int(len(text) * inches / needed) + 1, len(text) - 1)
        text = label(name, max(letters, _FEWEST_LETTERS))
    return text


def _inches(text: str, size: float, bold: bool = False) -> float:
    font = FontProperties(family="DejaVu Sans", size=size, weight="bold" if bold else "normal")
    with warnings.catch_warnings(action="ignore"):  # Of missing glyphs.
        return float(text_to_path.get_text_width_height_descent(text, font, False)[0] / 72)


def pitch(names: Sequence[str]) -> float:
    """Return the inches that each of these names needs on a vertical axis."""
    return 0.26 * (1.5 if any("\n" in name for name in names) else 1)


def name_lines(axes: Axes, names: Sequence[str]) -> None:
    """Name the lines from the top down, with plain texts, which are much faster than ticks."""
    axes.set(yticks=[], ylim=(len(names) - 0.5, -0.5))
    beside = offset_copy(axes.get_yaxis_transform(), axes.get_figure(root=True), -5, units="points")
    for line, name in enumerate(names):
        axes.text(0, line, name, transform=beside, ha="right", va="center_baseline")
    axes.spines["left"].set_visible(False)


def line_style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": DASHES[number % len(DASHES)]}


def label(name: str, longest: int = LONGEST_LABEL) -> str:
    """Shorten a name to one printable line. The middle is cut, since the ends often differ."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    half = longest // 2
    return name if len(name) <= longest else f"{name[:half]}…{name[1 - half :]}"


def labels(names: Iterable[str]) -> list[str]:
    """Fit each name into two lines, and number the names that shortening has made alike."""
    names = list(names)
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        alike.setdefault(label(name, 2 * LONGEST_LABEL), []).append(name)
    shown = {
        name: _two_lines(cut) + (f" ({number})" if len(group) > 1 else "")
        for cut, group in alike.items()
        for number, name in enumerate(group, 1)
    }
    return [shown[name] for name in names]


def _two_lines(text: str) -> str:
    """Break a long text near its middle, and between words where that fits."""
    if len(text) <= LONGEST_LABEL:
        return text
    fitting = range(len(text) - LONGEST_LABEL, LONGEST_LABEL + 1)
    at = min(fitting, key=lambda at: (text[at - 1].isalnum(), abs(2 * at - len(text))))
    return f"{text[:at]}\n{text[at:]}"


def sheet(figure: Figure, height: float, width: float = WIDTH) -> Axes:
    """Return axes that fill the figure and count inches from its top left corner."""
    figure.set_layout_engine("none")
    figure.set_size_inches(width, height)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return axes
