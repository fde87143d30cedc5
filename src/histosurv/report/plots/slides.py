"""The cohort's measures and colours."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from histosurv.report.plots.canvas import colour, legend, panels


def histograms(table: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    figure, axes = panels(len(titles), height=1.3)
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        values = table[column].dropna().astype(float)
        ax.hist(values, bins=min(30, max(8, len(values) // 4)), color=colour(0), rwidth=0.9)
        ax.set(xlabel=title, ylabel="Patients")
        ax.xaxis.set_major_locator(MaxNLocator(4))
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return figure


def colours(slides: pd.DataFrame, flagged: pd.Series) -> Figure:
    figure, axes = panels(2, columns=2, footer=0.2 if flagged.any() else 0)
    others = {"color_b": "b* (blue to yellow)", "color_l": "L* (dark to light)"}
    for ax, (column, title) in zip(axes, others.items(), strict=True):
        dots = [
            ax.plot(rows["color_a"], rows[column], marker, color=colour(i), ms=3.5, mew=0, alpha=0.75)[0]
            for i, (rows, marker) in enumerate([(slides[~flagged], "o"), (slides[flagged], "D")])
        ]
        ax.set(xlabel="a* (green to red)", ylabel=title)
        ax.locator_params(nbins=5, integer=True)
    if flagged.any():
        legend(figure, dots, ["No flag", "Flagged"])
    return figure
