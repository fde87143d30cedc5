"""A nomogram to read with a ruler. All positions are in inches, from the top left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from histosurv.report.plots.canvas import INK, WIDTH, colour, fit, inches, place, sheet
from histosurv.survival.wording import years

LEFT, RIGHT = 1.6, WIDTH - 0.3
LABEL_SIZE, LINE, TICK = 6.5, 0.11, 0.045
Segment = tuple[tuple[float, float], tuple[float, float]]


@dataclass
class _Rulers:
    """Collects the rulers from top to bottom, as the figure's height depends on their labels."""

    y: float = 0.05
    lines: list[Segment] = field(default_factory=list)
    guides: list[Segment] = field(default_factory=list)
    texts: list[tuple[float, float, str, dict[str, Any]]] = field(default_factory=list)

    def add(self, title: str, ticks: Sequence[tuple[float, str]], full: float, *, kind: str) -> float:
        """A ruler on which `full` points span the width. Returns its height."""
        marks = sorted((_x(points, full), fit(label, 1.3, LABEL_SIZE)) for points, label in ticks)
        placed = _stagger(marks, may_drop=kind != "levels")
        tiers = 1 + max((tier for *_, tier in placed), default=0)
        self.y += 0.12 + LINE * -(-tiers // 2)
        look = {"weight": "bold", "color": colour(0)} if kind == "scale" else {}
        self.texts.append((0.02, self.y + 0.035, fit(title, LEFT - 0.3), look))
        if marks:
            self.lines.append(((marks[0][0], self.y), (marks[-1][0], self.y)))
        for x, label, tier in placed:
            side, reach = (1 if tier % 2 else -1), TICK + LINE * (tier // 2)
            self.lines.append(((x, self.y), (x, self.y + side * TICK)))
            if label:
                baseline = self.y + side * (reach + 0.025) + (0.07 if side > 0 else 0)
                self.texts.append((_centre(x, label), baseline, label, {"size": LABEL_SIZE, "ha": "center"}))
        height = self.y
        self.y += 0.1 + LINE * (tiers // 2)
        return height

    def add_points(self, title: str, full: float, step: float) -> float:
        majors = np.arange(0, full + step / 2, step)
        y = self.add(title, [(points, f"{points:g}") for points in majors], full, kind="scale")
        for x in np.linspace(LEFT, RIGHT, 5 * (len(majors) - 1) + 1):
            self.lines.append(((x, y), (x, y - TICK / 2)))
        return y

    def add_guides(self, top: float, full: float, step: float) -> None:
        for points in np.arange(0, full + step / 2, step):
            self.guides.append(((_x(points, full), top), (_x(points, full), self.y)))


def _x(points: float, full: float) -> float:
    return LEFT + (RIGHT - LEFT) * points / full


def _centre(x: float, label: str) -> float:
    """Over its tick, unless the label would then run off the page."""
    return min(x, WIDTH - inches(label, LABEL_SIZE) / 2 - 0.02)


def _stagger(marks: Sequence[tuple[float, str]], may_drop: bool) -> list[tuple[float, str, int]]:
    """Puts each label on the first tier with room: above, below, further above, and so on.

    A number that finds no room next to the ruler is left out with its tick. A level never is.
    """
    ends: list[float] = []
    placed = []
    for x, label in marks:
        centre, half = _centre(x, label), inches(label, LABEL_SIZE) / 2 + 0.025
        tier = next((i for i, end in enumerate(ends) if centre - half >= end), len(ends))
        if tier < 2 or not may_drop:
            ends[tier : tier + 1] = [centre + half]
            placed.append((x, label, tier))
    return placed


def _ticks(axis: Mapping[str, Any]) -> list[tuple[float, str]]:
    return [(tick["points"], tick["label"]) for tick in axis["ticks"]]


def nomogram(chart: Mapping[str, Any]) -> Figure:
    rulers = _Rulers()
    top = rulers.add_points("Points", 100, 10)
    for axis in chart["axes"]:
        y = rulers.add(axis["variable"], _ticks(axis), 100, kind=axis["kind"])
        rulers.lines.append(((LEFT, y), (_x(axis["max_points"], 100), y)))
    rulers.add_guides(top, 100, 10)
    rulers.y += 0.15
    totals = MaxNLocator(13, steps=[1, 2, 2.5, 5, 10]).tick_values(0, chart["max_total_points"])
    full, step = float(totals[-1]), float(totals[1] - totals[0])
    top = rulers.add_points("Total points", full, step)
    for scale in chart["scales"]:
        ticks = [tick for tick in _ticks(scale) if 0 <= tick[0] <= full]
        when = years(scale["horizon_years"])
        title = f"{scale['stratum']}: {when}" if scale["stratum"] else f"Survival at {when}"
        rulers.add(title, ticks, full, kind="number")
    rulers.add_guides(top, full, step)

    figure = sheet(rulers.y + 0.05)
    ax = place(figure, 0, 0, WIDTH, rulers.y + 0.05)
    ax.add_collection(LineCollection(rulers.guides, colors="#e3e7eb", linewidths=0.5))
    ax.add_collection(LineCollection(rulers.lines, colors=INK, linewidths=0.6, capstyle="projecting"))
    for x, y, text, look in rulers.texts:
        ax.text(x, y, text, look)
    ax.set(xlim=(0, WIDTH), ylim=(rulers.y + 0.05, 0))
    ax.set_axis_off()
    return figure
