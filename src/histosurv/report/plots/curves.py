"""Kaplan–Meier and cumulative hazard curves, and the search for a cut point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from histosurv.report.plots.canvas import (
    COLOURS,
    INK,
    PLAIN_NUMBERS,
    SOFT,
    WIDTH,
    colour,
    fit,
    inches,
    place,
    sheet,
)

HALF = WIDTH / 2
LEFT, RIGHT, PLOT_HEIGHT, LINE = 0.68, 0.17, 1.75, 0.135
MOST_BANDS = 4


@dataclass(frozen=True)
class Panel:
    title: str
    names: dict[str, str]
    """Each group, in order, and its entry in the legend."""
    steps: pd.DataFrame
    at_risk: pd.DataFrame
    test: str = ""
    hazard: bool = False
    competing: bool = False

    @property
    def height(self) -> str:
        """The column of `steps` that is drawn."""
        return "cumulative_hazard" if self.hazard else "risk" if self.competing else "survival"

    @property
    def legend_columns(self) -> int:
        widest = max(map(inches, self.names.values())) + 0.35
        return max(1, min(len(self.names), int((HALF - LEFT) / widest)))

    @property
    def above(self) -> float:
        return 0.42 + LINE * -(-len(self.names) // self.legend_columns)

    @property
    def below(self) -> float:
        return 0.6 + LINE * len(self.names)


def survival(panels: Sequence[Panel]) -> Figure:
    """Two panels to a row; one alone takes more of the width."""
    rows = [panels[start : start + 2] for start in range(0, len(panels), 2)]
    room = [(max(p.above for p in row), max(p.below for p in row)) for row in rows]
    top = sum(above + PLOT_HEIGHT + below for above, below in room)
    figure = sheet(top)
    width = HALF if len(panels) > 1 else WIDTH * 0.7
    for row, (above, below) in zip(rows, room, strict=True):
        top -= above + PLOT_HEIGHT
        for column, panel in enumerate(row):
            _draw(place(figure, column * HALF + LEFT, top, width - LEFT - RIGHT, PLOT_HEIGHT), panel, above)
        top -= below
    return figure


def _draw(ax: Axes, panel: Panel, above: float) -> None:
    ticks = panel.at_risk["time_years"].unique()
    end = max(panel.steps["time_years"].max(), ticks.max())
    lines = []
    for index, group in enumerate(panel.names):
        steps = panel.steps[panel.steps["group"] == group]
        shown = _thinned(steps, end / 1000)
        dashes = "-" if index < len(COLOURS) else "--"
        lines += ax.step(shown["time_years"], shown[panel.height], dashes, where="post", color=colour(index))
        if not panel.hazard:
            _band_and_marks(ax, steps, panel.height, end, colour(index), band=len(panel.names) <= MOST_BANDS)
    ax.set(xlim=(0, end * 1.01), xticks=ticks, xlabel="Years")
    ax.xaxis.set_major_formatter(PLAIN_NUMBERS)
    if panel.hazard:
        ax.set(
            ylabel="Cause-specific cumulative hazard" if panel.competing else "Cumulative hazard",
            ylim=(0, None),
        )
        ax.yaxis.set_major_locator(MaxNLocator(5))
    else:
        ax.set(
            ylabel="Cumulative incidence" if panel.competing else "Survival",
            ylim=(0, 1.02),
            yticks=[0, 0.25, 0.5, 0.75, 1],
        )
    _heading(ax, panel, lines, above)
    _risk_table(ax, panel)


def _thinned(steps: pd.DataFrame, spacing: float) -> pd.DataFrame:
    """The last step in each stretch of time too short to see, so that large cohorts give small files."""
    return steps[~np.ceil(steps["time_years"] / spacing).duplicated(keep="last")]


def _band_and_marks(ax: Axes, steps: pd.DataFrame, height: str, end: float, tint: str, band: bool) -> None:
    if band:
        shown = _thinned(steps, end / 1000)
        limits = shown["low"].ffill(), shown["high"].ffill()
        ax.fill_between(shown["time_years"], *limits, step="post", color=tint, alpha=0.13, lw=0)
    marks = _thinned(steps[steps["censored"] > 0], end / 300)
    ax.plot(marks["time_years"], marks[height], "|", color=tint, ms=3.5, mew=0.6)


def _heading(ax: Axes, panel: Panel, lines: list, above: float) -> None:
    room = HALF - LEFT - 0.05
    top = 1 + (above - 0.17) / PLOT_HEIGHT
    ax.text(0, top, fit(panel.title, room / 1.13), weight="bold", transform=ax.transAxes)
    ax.text(0, top - LINE / PLOT_HEIGHT, fit(panel.test, room, 7), size=7, color=SOFT, transform=ax.transAxes)
    if list(panel.names) == ["all"]:
        return
    ax.legend(
        lines,
        [fit(name, room - 0.3, 7) for name in panel.names.values()],
        loc="upper left",
        bbox_to_anchor=(0, top - 1.45 * LINE / PLOT_HEIGHT),
        ncols=panel.legend_columns,
        borderpad=0,
        borderaxespad=0,
        labelspacing=0.35,
        columnspacing=1.2,
        handletextpad=0.5,
    )


def _risk_table(ax: Axes, panel: Panel) -> None:
    width = ax.get_position().width * WIDTH
    margin = -0.2 / width

    def height(row: int) -> float:
        return -(0.47 + row * LINE) / PLOT_HEIGHT

    ax.text(margin, height(0), "At risk", size=7, ha="right", color=SOFT, transform=ax.transAxes)
    for row, group in enumerate(panel.names, 1):
        name = fit(group, LEFT - 0.21, 7)
        ax.text(margin, height(row), name, size=7, ha="right", color=colour(row - 1), transform=ax.transAxes)
        cells = panel.at_risk[panel.at_risk["group"] == group]
        for time, n in zip(cells["time_years"], cells["at_risk"], strict=True):
            ax.text(time, height(row), f"{n:.0f}", size=7, ha="center", transform=ax.get_xaxis_transform())


def cut_search(marker: str, values: pd.Series, scan: pd.DataFrame, cut: float, best: Panel) -> Figure:
    """The marker's values over the statistic at each candidate cut, beside the curves at the best one."""
    height = best.above + PLOT_HEIGHT + best.below
    figure = sheet(height)
    width = HALF - LEFT - RIGHT
    _draw(place(figure, HALF + LEFT, best.below, width, PLOT_HEIGHT), best, best.above)
    upper = place(figure, LEFT, height - 1.05, width, 0.8)
    lower = place(figure, LEFT, 0.43, width, height - 1.65)
    lower.sharex(upper)
    _value_scale(upper, values)
    scale = upper.xaxis.get_transform()
    first, last = scale.transform([values.min(), values.max()])
    edges = scale.inverted().transform(np.linspace(first, last, 26))
    edges[[0, -1]] = values.min(), values.max()
    upper.hist(values, list(edges), color=colour(5), edgecolor="white", lw=0.4)
    upper.set_title("Values and candidate cuts", size=7.5, weight="bold")
    upper.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    upper.set_ylabel("Patients")
    statistic, threshold = scan["statistic"].abs(), scan["threshold"].iloc[0]
    lower.plot(scan["cut"], statistic, color=colour(0), lw=0.9, marker="." if len(scan) < 20 else "")
    lower.axhline(threshold, color=colour(1), lw=0.8, ls=":")
    lower.text(1, threshold * 1.02, "corrected p = 0.05", size=6.5, color=colour(1), ha="right", va="bottom",
               transform=lower.get_yaxis_transform())  # fmt: skip
    lower.set(xlabel=fit(marker, width), ylabel="Log-rank statistic")
    lower.set_ylim(0, 1.2 * np.nanmax([statistic.max(), threshold]))
    upper.tick_params(labelbottom=False)
    for ax in (upper, lower):
        ax.axvline(cut, color=INK, lw=0.7, ls="--")
    return figure


def _value_scale(ax: Axes, values: pd.Series) -> None:
    """Logarithmic for a long tail, which would squeeze the candidate cuts into a corner."""
    positive = values[values > 0]
    if values.min() < 0 or positive.max() < 10 * positive.median():
        ax.xaxis.set_major_locator(MaxNLocator(5))
    elif values.min() > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if values.max() < 300 * values.min() else (1,)))
    else:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.quantile(0.05))), linscale=0.4)
    ax.xaxis.set(major_formatter=PLAIN_NUMBERS, minor_locator=NullLocator())
