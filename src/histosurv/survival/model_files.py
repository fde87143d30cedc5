"""What a model gives whether it was just fitted or is being validated: predictions, nomogram and its file."""

from typing import Any

import pandas as pd

from histosurv.survival.frozen import FrozenModel
from histosurv.survival.nomogram import nomogram, tick_rows
from histosurv.survival.performance import Judged
from histosurv.survival.pipeline import NO_PROBABILITY
from histosurv.survival.predictions import prediction_table
from histosurv.survival.results import Results
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.wording import years

MOST_STRATA = 4


def _filled_in(results: Results, model: str | None) -> int:
    rows = results.predictions
    return int(((rows["model"] == model) & (rows["imputed"] != "")).sum()) if model else 0


def add_model_files(
    frozen: FrozenModel,
    table: pd.DataFrame,
    settings: SurvivalSettings,
    cohorts: list[Judged],
    results: Results,
) -> dict[str, Any]:
    """Returns the keys of `models` in summary.json that both cases share."""
    pipeline, horizons = frozen.pipeline, settings.horizons_years
    results.documents["model"] = frozen.model_dump(mode="json")
    reached = pipeline.reached(horizons)
    for horizon in sorted(set(horizons) - set(reached)):
        reason = "no patient that the model learned from was followed that long"
        results.decline(
            f"prediction at {years(horizon)}", NO_PROBABILITY if pipeline.cause_specific else reason
        )
    for name, model in pipeline.models.items():
        for stratum, baseline in model.named_baselines().items():
            hazards = [
                {"horizon_years": y, "cumulative_hazard": baseline.hazard(y)}
                for y in reached
                if baseline.reaches(y)
            ]
            results.add("model_constants", hazards or [{}], model=name, stratum=stratum, centre=model.centre)
    if primary := pipeline.primary():
        results.predictions = prediction_table(pipeline, table, horizons, primary)
        if pipeline.cause_specific:
            results.decline("nomogram", NO_PROBABILITY)
        elif len(pipeline.models[primary].strata) > MOST_STRATA:
            results.decline("nomogram", f"it would need scales for more than {MOST_STRATA} strata")
        else:
            results.documents["nomogram"] = drawing = nomogram(primary, pipeline.models[primary], horizons)
            results.add("nomogram", tick_rows(drawing))
    else:
        results.decline("nomogram", "no model has a term")
    return {
        "names": list(
            dict.fromkeys(row["model"] for row in results.rows["performance"] if row["model"] != "site_only")
        ),
        "primary": primary,
        "filled_in": _filled_in(results, primary),
        "cohorts": {
            one.name: {"patients": len(one.outcomes), "events": one.outcomes.events} for one in cohorts
        },
        "horizons_years": reached,
    }
