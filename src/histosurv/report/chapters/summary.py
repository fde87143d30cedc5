"""The first screen: what was found, in plain words that claim no more than the figures do."""

from typing import Any

import pandas as pd

from histosurv.report.chapters.patients import follow_up_sentence
from histosurv.report.chapters.provenance import RESEARCH_ONLY, licence_sentence
from histosurv.report.chapters.slides import status_sentence
from histosurv.report.cohort_files import CohortFiles
from histosurv.report.document import Block, Bullets, Facts, Section, Text
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.wording import (
    cohort_name,
    count,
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

ALPHA = 0.05
MOST_MARKERS = 2
NOT_CAUSAL = "These are associations in one cohort: they show neither a cause nor a benefit of treatment."


def chapter(cohort: CohortFiles | None, endpoints: list[EndpointFiles]) -> Section:
    facts = _slide_facts(cohort) if cohort else []
    if len(endpoints) == 1:
        facts += _endpoint_facts(endpoints[0])
    blocks: list[Block] = [Facts(facts)]
    items = [("Slides.", _slides(cohort))] if cohort else []
    for files in endpoints:
        lead = "Patients." if len(endpoints) == 1 else f"Endpoint {files.name}."
        items += [(lead, follow_up_sentence(files)), *_markers(files), *_prediction(files), *_cautions(files)]
        blocks.append(Bullets(items))
        items = []
    if not endpoints:
        blocks.append(Bullets([*items, ("Survival.", "No clinical table was given, so none was analysed.")]))
    closing = [NOT_CAUSAL if endpoints else "", RESEARCH_ONLY]
    closing.append(licence_sentence(cohort.provenance["models"]) if cohort else "")
    return Section("Summary", [*blocks, Text(" ".join(filter(None, closing)), "note")])


def _slide_facts(cohort: CohortFiles) -> list[tuple[str, str]]:
    scores = cohort.patients["til_score"].dropna()
    facts = [(f"{len(cohort.measured):,}", f"of {count(len(cohort.slides), 'slide')} measured")]
    return [*facts, (f"{fixed(scores.median(), 1)}%", "median TIL score")] if len(scores) else facts


def _endpoint_facts(files: EndpointFiles) -> list[tuple[str, str]]:
    summary = files.summary
    facts = [(f"{summary['patients']:,}", "patients analysed"), (f"{summary['events']:,}", "events")]
    if (follow_up := summary["median_follow_up_years"]) is not None:
        facts.append((f"{number(follow_up, 2)} years", "median follow-up"))
    return facts


def _slides(cohort: CohortFiles) -> str:
    scores = cohort.patients["til_score"].dropna()
    words = (
        f"{status_sentence(cohort)} Patients with a TIL score: {len(scores):,} of {len(cohort.patients):,}"
    )
    if len(scores) < 4:
        return f"{words}."
    return (
        f"{words}; the middle half lie within {span(*(fixed(q, 1) for q in scores.quantile([0.25, 0.75])))}%."
    )


def _markers(files: EndpointFiles) -> list[tuple[str, str]]:
    tested = files.rows("markers").dropna(subset="p")
    shown = tested.nsmallest(MOST_MARKERS, "p").sort_index()
    items = [(f"{row.marker}.", _marker(files, row, many=len(tested) > 1)) for row in shown.itertuples()]
    if len(tested) > len(shown):
        words = (
            f"{(tested['q'] < ALPHA).sum()} of {len(tested)} have q < {ALPHA}, which allows for the number tested. "
            f"The {len(shown)} of smallest p follow; picked that way, their effects are likely to be overstated."
        )
        items.insert(0, ("Markers.", words))
    return items


def _marker(files: EndpointFiles, row: Any, many: bool) -> str:
    def evidence(prefix: str) -> str:
        hr, low, high, p, q = (getattr(row, prefix + key) for key in ("hr", "hr_low", "hr_high", "p", "q"))
        test = p_equals(p) + (f", {p_equals(q, 'q')}" if many else "")
        return test if pd.isna(hr) else f"{hazard_ratio(hr, low, high)}, {test}"

    term = files.row("cox", model="univariable", variable=row.marker)
    finding, scale = _finding(row, term)
    words = [f"{finding}: {scale}{evidence('')}."]
    if not pd.isna(row.adjusted_p):
        clear = row.adjusted_q < ALPHA
        if clear and (row.hr - 1) * (row.adjusted_hr - 1) < 0:
            verdict = "there was an association in the opposite direction"
        elif row.q < ALPHA:
            verdict = "it held" if clear else "it was no longer clear"
        else:
            verdict = "there was one" if clear else "there was none either"
        words.append(
            f"Adjusted for {listing(files.summary['covariates'], 4)}, {verdict}: {evidence('adjusted_')}."
        )
    if cut := files.row("cut_points", marker=row.marker):
        words.append(f"The best searched cut, {cut_value(cut.cut)}, has {p_equals(cut.p, 'corrected p')}.")
    return " ".join(words)


def _finding(row: Any, term: Any) -> tuple[str, str]:
    if pd.isna(row.hr):
        finding, scale = "The hazard differed between its levels", ""
    else:
        subject = f"Level {term.level}" if term.level else "Higher values"
        finding = f"{subject} went with a {'lower' if row.hr < 1 else 'higher'} hazard"
        scale = (
            f"hazard ratio for {term.level} vs {term.reference} "
            if term.level
            else f"hazard ratio per {row.per} "
        )
    return (finding if row.q < ALPHA else "No clear association was found"), scale


def _prediction(files: EndpointFiles) -> list[tuple[str, str]]:
    if files.models is None or not files.held_out:
        return []
    cohort, signature = files.held_out[0], files.models["signature"]
    words = []
    if signature and not signature["selected"]:
        words.append("The Lasso kept no marker or feature, so there is no signature.")
    model = files.models["primary"] or next(iter(files.models["names"]), "")
    c = files.row("performance", model=model, cohort=cohort, metric="harrell_c")
    if c and not pd.isna(c.value):
        apparent = files.row("performance", model=model, cohort="apparent", metric="harrell_c")
        words.append(
            f"Out of sample ({cohort_name(cohort)}), the {model} model has a C-index of "
            f"{estimate(c.value, c.low, c.high)}, where 0.5 is chance"
            + ("." if c.low > 0.5 else ": it is not shown to do better than chance.")
        )
        if apparent:
            words.append(f"Its apparent C, on the patients it learned from, is {fixed(apparent.value)}.")
    if gain := files.row("gain", model="combined", cohort=cohort, metric="harrell_c"):
        verdict = "raised" if gain.low > 0 else "lowered" if gain.high < 0 else "made no clear change to"
        change = estimate(gain.value, gain.low, gain.high, 3)
        words.append(f"Adding the signature {verdict} the clinical model's C: {change}.")
    return [("External validation." if files.external else "Prediction.", " ".join(words))] if words else []


def _cautions(files: EndpointFiles) -> list[tuple[str, str]]:
    declined, warnings = files.summary["declined"], files.summary["warnings"]
    items = []
    if declined:
        first = f"{declined[0]['analysis']}: {sentence(declined[0]['reason'])}"
        items.append(("Not done.", first + _more(len(declined) - 1)))
    if warnings:
        items.append(("Caution.", sentence(warnings[0]) + _more(len(warnings) - 1)))
    return items


def _more(n: int) -> str:
    return f" See “Cautions” for {n} more." if n else ""
