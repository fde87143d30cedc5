"""The clinical covariates in Cox models, and the check of proportional hazards."""

import math
from dataclasses import replace

import pandas as pd

from histosurv.report.chapters import curves
from histosurv.report.chapters.columns import counts, hazard_ratios, numbers, table, words
from histosurv.report.chapters.markers import term_names, term_row
from histosurv.report.document import Block, Section, Text
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots import curves as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.plots.forest import Row, forest
from histosurv.report.wording import fixed, listing, p_value, sentence
from histosurv.survival.wording import count

MOST_CURVES = 4


def chapter(files: EndpointFiles, figures: FigureFolder) -> list[Section]:
    alone = files.rows("cox", role="covariate", model="univariable")
    together = files.rows("cox", role="covariate", model="multivariable")
    if alone.empty and together.empty:
        return []
    blocks = [*_cox_table(alone, together)]
    for name, terms, caption in (
        ("univariable", alone, "Hazard ratios of each covariate alone."),
        ("multivariable", together, "Hazard ratios of all covariates in one model, with no marker."),
    ):
        repeated = name == "univariable" and together["variable"].nunique() == 1
        if terms["hr"].count() and not repeated:
            blocks.append(figures.add(f"forest-{name}", caption, forest, _forest_rows(terms)))
    return [Section("Clinical covariates", [*blocks, *_curves(files, figures)])]


def _cox_table(alone: pd.DataFrame, together: pd.DataFrame) -> list[Block]:
    both = pd.concat([alone, together])
    # A model whose patients lack a level may have another reference, which makes another term.
    term = ["variable", "level", "reference"]
    keys = both[[*term, "per"]].drop_duplicates(term)
    keys = keys.iloc[pd.factorize(keys["variable"])[0].argsort(kind="stable")]
    left, right = (keys[term].merge(terms, how="left") for terms in (alone, together))
    first = ~keys["variable"].duplicated()
    caption = "Cox models of the covariates, on complete cases. n and events are of the univariable model."
    if len(together):
        n, events = together[["n", "events"]].iloc[0]
        caption += f" The multivariable model has {count(n, 'patient')} and {count(events, 'event')}."
    columns = [
        words("Variable", keys["variable"]).only(first),
        words("Term", term_names(keys)),
        counts("n", left["n"]).only(first),
        counts("Events", left["events"]).only(first),
        hazard_ratios("Univariable hazard ratio (95% CI)", left),
        numbers("p, univariable", p_value, left["p"]),
        hazard_ratios("Multivariable hazard ratio (95% CI)", right),
        numbers("p, multivariable", p_value, right["p"]),
    ]
    notes = [
        Text(f"{listing(rows['variable'].unique())} ({model}): {sentence(note)}", "note")
        for (model, note), rows in both[both["note"] != ""].groupby(["model", "note"], sort=False)
    ]
    return [table("covariates", caption, columns), *notes]


def _forest_rows(terms: pd.DataFrame) -> list[Row]:
    rows = []
    for variable, own in terms.groupby("variable", sort=False):
        if len(own) == 1 and own["per"].iloc[0]:
            rows += [term_row(f"{variable}, per {term.per}", term, bold=True) for term in own.itertuples()]
            continue
        # The counts are the model's. Beside a level, they would read as that level's.
        rows.append(Row(str(variable), heading=True, n=own["n"].iloc[0], events=own["events"].iloc[0]))
        if reference := own["reference"].iloc[0]:
            rows.append(Row(reference, remark="reference"))
        rows += [replace(term_row(t.level or f"per {t.per}", t), n=math.nan) for t in own.itertuples()]
    return rows


def _curves(files: EndpointFiles, figures: FigureFolder) -> list[Block]:
    levels = files.rows("curves", kind="levels", subgroup="")
    levels = levels[levels["variable"].isin(files.summary["covariates"])]
    if levels.empty:
        return []
    panels = [curves.panel(files, curve) for curve in levels.head(MOST_CURVES).itertuples()]
    which = "each" if len(levels) <= MOST_CURVES else f"each of the first {MOST_CURVES} of {len(levels)}"
    caption = f"{files.measure} by the levels of {which} categorical covariate. {curves.how_to_read(files)}"
    if any(len(panel.names) > plots.MOST_BANDS for panel in panels):
        caption += f" With more than {plots.MOST_BANDS} levels, the bands are left out."
    return [
        figures.add("covariate-curves", caption, plots.survival, panels),
        curves.survival_table(
            files, "covariate-survival", f"{files.measure} by the covariates' levels.", levels
        ),
    ]


def proportional_hazards(files: EndpointFiles) -> list[Section]:
    tests = files.rows("proportional_hazards")
    if tests.empty:
        return []
    # An adjusted model repeats every covariate's test; the marker's and the whole model's are what is new.
    tests = tests[
        (tests["model"] != "adjusted") | (tests["variable"] == tests["marker"]) | (tests["variable"] == "")
    ]
    # A marker that does not vary has no test, and the rest of its model is that of the covariates.
    tests = tests[(tests["marker"] == "") | tests["marker"].isin(tests["variable"])]
    doubtful = sorted(tests.loc[tests["p"] < 0.05, "variable"].unique(), key=lambda name: not name)
    verdict = "No test in the table has p < 0.05. With few events, that does not prove the assumption."
    if doubtful:
        verdict = (
            f"The test has p < 0.05 for {listing(name or 'a model as a whole' for name in doubtful)}. Such "
            "a hazard ratio may change with time, and is then an average over follow-up. Among many tests, "
            "some fall below 0.05 by chance."
        )
    columns = [
        words("Model", (f"{t.marker}, adjusted" if t.marker else t.model for t in tests.itertuples())),
        words("Variable", tests["variable"].replace("", "(whole model)")),
        numbers("χ²", fixed, tests["chi2"]),
        counts("df", tests["df"]),
        numbers("p", p_value, tests["p"]),
    ]
    caption = "Tests of the assumption that each hazard ratio is constant in time."
    blocks: list[Block] = [
        Text(verdict, "warning" if doubtful else "body"),
        table("proportional-hazards", caption, columns),
    ]
    return [Section("Proportional hazards", blocks)]
