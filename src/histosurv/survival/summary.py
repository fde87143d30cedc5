"""The patient flow, and summary.json."""

from importlib.metadata import version
from typing import Any

import numpy as np

from histosurv.clinical.settings import ClinicalSettings
from histosurv.survival.kaplan_meier import kaplan_meier, median_years, still_followed
from histosurv.survival.outcomes import DAYS_PER_YEAR, MIN_EVENTS, Outcomes
from histosurv.survival.results import FORMAT, Results
from histosurv.survival.study import Study
from histosurv.survival.wording import count

PACKAGES = ("histosurv", "numpy", "scipy", "pandas", "scikit-learn", "scikit-survival", "lifelines")


def add_flow(study: Study, results: Results) -> None:
    remaining = study.flow["patients_read"]
    start = "in the clinical table" if study.flow["patients_without_slide"] is None else "with slides"
    results.add("flow", [{"step": start, "left_out": 0, "remaining": remaining}])
    for reason, ids in study.flow["left_out"].items():
        remaining -= len(ids)
        results.add("flow", [{"step": reason, "left_out": len(ids), "remaining": remaining}])


def _warn_of_late_entry(outcomes: Outcomes, results: Results) -> None:
    if outcomes.entry is None:
        return
    if (first := outcomes.entry.min()) > 0.01 * outcomes.time.max():
        results.warn(
            f"Nobody is observed before day {first:.0f}, so survival is that of patients who reach that day."
        )
    days = outcomes.time[outcomes.event & (outcomes.time < np.median(outcomes.entry))]
    if len(days) and (fewest := outcomes.at_risk(days).min()) < MIN_EVENTS:
        results.warn(
            f"An early event happens with only {count(fewest, 'patient')} at risk, which lowers all later "
            "survival. Consider a later origin."
        )


def summarise(study: Study, clinical: ClinicalSettings, results: Results) -> dict[str, Any]:
    outcomes, follow_up, survival = study.outcomes, None, None
    if len(outcomes):
        curve = kaplan_meier(outcomes)
        follow_up, survival = (
            median_years(*still_followed(outcomes)),
            median_years(curve.times, curve.survival) if outcomes.competing is None else None,
        )
        if outcomes.time.max() < DAYS_PER_YEAR:
            results.warn(f"The longest follow-up is {outcomes.time.max():.3g} days. Check `time_unit`.")
        _warn_of_late_entry(outcomes, results)
    return {
        "format": FORMAT,
        "endpoint": study.endpoint,
        "patients": len(outcomes),
        "events": outcomes.events,
        "competing_events": int(outcomes.ended.sum()) - outcomes.events,
        **study.flow,
        "median_follow_up_years": follow_up,
        "median_survival_years": survival,
        "markers": study.markers,
        "features": study.features,
        "covariates": study.covariates,
        "stratified_by": study.settings.stratified_by(),
        "delayed_entry": outcomes.entry is not None,
        "declined": results.declined,
        "warnings": results.warnings,
        "notes": list(dict.fromkeys(results.notes)),
        "settings": {
            "clinical": clinical.model_dump(mode="json"),
            "survival": study.settings.model_dump(mode="json"),
        },
        "versions": {name: version(name) for name in PACKAGES},
    }
