"""A Cox model as scales for a ruler: points for each variable, and survival for the total."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from histosurv.survival.pipeline import RiskModel
from histosurv.survival.results import FORMAT, Row
from histosurv.survival.terms import LevelsTerm, NumberTerm, Term, on_model_scale

SURVIVAL_TICKS = (0.99, 0.98, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.01)


def round_ticks(low: float, high: float, intervals: int) -> np.ndarray:
    ticks = np.asarray(MaxNLocator(intervals, steps=[1, 2, 5, 10], min_n_ticks=2).tick_values(low, high))
    return ticks[(ticks >= low) & (ticks <= high)]


def _effects(term: Term) -> np.ndarray:
    """The term's part of the linear predictor at each level, or at both ends of its range."""
    if isinstance(term, LevelsTerm):
        return np.array([0.0, *term.coef])
    return term.coef[0] * on_model_scale(np.array([term.low, term.high]), term.log2_offset)


def _tick_values(term: NumberTerm, length: float) -> np.ndarray:
    """Round values, fewer on a short axis."""
    # Only a column with no value between its ends has this largest possible variance.
    if np.isclose(term.sd**2, (term.high - term.mean) * (term.mean - term.low), rtol=1e-9, atol=0):
        return np.array([term.low, term.high])
    if term.log2_offset is not None and term.high + term.log2_offset > 8 * (term.low + term.log2_offset):
        decades = np.arange(np.floor(np.log10(max(term.low, term.log2_offset))), np.log10(term.high) + 1)
        values = np.r_[0, np.outer(10**decades, [1, 2, 5]).ravel()]
        values = values[(values >= term.low) & (values <= term.high)]
    else:
        values = round_ticks(term.low, term.high, int(np.clip(length / 7, 2, 12)))
    return values if len(values) > 1 else np.array([term.low, term.high])


def _axis(term: Term, risk_per_point: float) -> dict[str, Any]:
    effects = _effects(term)
    axis = {"variable": term.name, "kind": term.kind, "max_points": np.ptp(effects) / risk_per_point}
    if isinstance(term, LevelsTerm):
        labels, points = term.levels, (effects - effects.min()) / risk_per_point
    else:
        slope, intercept = term.coef[0] / risk_per_point, -effects.min() / risk_per_point
        values = _tick_values(term, axis["max_points"])
        labels = [f"{value + 0:.10g}" for value in values]
        points = intercept + slope * on_model_scale(values, term.log2_offset)
        axis |= {"min": term.low, "max": term.high, "log2_offset": term.log2_offset}
        axis |= {"slope": slope, "intercept": intercept}
    ticks = [{"label": label, "points": float(at)} for label, at in zip(labels, points, strict=True)]
    return axis | {"typical": term.fill, "ticks": ticks}


def points_scale(model: RiskModel) -> tuple[float, float]:
    """The risk at no points, and the risk that a point adds: the widest effect spans 100 points."""
    effects = [_effects(term) for term in model.terms]
    widest = max(np.ptp(effect) for effect in effects) or 1.0
    return float(sum(effect.min() for effect in effects) - model.centre), float(widest / 100)


def _survival_ticks(hazard: float, risk_per_point: float, most: float) -> list[Row]:
    # A weak model spans few of the usual probabilities, so finer ones are tried.
    for survival in (np.array(SURVIVAL_TICKS), np.arange(99, 0, -1) / 100, np.arange(999, 0, -1) / 1e3):
        points = (np.log(-np.log(survival)) - np.log(hazard)) / risk_per_point
        pairs = zip(survival, points, strict=True)
        ticks = [{"label": f"{p:g}", "points": float(at)} for p, at in pairs if 0 <= at <= most]
        if len(ticks) >= 3:
            break
    return ticks


def nomogram(name: str, model: RiskModel, horizons: list[float]) -> dict[str, Any]:
    lowest, risk_per_point = points_scale(model)
    axes = [_axis(term, risk_per_point) for term in model.terms]
    most = sum(axis["max_points"] for axis in axes)
    scales = []
    for stratum, baseline in model.named_baselines().items():
        for years in horizons:
            hazard = float(baseline.hazard(years) * np.exp(lowest))
            if baseline.reaches(years) and hazard > 0:
                scale = {"horizon_years": years, "stratum": stratum, "cumulative_hazard": hazard}
                scales.append(scale | {"ticks": _survival_ticks(hazard, risk_per_point, most)})
    return {
        "format": FORMAT,
        "model": name,
        "max_total_points": most,
        "risk_per_point": risk_per_point,
        "high_risk_above_points": (model.cut - lowest) / risk_per_point,
        "axes": axes,
        "scales": scales,
    }


def tick_rows(drawing: dict[str, Any]) -> list[Row]:
    rows = [{"axis": axis["variable"]} | tick for axis in drawing["axes"] for tick in axis["ticks"]]
    for scale in drawing["scales"]:
        labels = {"axis": "survival", "horizon_years": scale["horizon_years"], "stratum": scale["stratum"]}
        rows += [labels | tick for tick in scale["ticks"]]
    return rows
