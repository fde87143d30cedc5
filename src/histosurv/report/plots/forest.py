"""Hazard ratios with their intervals, on a logarithmic axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from histosurv.report.plots.canvas import PLAIN_NUMBERS, SIZE, SOFT, WIDTH, colour, fit, inches, place, sheet
from histosurv.report.wording import hazard_ratio, p_value

ROW = 0.17
PLOT_LEFT, PLOT_WIDTH, RATIO_WIDTH = 3.05, 1.85, 1.22
WIDEST = 30  # an interval past this ratio ends in an arrow, so that it does not squash the others


@dataclass(frozen=True)
class Row:
    label: str
    heading: bool = False
    n: float = math.nan
    events: float = math.nan
    hr: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    remark: str = ""
    """Printed where there is no ratio."""
    shade: int = 0
    bold: bool = False
    """A term that is its own heading."""


def forest(rows: Sequence[Row]) -> Figure:
    figure = sheet(ROW * len(rows) + 0.7)
    ax = place(figure, PLOT_LEFT, 0.42, PLOT_WIDTH, ROW * len(rows))
    left, right = _scale(ax, rows)
    ax.set(ylim=(len(rows) - 0.5, -0.5), yticks=[], xlabel="Hazard ratio")
    ax.spines["left"].set_visible(False)
    ax.axvline(1, color=SOFT, lw=0.6)
    _write(ax, -1.2, ["", "Events / n", "Ratio (95% CI)", "p"], weight="bold")
    for y, row in enumerate(rows):
        size = "" if math.isnan(row.n) else f"{row.events:.0f} / {row.n:.0f}"
        if row.heading or row.bold:
            _text(ax, 0.02, y, fit(row.label, (2.15 if size else PLOT_LEFT) / 1.13), weight="bold")
        if row.heading:
            _write(ax, y, ["", size, "", ""])
            _text(ax, WIDTH - 0.02, y, row.remark, ha="right", color=SOFT)
            continue
        effect = row.remark if math.isnan(row.hr) else hazard_ratio(row.hr, row.low, row.high)
        label = "" if row.bold else fit(row.label, 2.05)
        _write(ax, y, [label, size, effect, "" if math.isnan(row.p) else p_value(row.p)])
        if not math.isnan(row.hr):
            _interval(ax, y, row, left, right)
    return figure


def _scale(ax: Axes, rows: Sequence[Row]) -> tuple[float, float]:
    values = np.clip([1, *(v for row in rows for v in (row.low, row.hr, row.high))], 1 / WIDEST, WIDEST)
    low, high = np.nanmin(values), np.nanmax(values)
    pad = max(high / low, 1.001) ** 0.06
    left, right = low / pad, high * pad
    if right / left < 4:
        ticks = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(left, right))
    else:
        ticks = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16] if right / left < 40 else [0.03, 0.1, 0.3, 1, 3, 10, 30]
    ax.set(xscale="log", xticks=[tick for tick in ticks if left <= tick <= right], xlim=(left, right))
    ax.xaxis.set_major_formatter(PLAIN_NUMBERS)
    ax.xaxis.set_minor_locator(NullLocator())
    return left, right


def _interval(ax: Axes, y: int, row: Row, left: float, right: float) -> None:
    look: dict[str, Any] = {"color": colour(row.shade), "lw": 1, "ms": 3.5, "clip_on": False}
    ax.plot(np.clip([row.low, row.high], left, right), [y, y], **look)
    if left <= row.hr <= right:
        ax.plot(row.hr, y, "s", **look)
    if min(row.hr, row.low) < left:
        ax.plot(left, y, "<", **look)
    if max(row.hr, row.high) > right:
        ax.plot(right, y, ">", **look)


def _write(ax: Axes, y: float, cells: Sequence[str], weight: str = "normal") -> None:
    places = [(0.14, "left"), (PLOT_LEFT - 0.1, "right"), (WIDTH - 0.53, "right"), (WIDTH - 0.02, "right")]
    for cell, (x, side) in zip(cells, places, strict=True):
        # A ratio with many decimals shrinks, as it must neither be cut short nor run into the plot.
        shrink = 1 if side == "left" else max(1, inches(cell) / RATIO_WIDTH)
        _text(ax, x, y, cell, ha=side, weight=weight, size=SIZE / shrink)


def _text(ax: Axes, from_left: float, y: float, text: str, **look: str | float) -> None:
    if text:
        x = (from_left - PLOT_LEFT) / PLOT_WIDTH
        ax.text(x, y + 0.2, text, look, transform=ax.get_yaxis_transform())
