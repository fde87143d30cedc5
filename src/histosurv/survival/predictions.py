"""Each patient's risk and survival under a fitted pipeline, with what was filled in."""

import numpy as np
import pandas as pd

from histosurv.survival.nomogram import points_scale
from histosurv.survival.pipeline import NO_PROBABILITY, ModelName, Pipeline, RiskModel
from histosurv.survival.strata import stratum_names
from histosurv.survival.terms import LevelsTerm
from histosurv.survival.wording import listed, years


def has_score(table: pd.DataFrame, scores: list[str]) -> np.ndarray:
    """Who has a marker or feature value. Filling in all of them would make up a patient's result."""
    return table[scores].notna().to_numpy().any(1) if scores else np.ones(len(table), dtype=bool)


def _survival(
    model: RiskModel, strata: np.ndarray, risk: np.ndarray, horizons: list[float]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A column for each horizon; and for each patient, why any that the cohort reached is empty."""
    columns = {horizon: np.full(len(risk), np.nan) for horizon in horizons}
    gaps = np.full(len(risk), "", dtype=object)
    for baseline, rows in model.baselines(strata):
        if model.cause_specific or (model.strata and baseline is model):
            gaps[rows] = NO_PROBABILITY if model.cause_specific else "no survival, as the stratum is missing"
            continue
        for horizon in reversed(horizons):
            if baseline.reaches(horizon):
                columns[horizon][rows] = baseline.survival(risk[rows], horizon)
            elif model.reaches(horizon):
                gaps[rows] = f"nobody of this stratum was followed for {years(horizon)}"
    return {f"survival_{horizon:g}y": values for horizon, values in columns.items()}, gaps


def prediction_table(
    pipeline: Pipeline, table: pd.DataFrame, horizons: list[float], primary: ModelName | None
) -> pd.DataFrame:
    """A row for each patient and model, the primary model first. Only that one has a nomogram's points."""
    parts, risks = [], pipeline.risks(table)
    strata = stratum_names(table, pipeline.strata)
    for name in sorted(risks, key=lambda name: name != primary):
        model, inputs = pipeline.models[name], pipeline.inputs(name)
        if not model.terms:
            continue
        known = has_score(table, inputs.scores or inputs.names)
        risk = np.where(known, risks[name], np.nan)
        lowest, risk_per_point = points_scale(model)
        outside = {
            term.name: (table[term.name] < term.low) | (table[term.name] > term.high)
            for term in inputs.terms
            if not isinstance(term, LevelsTerm)
        }
        beyond = _names_where(pd.DataFrame(outside, table.index, dtype=bool))
        survival, gaps = _survival(model, strata, risk, horizons)
        remarks = [
            f"outside the range that the model learned from: {names}" if names else "" for names in beyond
        ]
        notes = ["; ".join(filter(None, pair)) for pair in zip(remarks, gaps, strict=True)]
        columns = {
            "patient_id": table.index,
            "model": name,
            "risk": risk,
            "risk_group": np.where(known, np.where(risk > model.cut, "high", "low"), ""),
            "total_points": (risk - lowest) / risk_per_point if name == primary else np.nan,
            **survival,
            "imputed": np.where(known, _names_where(table[inputs.names].isna()), ""),
            "note": np.where(known, notes, f"no value for {listed(inputs.scores or inputs.names)}"),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _names_where(flags: pd.DataFrame) -> list[str]:
    names = flags.columns.to_numpy()
    return [", ".join(names[row]) for row in flags.to_numpy(bool)]
