"""The look that all figures share, and their files.

Axes are placed in inches by hand: matplotlib's automatic layouts draw every figure a second time.
"""

import shutil
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from histosurv.report import document, fonts
from histosurv.report.wording import printable

WIDTH = 170 / 25.4
SIZE = 7.5
INK, SOFT, RULE = "#1d2530", "#5b6673", "#c5ccd4"
# Okabe and Ito's colours, which readers with a colour vision deficiency can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")

STYLE: dict[str, Any] = {
    "font.size": SIZE,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": SOFT,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "xtick.color": SOFT,
    "ytick.color": SOFT,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.fontsize": 7,
    "svg.fonttype": "none",
    "svg.hashsalt": "histosurv",
}
PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:g}")


@dataclass(frozen=True)
class FigureFolder:
    folder: Path
    drawn: Path | None = None
    """Where an earlier report may have drawn the same figures."""

    def add(self, name: str, caption: str, draw: Callable[..., Figure], *data: Any) -> document.Figure:
        self.folder.mkdir(parents=True, exist_ok=True)
        svg, pdf = self.folder / f"{name}.svg", self.folder / f"{name}.pdf"
        if self.drawn and all((self.drawn / path.name).exists() for path in (svg, pdf)):
            for path in (svg, pdf):
                shutil.copyfile(self.drawn / path.name, path)
        else:
            with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
                # The SVG keeps such characters as text, and the browser finds a font for them.
                warnings.filterwarnings("ignore", "Glyph .* missing from font")
                figure = draw(*data)
                figure.savefig(svg, metadata={"Date": None})
                figure.savefig(pdf, metadata={"CreationDate": None})
        return document.Figure(svg, pdf, caption)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def sheet(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height))


def place(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def panels(n: int, height: float = 1.7, columns: int = 3, footer: float = 0) -> tuple[Figure, list[Axes]]:
    """`n` axes in rows, each with room for a title and both labels, above `footer` inches for a legend."""
    rows = -(-n // columns)
    cell_width, cell_height = WIDTH / columns, height + 0.7
    figure = sheet(rows * cell_height + footer)
    corners = [(i % columns * cell_width, (rows - 1 - i // columns) * cell_height) for i in range(n)]
    return figure, [place(figure, x + 0.6, y + footer + 0.43, cell_width - 0.71, height) for x, y in corners]


def legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """One row of entries along the bottom."""
    shown = [fit(name, WIDTH / len(names) - 0.35) for name in names]
    figure.legend(handles, shown, loc="lower center", ncols=len(names), borderaxespad=0.1)


def inches(text: str, size: float = SIZE) -> float:
    return fonts.width_pt(text, size) / 72


def fit(text: Any, room: float, size: float = SIZE) -> str:
    """A user's text within `room` inches. The middle goes, as names often differ only at the end."""
    whole = printable(str(text))
    shown, keep = whole, min(len(whole), 200)
    while keep > 2 and inches(shown, size) > room:
        keep -= 1
        shown = f"{whole[: keep - keep // 2]}…{whole[len(whole) - keep // 2 :]}"
    return shown
