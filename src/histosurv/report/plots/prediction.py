"""How a model was selected and how well it predicts."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter

from histosurv.report.plots.canvas import (
    COLOURS,
    INK,
    PLAIN_NUMBERS,
    RULE,
    SOFT,
    WIDTH,
    colour,
    fit,
    legend,
    panels,
    place,
    sheet,
)
from histosurv.report.wording import model_name
from histosurv.survival.wording import years

MODEL_COLOURS = {"signature": colour(0), "clinical": colour(4), "combined": colour(2), "treat_all": SOFT}


def _tint(model: object) -> str:
    return MODEL_COLOURS.get(str(model), colour(3))


def _by_horizon(table: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame], None]) -> Figure:
    horizons = table.groupby("horizon_years")
    figure, axes = panels(len(horizons), height=1.55, footer=0.22)
    for ax, (horizon, rows) in zip(axes, horizons, strict=True):
        draw(ax, rows)
        ax.set_title(f"At {years(horizon)}", size=7.5, weight="bold")
        ax.locator_params(nbins=5, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(PLAIN_NUMBERS)
    models = table["model"].unique()
    legend(figure, [Line2D([], [], color=_tint(m)) for m in models], [model_name(m) for m in models])
    return figure


def roc(table: pd.DataFrame, performance: pd.DataFrame) -> Figure:
    aucs = performance[performance["metric"] == "auc"].set_index(["model", "horizon_years"])["value"].dropna()

    def draw(ax: Axes, rows: pd.DataFrame) -> None:
        ax.plot([0, 1], [0, 1], color=RULE, lw=0.7)
        curves = rows.groupby("model", sort=False)
        for line, (model, points) in enumerate(curves):
            ax.plot(points["false_positive_rate"], points["true_positive_rate"], color=_tint(model), lw=1)
            if (key := (model, points["horizon_years"].iloc[0])) in aucs:
                y = 0.04 + 0.085 * (len(curves) - 1 - line)
                ax.text(0.98, y, f"AUC {aucs[key]:.2f}", color=_tint(model), size=7, ha="right")
        ax.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="1 − specificity", ylabel="Sensitivity")

    return _by_horizon(table, draw)


def calibration(table: pd.DataFrame) -> Figure:
    def draw(ax: Axes, rows: pd.DataFrame) -> None:
        ax.plot([0, 1], [0, 1], color=RULE, lw=0.7)
        for model, groups in rows.groupby("model", sort=False):
            ax.vlines(
                groups["predicted"], groups["low"], groups["high"], color=_tint(model), lw=0.6, alpha=0.6
            )
            ax.plot(groups["predicted"], groups["observed"], "o-", color=_tint(model), lw=0.8, ms=2.5)
        least = rows[["predicted", "observed", "low"]].min().min()
        limits = (min(0.9, np.floor(least * 10) / 10), 1.01)
        ax.set(xlim=limits, ylim=limits, xlabel="Predicted survival", ylabel="Observed survival")

    return _by_horizon(table, draw)


def decision_curves(table: pd.DataFrame, primary: str | None) -> Figure:
    def draw(ax: Axes, rows: pd.DataFrame) -> None:
        ax.axhline(0, color=INK, lw=0.6)
        for model, points in rows.groupby("model", sort=False):
            ax.plot(points["threshold"], points["net_benefit"], color=_tint(model), lw=1)
            if model == primary:
                limits = points["low"], points["high"]
                ax.fill_between(points["threshold"], *limits, color=_tint(model), alpha=0.13, lw=0)
        top = max(0.02, 1.15 * rows["net_benefit"].max())
        useful = rows.loc[rows["net_benefit"] > 0.02 * top, "threshold"]
        end = min(1, 1.3 * useful.max()) if len(useful) else 1
        ax.set(xlim=(0, end), ylim=(-0.25 * top, top), xlabel="Threshold of risk", ylabel="Net benefit")

    return _by_horizon(table, draw)


def lasso(path: pd.DataFrame, errors: pd.DataFrame) -> Figure:
    coefs = path.pivot(index="penalty", columns="feature", values="coef")
    coefs = coefs.reindex(coefs.index.union(errors["penalty"])).fillna(0)
    chosen = errors.loc[errors["chosen"] == 1, "penalty"].iloc[0]
    sizes = coefs.loc[chosen].abs()
    named = list(sizes[sizes > 0].nlargest(len(COLOURS)).index)
    figure, (left, right) = panels(2, columns=2, footer=0.05 + 0.15 * -(-len(named) // 4))
    ticks = (1, 2, 5) if coefs.index[-1] < 50 * coefs.index[0] else (1, 3)
    if len(others := coefs.columns.difference(named)):
        left.plot(coefs.index, coefs[others].to_numpy(), color=RULE, lw=0.5)
    lines = [left.plot(coefs[name], color=colour(i), lw=1)[0] for i, name in enumerate(named)]
    if lines:
        figure.legend(lines, [fit(name, 1.2, 7) for name in named], loc="lower center", ncols=4, borderpad=0)
    left.set_ylabel("Coefficient, per SD")
    deviance, error = errors["deviance"], errors["se"]
    right.fill_between(
        errors["penalty"], deviance - error, deviance + error, color=colour(0), alpha=0.13, lw=0
    )
    right.plot(errors["penalty"], deviance, color=colour(0))
    right.set_ylabel("Deviance, per event")
    for ax, title in ((left, "Path"), (right, "Inner cross-validation")):
        ax.set(xscale="log", xlabel="Penalty")
        ax.set_title(title, size=7.5, weight="bold")
        ax.locator_params("y", nbins=5)
        ax.xaxis.set(
            major_locator=LogLocator(subs=ticks), minor_locator=NullLocator(), major_formatter=PLAIN_NUMBERS
        )
        ax.axvline(chosen, color=INK, lw=0.7, ls="--")
    return figure


def selection(table: pd.DataFrame) -> Figure:
    height = 0.16 * len(table)
    figure = sheet(height + 0.52)
    ax = place(figure, 2.1, 0.43, WIDTH - 2.4, height)
    ax.barh(
        range(len(table)), table["frequency"], 0.7, color=np.where(table["selected"] == 1, colour(0), RULE)
    )
    ax.set_yticks(range(len(table)), [fit(name, 1.95) for name in table["feature"]], color=INK)
    ax.set(xlim=(0, 1), ylim=(len(table) - 0.4, -0.6), xlabel="Share of outer folds that chose it")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.tick_params("y", length=0)
    return figure
