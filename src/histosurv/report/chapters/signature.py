"""The pathomics features: how they were made, how well patches tell outcomes, and where the model looks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from histosurv.clinical.settings import ClinicalSettings
from histosurv.pathomics.features import BINS, NOTE, histogram_columns
from histosurv.report.chapters.columns import counts, messages, numbers, table, words
from histosurv.report.cohort_files import CohortFiles, read_json
from histosurv.report.document import Block, Facts, Images, Section, Table, Text
from histosurv.report.pictures import swatches
from histosurv.report.plots.canvas import FigureFolder, colour, fit, panels
from histosurv.report.wording import file_name, fixed, listing, sentence
from histosurv.survival.wording import cohort_name, count, years

_REGIONS = {
    "tissue": "all tissue",
    "annotated": "the annotated tumour",
    "predicted": "the predicted tumour and its stroma",
}
_MOST_HISTOGRAMS = 12
_METRICS = {"auc": "AUC", "accuracy": "Accuracy", "ppv": "PPV", "npv": "NPV", "event_share": "Event rate"}


def _folders(cohort: CohortFiles) -> list[Path]:
    config = cohort.provenance["config"]
    if "pathomics" not in config.get("analyses", []):
        return []
    learned = config["pathomics"]["source"] == "outcome"
    names = ClinicalSettings.model_validate(config["clinical"]).endpoint_names() if learned else ["all"]
    return [cohort.folder / "pathomics" / name for name in names]


def chapter(cohort: CohortFiles, figures: FigureFolder) -> Section | None:
    sections = [
        Section(
            f"Endpoint: {folder.name}", list(_blocks(f"{number}-{file_name(folder.name)}", folder, figures))
        )
        for number, folder in enumerate(_folders(cohort), 1)
    ]
    if not sections:
        return None
    return Section("Pathomics features", sections if len(sections) > 1 else sections[0].blocks)


def methods(cohort: CohortFiles) -> list[str]:
    summaries = [read_json(folder / "signature.json") for folder in _folders(cohort)]
    summary = next((one for one in summaries if "declined" not in one), None)
    if not summary:
        return []
    settings = cohort.provenance["config"]["pathomics"]
    return [
        f"Pathomics features came from the H&E patches of {_REGIONS[settings['region']]}, less artefacts and "
        f"excluded regions. At least {settings['min_share']:.0%} of a patch had to lie there.",
        *(_learning(summary, settings) if "model" in summary else ["The patch model classed them."]),
        "Probabilities were rounded to two decimals. The shares of a patient's patches at each of the 101 "
        "values and with each of the 2 labels (PLH), and their TF-IDF (BoW), gave 206 features"
        + (f" for each of {len(summary['sets'])} classes." if len(summary["sets"]) > 1 else "."),
    ]


def _learning(summary: dict[str, Any], settings: dict[str, Any]) -> Iterator[str]:
    model = {
        "head": "a ridge-penalised linear discriminant on the mean embedding of a frozen encoder",
        "network": "a fine-tuned network",
    }[summary["model"]]
    yield (
        f"Squares of {summary['side_um']:.0f} µm were scored for the event within "
        f"{years(summary['horizon_years'])} by {model}."
    )
    if not summary["labels"]:
        yield "That model was frozen in an earlier cohort, and nothing was refitted."
        return
    yield (
        "Patients censored earlier had no label, and the others were weighted by the inverse probability of "
        "censoring, whatever their number of squares. The model was fitted anew on each set of training "
        f"patients, whose own features were predicted out of fold in {settings['inner_folds']} inner folds."
    )


def _blocks(name: str, folder: Path, figures: FigureFolder) -> Iterator[Block]:
    summary, features = read_json(folder / "signature.json"), pd.read_parquet(folder / "features.parquet")
    if reason := summary.get("declined"):
        yield Text(f"There are no pathomics features: {sentence(reason)}", "warning")
        return
    patches = list(summary["patches"].values())
    yield Facts(
        [
            (f"{len(patches):,} of {len(features):,}", "patients have features"),
            (f"{np.median(patches):,.0f}" if patches else "0", "patches a patient (median)"),
            (f"{features.shape[1] - 2:,}", "features"),
        ]
    )
    if len(reasons := features.loc[features[NOTE] != ""].groupby(NOTE)["patient_id"].agg(list)):
        columns = [messages("Reason", reasons.index), counts("Patients", reasons.map(len))]
        columns.append(words("Ids", reasons.map(listing)))
        yield table(f"pathomics-{name}-missing", "Patients without pathomics features.", columns)
    if not patches:
        return
    sets = summary["sets"][:_MOST_HISTOGRAMS]
    caption = "The patch likelihood histogram, averaged over the patients."
    caption += f" These are the first {len(sets)} classes." if sets != summary["sets"] else ""
    yield figures.add(f"pathomics-{name}", caption, _histograms, features, sets)
    if "model" in summary:
        yield from _patch_model(name, summary)
        yield from _pictures(folder, summary)


def _histograms(features: pd.DataFrame, sets: list[str]) -> Figure:
    figure, axes = panels(len(sets), height=1.2, columns=min(len(sets), 3))
    for ax, name in zip(axes, sets, strict=True):
        shares = features[histogram_columns([name])[:BINS]].mean()
        ax.stairs(shares, (np.arange(BINS + 1) - 0.5) / 100, fill=True, color=colour(0))
        ax.set(xlabel="Probability", ylabel="Share of patches", title=fit(name, 1.5), xlim=(-0.02, 1.02))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))
    return figure


def _patch_model(name: str, summary: dict[str, Any]) -> Iterator[Block]:
    if labels := summary["labels"]:
        yield Text(
            f"The patch model learned from {count(labels['with_event'], 'patient')} with the event within "
            f"{years(summary['horizon_years'])} and {labels['event_free']:,} free of it then. "
            f"Those censored earlier ({labels['unlabelled']:,}) have no label, but do have features. "
            "Because outcomes made these features, they get no p-value here: judge them by the signature's "
            "out-of-sample performance."
        )
    else:
        yield Text("The patch model is frozen. It learned nothing from this cohort.")
    if summary["accuracy"]:
        yield _accuracy(name, pd.DataFrame(summary["accuracy"]))
    else:
        yield Text("The patches' accuracy is not given, as it cannot allow for delayed entry.", "note")
    yield Text(
        "A patch's probability ranks it against other patches. It is not a patient's risk, which the "
        "survival model gives.",
        "note",
    )


def _accuracy(name: str, rows: pd.DataFrame) -> Table:
    columns = [
        words("Held out", rows["cohort"].map(cohort_name)),
        counts("With event", rows["with_event"]),
        counts("Event-free", rows["event_free"]),
        *(numbers(title, fixed, rows[metric]) for metric, title in _METRICS.items()),
    ]
    caption = (
        "How well single patches of held-out patients tell their patient's label. Each patient counts by "
        "their censoring weight. A patch is positive above 0.5; by chance, the PPV would be the event rate."
    )
    return table(f"pathomics-{name}-patches", caption, columns)


def _pictures(folder: Path, summary: dict[str, Any]) -> Iterator[Images]:
    if maps := summary["maps"]:
        yield Images(
            [
                (f"{one['slide_id']}: mean {one['mean']:.2f}", (folder / one["file"]).read_bytes())
                for one in maps
            ],
            f"Probability maps of the {count(len(maps), 'patient')} of highest and lowest mean probability. "
            "No map is by a model that knew that patient's outcome.",
            swatches({f"Probability {level:g}": rgb for level, rgb in summary["colours"]}),
        )
    if explained := summary["gradcam"]:
        yield Images(
            [
                (
                    f"{one['slide_id']}: {'event' if one['high'] else 'event-free'}",
                    (folder / one["file"]).read_bytes(),
                )
                for one in explained
            ],
            "Grad-CAM of the patch that speaks most for the event, or against it, in the patients of highest "
            "and lowest mean probability. It shows where the model looks, not what causes the outcome.",
        )
