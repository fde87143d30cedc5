"""The first screen: what was found, in plain words that claim no more than the figures do."""

from typing import Any

import pandas as pd

from histosurv.measures.columns import RATIOS
from histosurv.report.chapters.patients import follow_up_sentence
from histosurv.report.chapters.provenance import RESEARCH_ONLY, licence_sentence
from histosurv.report.chapters.slides import cores_sentence, status_sentence
from histosurv.report.cohort_files import CohortFiles, stain_name
from histosurv.report.document import Block, Bullets, Facts, Section, Text
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.wording import (
    cut_value,
    estimate,
    fixed,
    hazard_ratio,
    listing,
    number,
    p_equals,
    sentence,
    span,
)
from histosurv.survival.wording import cohort_name, count

ALPHA = 0.05
MOST_MARKERS, PICKED_MARKERS = 3, 2
ONE_MEASURE = "til_score is til_density on another scale, so they are one finding, not two."
Q_MEANS = "q is p adjusted for the number of markers tested."
NOT_CAUSAL = (
    "Brackets hold 95% confidence intervals. These are associations in one cohort: they show neither a "
    "cause nor a benefit of treatment."
)


def chapter(cohort: CohortFiles | None, endpoints: list[EndpointFiles]) -> Section:
    facts = _slide_facts(cohort) if cohort else []
    if len(endpoints) == 1:
        facts += _endpoint_facts(endpoints[0])
    blocks: list[Block] = [Facts(facts)]
    items = _slides(cohort) if cohort else []
    for files in endpoints:
        lead = "Patients." if len(endpoints) == 1 else f"Endpoint {files.name}."
        items += [(lead, follow_up_sentence(files)), *_markers(files), *_prediction(files), *_cautions(files)]
        blocks.append(Bullets(items))
        items = []
    if not endpoints:
        blocks.append(Bullets([*items, ("Survival.", "No clinical table was given, so none was analysed.")]))
    many = any(files.rows("markers")["p"].count() > 1 for files in endpoints)
    closing = [Q_MEANS if many else "", NOT_CAUSAL if endpoints else "", RESEARCH_ONLY]
    if cohort and any({"til_score", "til_density"} <= set(files.summary["markers"]) for files in endpoints):
        closing.insert(0, ONE_MEASURE)
    closing.append(licence_sentence(cohort.provenance["models"]) if cohort else "")
    return Section("Summary", [*blocks, Text(" ".join(filter(None, closing)), "note")])


def _slide_facts(cohort: CohortFiles) -> list[tuple[str, str]]:
    scores = cohort.main_til_rows()[1]["til_score"].dropna()
    facts = [(f"{len(cohort.measured):,}", f"of {count(len(cohort.slides), 'slide')} measured")]
    if len(scores):
        facts.append((f"{fixed(scores.median(), 1)}%", "median TIL score"))
    elif len(cohort.cores):
        facts.append((f"{(cohort.cores['status'] == 'ok').sum():,}", "cores measured"))
    return facts


def _endpoint_facts(files: EndpointFiles) -> list[tuple[str, str]]:
    summary = files.summary
    facts = [(f"{summary['patients']:,}", "patients analysed"), (f"{summary['events']:,}", "events")]
    if (follow_up := summary["median_follow_up_years"]) is not None:
        facts.append((f"{number(follow_up, 2)} years", "median follow-up"))
    return facts


def _slides(cohort: CohortFiles) -> list[tuple[str, str]]:
    words = [status_sentence(cohort), *([cores_sentence(cohort)] if len(cohort.cores) else [])]
    if cohort.stains_with("til"):
        scores = cohort.main_til_rows()[1]["til_score"].dropna()
        middle = span(*(fixed(q, 1) for q in scores.quantile([0.25, 0.75])))
        spread = f"; the middle half lie within {middle}%" if len(scores) >= 4 else ""
        words.append(f"Patients with a TIL score: {len(scores):,} of {len(cohort.patients):,}{spread}.")
    items = [("Slides.", " ".join(words))]
    for kind, lead, columns in (("ratios", "Tissue ratios.", list(RATIOS)), ("dab", "DAB.", ["dab_share"])):
        if len(rows := cohort.patients_with(kind)):
            n = rows[columns].notna().any(axis=1).groupby(rows["stain"], sort=False).sum()
            stains = listing((f"{value:,} on {stain_name(stain)}" for stain, value in n.items()), 12)
            items.append((lead, f"Patients with a value, of {len(cohort.patients):,}: {stains}."))
    return items


def _markers(files: EndpointFiles) -> list[tuple[str, str]]:
    tested = files.rows("markers").dropna(subset="p")
    shown = tested if len(tested) <= MOST_MARKERS else tested.nsmallest(PICKED_MARKERS, "p")
    items = [(f"{row.marker}.", _marker(files, row, many=len(tested) > 1)) for row in shown.itertuples()]
    if len(tested) > len(shown):
        words = (
            f"{(tested['q'] < ALPHA).sum()} of {len(tested)} have q < {ALPHA}. The {len(shown)} of smallest "
            "p follow; picked that way, their effects are likely to be overstated."
        )
        items.insert(0, ("Markers.", words))
    return items


def _marker(files: EndpointFiles, row: Any, many: bool) -> str:
    def evidence(prefix: str, scale: str = "") -> str:
        hr, low, high, q = (getattr(row, prefix + key) for key in ("hr", "hr_low", "hr_high", "q"))
        test = p_equals(q, "q" if many else "p")
        return test if pd.isna(hr) else f"hazard ratio {hazard_ratio(hr, low, high)}{scale}, {test}"

    term = files.row("cox", model="univariable", role="marker", variable=row.marker)
    scale = f" against {term.reference}" if term.level else f" per {row.per}"
    among = f" among the {row.n:,.0f} with a value" if row.n < files.summary["patients"] else ""
    words = [f"{_finding(row, term, 'rate' if files.competing else 'risk')}{among}: {evidence('', scale)}."]
    covariates = [name for name in files.summary["covariates"] if name != row.marker]
    names = listing(covariates) if len(listing(covariates)) <= 40 else count(len(covariates), "covariate")
    lead = f"Adjusted for {names}"
    for prefix, model in {"imputed_": "adjusted_imputed", "adjusted_": "adjusted"}.items():
        if pd.isna(getattr(row, f"{prefix}q")):
            continue
        adjusted = files.row("cox", model=model, role="marker", variable=row.marker)
        same = (adjusted.level, adjusted.reference) == (term.level, term.reference)
        contrast = "" if same else f" for {adjusted.level} against {adjusted.reference}"
        if prefix == "imputed_":
            lead += f" in {adjusted.n:,.0f} patients, with gaps multiply imputed"
        elif adjusted.n < row.n:
            lead += f" in the {adjusted.n:,.0f} patients with every value"
        words.append(f"{lead}, {_after_adjusting(row, prefix)}: {evidence(prefix, contrast)}.")
        lead = "Adjusted"
    if cut := files.row("cut_points", marker=row.marker):
        test = p_equals(cut.q, "q") if many else p_equals(cut.p)
        words.append(f"The best cut, {cut_value(cut.cut)}, has {test} once corrected for the search.")
    return " ".join(words)


def _finding(row: Any, term: Any, risk: str) -> str:
    if not row.q < ALPHA:
        return "No clear association was found" + (
            f" for level {term.level}" if row.hr > 0 and term.level else ""
        )
    if pd.isna(row.hr):
        return f"The {risk} of the event differed between its levels"
    subject = f"Level {term.level}" if term.level else "Higher values"
    return f"{subject} went with a {'lower' if row.hr < 1 else 'higher'} {risk} of the event"


def _after_adjusting(row: Any, prefix: str) -> str:
    clear = getattr(row, f"{prefix}q") < ALPHA
    if clear and (row.hr - 1) * (getattr(row, f"{prefix}hr") - 1) < 0:
        return "there was an association in the opposite direction"
    if row.q < ALPHA:
        return "this held" if clear else "this was no longer clear"
    return "there was one" if clear else "none was clear either"


def _prediction(files: EndpointFiles) -> list[tuple[str, str]]:
    if files.models is None or not files.held_out:
        return []
    cohort, signature = files.held_out[0], files.models["signature"]
    words = []
    if signature and not signature["selected"]:
        words.append("No marker or feature was kept, so there is no signature.")
    elif signature and signature["method"] == "lasso" and not files.external:
        words.append(f"The Lasso kept {len(signature['selected'])} of {signature['candidates']} candidates.")
    model = files.models["primary"] or next(iter(files.models["names"]), "")
    c = files.row("performance", model=model, cohort=cohort, metric="harrell_c")
    if c and not pd.isna(c.value):
        apparent = files.row("performance", model=model, cohort="apparent", metric="harrell_c")
        words.append(
            f"Out of sample ({cohort_name(cohort)}), in {count(c.n, 'patient')}, the {model} model has a "
            f"C-index of {estimate(c.value, c.low, c.high)}, where 0.5 is chance" + _against_chance(c.low)
        )
        if apparent:
            words.append(f"Its apparent C, on the patients it learned from, is {fixed(apparent.value)}.")
    gain = files.row("gain", model="combined", cohort=cohort, metric="harrell_c")
    if gain and model == "combined":
        words.append(_gain(gain))
    if filled := files.models["filled_in"]:
        words.append(f"The model fills in a missing value for {count(filled, 'patient')}.")
    if site := files.row("performance", model="site_only"):
        words.append(f"The site alone gives a C of {estimate(site.value, site.low, site.high)}.")
    return [("External validation." if files.external else "Prediction.", " ".join(words))] if words else []


def _against_chance(low: float) -> str:
    if pd.isna(low):
        return ". It has no interval, so it may owe much to chance."
    return "." if low > 0.5 else ": it is not shown to do better than chance."


def _gain(gain: Any) -> str:
    change = estimate(gain.value, gain.low, gain.high, 3)
    if pd.isna(gain.low):
        return f"Its C differs from the clinical model's by {change}, with no interval."
    verdict = "raised" if gain.low > 0 else "lowered" if gain.high < 0 else "made no clear change to"
    return f"Adding the signature {verdict} the clinical model's C: {change}."


def _cautions(files: EndpointFiles) -> list[tuple[str, str]]:
    declined, warnings = files.summary["declined"], files.summary["warnings"]
    items = []
    if declined:
        first = sentence(f"{declined[0]['analysis']}: {declined[0]['reason']}")
        items.append(("Not done.", first + _more(len(declined) - 1)))
    if warnings:
        items.append(("Caution.", sentence(warnings[0]) + _more(len(warnings) - 1)))
    return items


def _more(n: int) -> str:
    return f" See “Cautions” for {n} more." if n else ""
