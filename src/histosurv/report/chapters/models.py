"""The prediction models: what they hold, how they were selected, and how to apply them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from histosurv.report.chapters import performance
from histosurv.report.chapters.columns import numbers, table, words
from histosurv.report.chapters.markers import term_names
from histosurv.report.chapters.provenance import RESEARCH_ONLY
from histosurv.report.document import Block, Calculator, Section, Text
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots import prediction as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.plots.nomogram import nomogram
from histosurv.report.wording import cut_value, listing, model_name, number, percent
from histosurv.survival.wording import count, years

MOST_SELECTION_BARS = 20
DIGITS = 6  # a calendar year times a rounded coefficient is far off
MEANINGS = {
    "signature": "The signature model uses the markers and features.",
    "clinical": "The clinical model uses the covariates.",
    "combined": "The combined model uses both.",
    "site_only": "The site-only baseline knows nothing but the patient's site. It is cross-validated "
    "with patients held out, not sites.",
}


def chapter(files: EndpointFiles, figures: FigureFolder) -> list[Section]:
    models = files.models
    if models is None:
        return []
    meanings = " ".join(MEANINGS[name] for name in files.rows("performance")["model"].unique())
    blocks: list[Block] = [Text(meanings)] if meanings else []
    if origin := models["developed_on"]:
        size = f"{count(origin['patients'], 'patient')} with {count(origin['events'], 'event')}"
        blocks.append(
            Text(
                f"These models were frozen on {size} (endpoint: {origin['endpoint']}). Nothing was refitted."
            )
        )
    if ids := models["without_score"]:
        blocks.append(
            Text(f"Left out for having no marker or feature ({len(ids):,}): {listing(ids)}.", "note")
        )
    blocks += [
        *performance.sections(files, figures),
        *_shift(files),
        *_selection(files, figures, models["signature"]),
        *_coefficients(files),
        *_nomogram(files, figures),
    ]
    return [Section("External validation" if files.external else "Prediction models", blocks)]


def _shift(files: EndpointFiles) -> list[Section]:
    shift = files.rows("shift")
    if shift.empty:
        return []
    columns = [
        words("Input", shift["variable"]),
        words("Level", shift["level"]),
        numbers("Development", number, shift["development"]),
        numbers("This cohort", number, shift["external"]),
        numbers("Standardised difference", lambda value: number(value, 2), shift["shift"]),
        numbers("Outside the range learned", percent, shift["outside_range"]),
        numbers("Missing", lambda value: f"{value:g}", shift["missing"]),
    ]
    caption = (
        "The model's inputs here and where it was developed: the mean of a number, the share of a level."
    )
    return [Section("How the inputs have shifted", [table("shift", caption, columns)])]


def _selection(
    files: EndpointFiles, figures: FigureFolder, signature: Mapping[str, Any] | None
) -> list[Section]:
    if not signature or signature["method"] != "lasso" or files.external:
        return []
    selected = signature["selected"]
    kept = f"{len(selected)}: {listing(selected, 12)}" if selected else "none, so there is no signature"
    blocks: list[Block] = [
        Text(
            f"Of {count(signature['candidates'], 'candidate')}, {signature['after_filter']} passed the "
            f"correlation filter. The Lasso kept {kept}."
        )
    ]
    path, errors, choices = files.rows("lasso_path"), files.rows("lasso_cv"), files.rows("selection")
    if len(path) and len(errors):
        caption = (
            "The Lasso of the final model, with the largest selected coefficients named. The dashed line "
            "is the chosen penalty, and the band is one standard error. This cross-validation only chooses "
            "the penalty; it is no estimate of performance."
        )
        blocks.append(figures.add("lasso", caption, plots.lasso, path, errors))
    chosen = choices[choices["frequency"] > 0]
    if len(chosen) and files.models and files.models["folds"] > 1:
        shown = chosen.head(MOST_SELECTION_BARS)
        caption = (
            f"How often a candidate was chosen, for {len(shown)} of the {len(chosen)} that ever were. "
            "Blue ones "
            "are in the final model. One that is rarely chosen may owe its place to chance."
        )
        blocks.append(figures.add("selection", caption, plots.selection, shown))
    return [Section("Selection", blocks)]


def _coefficients(files: EndpointFiles) -> list[Section]:
    terms = files.rows("cox").query("model in ['signature', 'clinical', 'combined']")
    if terms.empty:
        return []
    columns = [
        words("Model", terms["model"].map(model_name).mask(terms["model"].duplicated())),
        words("Variable", terms["variable"]),
        words("Term", term_names(terms)),
        numbers("Coefficient", lambda value: number(value, DIGITS), terms["coef"]),
        numbers("Hazard ratio", lambda value: number(value, 4), terms["hr"]),
    ]
    caption = (
        "The final models, fitted with missing values filled in. They are for prediction, not for testing. "
        "model.json holds them in full."
    )
    return [Section("Coefficients", [table("coefficients", caption, columns), *_formula(files, terms)])]


def _formula(files: EndpointFiles, terms: pd.DataFrame) -> list[Block]:
    constants = files.rows("model_constants")
    constants = constants[constants["model"].isin(terms["model"])]
    keys = constants[["model", "stratum", "centre"]].drop_duplicates()
    formula = (
        "A patient's risk is the sum of coefficient × value over the model's terms, less its centre. The "
        "value of a level is 1 or 0, and that of a term per doubling is log2(value + offset)."
    )
    if (terms["role"] == "signature").any():
        formula += " The value of “signature” is the patient's risk under the signature model."
    show = partial(number, digits=DIGITS)
    hazards = [
        numbers(f"H at {years(horizon)}", show, keys.merge(rows, how="left")["cumulative_hazard"])
        for horizon, rows in constants.groupby("horizon_years")
    ]
    if hazards:
        formula += " Survival is exp(−H × exp(risk)), where H is the baseline cumulative hazard."
    columns = [words("Model", keys["model"].map(model_name)), words("Stratum", keys["stratum"])]
    columns += [numbers("Centre", show, keys["centre"]), *hazards]
    return [Text(formula), table("model-constants", "The constants of the formula.", columns)]


def _nomogram(files: EndpointFiles, figures: FigureFolder) -> list[Section]:
    chart = files.nomogram
    if chart is None:
        return []
    caption = (
        f"Nomogram of the {chart['model']} model. Go straight up from each of a patient's values to the "
        "points, add them, and go straight down from the total to the probabilities. A total above "
        f"{chart['high_risk_above_points']:.1f} is in the high-risk group."
    )
    if any(scale["stratum"] for scale in chart["scales"]):
        caption += " Each stratum has its own scales of survival."
    if any(axis["variable"] == "signature" for axis in chart["axes"]):
        caption += " “signature” is the signature model's risk, by the formula above or from predictions.csv."
    advice = (
        "The calculator, in the report's web page, gives the same probabilities as histosurv "
        f"predict. They are estimates, no better than the model's performance above. {RESEARCH_ONLY}"
    )
    blocks: list[Block] = [
        figures.add("nomogram", caption, nomogram, chart),
        Text(advice, "note"),
        _calculator(chart),
    ]
    return [Section("Nomogram and calculator", blocks)]


def _calculator(chart: Mapping[str, Any]) -> Calculator:
    inputs = []
    for axis in chart["axes"]:
        if axis["kind"] == "number":
            hint = f"learned from {cut_value(axis['min'])} to {cut_value(axis['max'])}"
            axis = axis | {"hint": hint, "typical": cut_value(axis["typical"])}
        inputs.append(axis)
    scales = []
    for scale in chart["scales"]:
        where = f" in {scale['stratum']}" if scale["stratum"] else ""
        scales.append(scale | {"label": f"survival at {years(scale['horizon_years'])}{where}"})
    return Calculator({**chart, "axes": inputs, "scales": scales})
