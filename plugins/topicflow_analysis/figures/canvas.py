"""The style, the figure class and the layouts that all figures share."""

import io
import math
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

WIDTH_INCHES = 6.5
ROW_INCHES = 0.19
COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
"""Okabe and Ito's palette, which readers with color blindness can distinguish."""
GRAY = "#666666"
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "text.parse_math": False,  # a name with dollar signs stays text
}
_SAVE_STYLE: dict[Any, Any] = STYLE | {"pdf.fonttype": 42, "savefig.dpi": 300, "svg.hashsalt": "topicflow"}


class PrintFigure(Figure):
    """A figure that is saved at 300 dpi with TrueType fonts, which publishers require, and displays in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context(_SAVE_STYLE):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(stream := io.BytesIO(), format="png", dpi=130)
        return stream.getvalue()


def create_figure(height: float, caption: str = "", width: float = WIDTH_INCHES) -> PrintFigure:
    """Return an empty figure of `width` x `height` inches, with `caption` below that."""
    lines = textwrap.wrap(caption, int(width * 18))
    figure = PrintFigure((width, height + 0.12 * len(lines)), layout="constrained")
    if lines:
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=7, color=GRAY)
    return figure


def create_panels(
    titles: Sequence[str], panel_height: float, caption: str = "", max_columns: int = 3, **options: Any
) -> tuple[PrintFigure, list[Axes]]:
    """Return a figure with a grid of titled panels. `options` are passed to `Figure.subplots`."""
    row_count = math.ceil(len(titles) / max_columns)
    column_count = math.ceil(len(titles) / row_count)
    figure = create_figure(row_count * panel_height + (1.0 if len(titles) == 1 else 0.4), caption)
    panels = list(figure.subplots(row_count, column_count, squeeze=False, **options).flat)
    for panel, title in zip(panels, titles, strict=False):
        width = 72 // column_count
        lines = textwrap.wrap(shorten(title, 2 * width), width, max_lines=2, placeholder="…")
        panel.set_title("\n".join(shorten(line, width) for line in lines))
    for panel in panels[len(titles) :]:
        panel.remove()
    return figure, panels[: len(titles)]


def label_outer_axes(panels: Sequence[Axes], x_label: str, y_label: str = "") -> None:
    """Label the x axis of each column's last panel, and the y axis of each row's first."""
    column_count = panels[0].get_gridspec().ncols  # type: ignore[union-attr]
    for panel in panels[-column_count:]:
        panel.set_xlabel(shorten(x_label, 90 // column_count))
    for panel in panels[::column_count]:
        panel.set_ylabel(y_label)


def set_row_labels(panel: Axes, labels: Sequence[str], width: int = 48) -> None:
    """Label the rows 0, 1, ... of `panel` from the top."""
    panel.set_yticks(range(len(labels)), [shorten(label, width) for label in labels])
    panel.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    panel.tick_params(axis="y", length=0)


def format_as_percent(axis: Any) -> None:
    """Give `axis`, whose values are fractions, a few ticks in percent."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{round(value * 100, 6) + 0:g}%".replace("-", "−"))


def shorten(text: str, width: int) -> str:
    """Return `text` on one line, cut to `width` columns. An East Asian wide character takes two."""
    text, used = " ".join("".join(character if character.isprintable() else " " for character in text).split()), 0
    for index, character in enumerate(text):
        if (used := used + 1 + (unicodedata.east_asian_width(character) in "WF")) > width:
            return f"{text[: index - 1].rstrip(', ')}…"
    return text
