"""The methods paragraphs, from the settings that ran and the analyses that gave a result."""

from collections.abc import Iterator, Sequence

from histosurv.report.chapters import slide_methods
from histosurv.report.chapters.markers import adjusted_for
from histosurv.report.cohort_files import CohortFiles
from histosurv.report.document import Section, Text
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.wording import listing, percent
from histosurv.survival.outcomes import IMPUTATIONS, MIN_EVENTS_PER_TERM
from histosurv.survival.wording import count, years


def chapter(
    cohort: CohortFiles | None, endpoints: Sequence[EndpointFiles], more: Sequence[str] = ()
) -> Section:
    """`more` are the paragraphs of the chapters that only some projects have."""
    paragraphs = [*slide_methods.paragraphs(cohort), *more] if cohort else []
    by_method: dict[tuple[str, str], list[str]] = {}
    for files in endpoints:
        by_method.setdefault((" ".join(_tests(files)), " ".join(_models(files))), []).append(files.name)
    for (tests, models), names in by_method.items():
        lead = (
            f"For the endpoint{'s' * (len(names) > 1)} {listing(names, 99)}: " if len(by_method) > 1 else ""
        )
        paragraphs += [lead + tests, models]
    return Section("Methods", [Text(paragraph) for paragraph in paragraphs if paragraph])


def _tests(files: EndpointFiles) -> Iterator[str]:
    settings, markers = files.settings, files.rows("markers").dropna(subset="p")
    if files.competing:
        yield (
            "Risks are Aalen–Johansen cumulative incidences, with log-log intervals. Cumulative hazards "
            "(Nelson–Aalen), log-rank tests, Cox models and C are cause-specific: they concern the rate "
            "among patients who have had neither event. Median follow-up is by the reverse Kaplan–Meier "
            "method."
        )
    else:
        yield (
            "Survival was estimated by the Kaplan–Meier method, with log-log intervals, and median "
            "follow-up by its reverse. Cumulative hazards are Nelson–Aalen estimates."
        )
    if files.summary["delayed_entry"]:
        yield "Entry was delayed: in every estimate, patients joined the risk set when observation began."
    if strata := files.summary["stratified_by"]:
        yield (
            f"Log-rank tests, the search for cuts and all Cox models were stratified by {listing(strata)}. "
            "The curves of compared groups were given the same mix of strata by overlap weights."
        )
    if files.rows("curves")["chi2"].count():
        yield "Groups were compared by the log-rank test."
    if files.rows("cox", model="univariable")["hr"].count():
        yield "Hazard ratios come from Cox models on complete cases, with Efron's method for ties."
    yield from _scales(files)
    if markers["adjusted_p"].count():
        yield f"Each marker was also adjusted for {adjusted_for(files, 99)}, whatever their significance."
    if markers["imputed_p"].count():
        yield (
            f"Missing covariates were also imputed {IMPUTATIONS} times by chained equations (predictive mean "
            "matching and multinomial regression) on the markers, the covariates, the event and the "
            "Nelson–Aalen hazard, and the adjusted effects were pooled by Rubin's rules."
        )
    if markers["c_gain"].count():
        yield "Its gain in Harrell's C over them was measured out of sample, on the same complete cases."
    if len(markers) > 1:
        yield f"The p-values of the {len(markers)} markers were adjusted by the Benjamini–Hochberg method."
    if files.row("curves", kind="median"):
        fixed = [
            f"{name} at {listing(f'{cut:g}' for cut in cuts)}"
            for name, cuts in settings["cut_points"].items()
        ]
        yield "For curves, markers were split at the median" + (
            f" and at set cuts ({'; '.join(fixed)})." if fixed else "."
        )
    if cut := files.row("cut_points"):
        yield (
            "The best cut was found by the maximally selected log-rank statistic, among cuts with 10–90% of "
            f"patients at or below, and its p was corrected for the search by {cut.permutations:,.0f} "
            "permutations."
        )
    if files.row("proportional_hazards"):
        yield (
            "Proportional hazards were checked by Grambsch and Therneau's test of the scaled Schoenfeld "
            "residuals, on the Kaplan–Meier time scale."
        )
    if files.row("subgroups"):
        yield (
            f"Markers were tested, unadjusted, within the levels of {listing(settings['subgroups'])}, with "
            "Wald's test of interaction."
        )
    yield "All tests are two-sided, and all intervals are 95%."


def _scales(files: EndpointFiles) -> Iterator[str]:
    markers = files.rows("markers").dropna(subset="hr")
    for offset, rows in markers.groupby("log2_offset"):
        yield f"{listing(rows['marker'], 6)} entered as log2(value + {offset:g}), so per doubling."
    linear = markers[markers["log2_offset"].isna() & (markers["per"] != "")]
    if len(linear):
        yield f"{listing(linear['marker'], 6)} entered per standard deviation."


def _models(files: EndpointFiles) -> Iterator[str]:
    if files.models is None:
        return
    yield from _frozen() if files.external else _development(files)
    metrics = set(files.rows("performance").dropna(subset="value")["metric"])
    names = {
        "harrell_c": "Harrell's C",
        "uno_c": "Uno's C",
        "auc": "the time-dependent AUC",
        "brier": "the Brier score",
    }
    measures = [name for metric, name in names.items() if metric in metrics]
    plots = {"calibration": "calibration plots", "decision_curves": "decision curves"}
    measures += [name for table, name in plots.items() if files.row(table)]
    if measures:
        yield f"Performance was measured by {listing(measures)}."
    if measures and (strata := files.summary["stratified_by"]):
        yield f"C and AUC compare only patients of the same {listing(strata)}."
    if horizons := sorted(set(files.rows("performance", metric="brier")["horizon_years"])):
        times = listing([*(f"{horizon:g}" for horizon in horizons[:-1]), years(horizons[-1])], 12)
        yield f"Predictions were judged at {times}, with weights for the inverse probability of censoring."
    if measures:
        yield from _intervals(files)


def _intervals(files: EndpointFiles) -> Iterator[str]:
    assert files.models is not None
    repeats = ", and from the variation between repeats" if files.models["repeats"] > 1 else ""
    yield f"The intervals of C, AUC and Brier score come from each patient's influence on them{repeats}."
    if files.intervals_withheld:
        yield "Models that chose their own terms have no cross-validated interval, for want of repeats."
    if files.settings["site"] and not files.external:
        yield "The intervals do not cover the variation between sites."


def _frozen() -> Iterator[str]:
    yield (
        "A frozen model was applied to this cohort with its own imputation, coefficients, baseline "
        "hazard and "
        "risk cut-off. Nothing was refitted."
    )


def _development(files: EndpointFiles) -> Iterator[str]:
    assert files.models is not None
    settings, signature = files.settings, files.models["signature"]
    if signature and signature["method"] == "lasso":
        rule = {"min": "least deviance", "1se": "the strongest within one standard error of least deviance"}
        yield (
            f"From {count(signature['candidates'], 'candidate')}, the constant ones and the later of each "
            f"pair with an absolute Pearson correlation above {settings['max_correlation']:g} were dropped. "
            "The rest were standardised and entered a Lasso-Cox model (Breslow's ties), its penalty chosen "
            f"by {settings['inner_folds']}-fold cross-validation ({rule[settings['penalty']]}) among those "
            f"that keep at most one term for {MIN_EVENTS_PER_TERM} events."
        )
        yield (
            "A Cox model was refitted on those selected; the signature is its linear predictor."
            if signature["selected"]
            else "On all the training patients it kept nothing, so there is no signature."
        )
    elif signature and signature["selected"]:
        yield f"The signature is the linear predictor of a Cox model on {listing(signature['selected'], 20)}."
        if signature["after_filter"] < signature["candidates"]:
            yield (
                f"Candidates that were constant, or correlated above {settings['max_correlation']:g} "
                "with another, were dropped."
            )
    if files.row("cox", model="clinical"):
        screen = (
            f", keeping those of univariable p < {settings['screening_p']:g}"
            if settings["screening_p"]
            else ""
        )
        yield f"The clinical model is a Cox model on {listing(files.summary['covariates'], 99)}{screen}."
    if files.models["primary"] == "combined":
        scores = "the signature" if signature["method"] == "lasso" else "those markers"
        yield f"The combined model holds {scores} and those covariates."
    yield _resampling(files) if files.held_out else "Too few events could be held out to judge the models."
    yield (
        "Missing values were filled in with the median or the mix of levels. Every fitted step, from that to "
        "the risk cut-off at the median, used the training patients alone. The baseline hazard is "
        f"Breslow's. The random seed was {settings['seed']}."
    )


def _resampling(files: EndpointFiles) -> str:
    assert files.models is not None
    settings, folds, repeats = files.settings, files.models["folds"], files.models["repeats"]
    repeated = f"{folds}-fold cross-validation" + (f", repeated {repeats} times" if repeats > 1 else "")
    sites = f"whole sites ({settings['site']})"
    how = {
        "cross_validation": f"by {repeated}",
        "site": f"by {repeated}, holding out {sites}",
        "split": f"on a random {percent(settings['test_share'])} of patients, held out"
        + (f" as {sites}" if settings["site"] else ""),
        "column": f"on the patients that the column {settings['split_column']} holds out",
    }
    averaged = " C, AUC and Brier score were averaged over folds, by their size." if folds > 1 else ""
    return f"The models were judged {how[files.models['scheme']]}.{averaged}"
