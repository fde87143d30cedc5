"""The models that the run trained, and whether fine-tuning helped on patients that it did not learn from."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from histosurv.report.chapters.columns import accuracies, table, words
from histosurv.report.cohort_files import CohortFiles, read_json
from histosurv.report.document import Block, Section, Text
from histosurv.report.plots.canvas import FigureFolder, colour, panels
from histosurv.report.wording import file_name, listing
from histosurv.survival.wording import count

# Figures of which more is better.
_GAINS = ("dice_", "f1_", "recall", "marked_", "accuracy", "balanced_accuracy")


def _trained(cohort: CohortFiles) -> dict[str, dict[str, Any]]:
    return {key: card for key, card in cohort.provenance["models"].items() if "folder" in card}


def chapter(cohort: CohortFiles, figures: FigureFolder) -> Section | None:
    sections = [
        Section(f"The {key} model", list(_blocks(f"{n}-{file_name(key)}", card, cohort, figures)))
        for n, (key, card) in enumerate(_trained(cohort).items(), 1)
    ]
    return Section("Models trained in this project", sections) if sections else None


def methods(cohort: CohortFiles) -> list[str]:
    return [
        f"Fine-tuning the {key} model for this cohort made it less accurate on held-out labels, so "
        f"“{card['name']}” was used as it is."
        if card.get("kept_start")
        else f"The {key} model was {'fine-tuned' if card['recipe']['start'] else 'trained'} for this cohort "
        f"in up to {card['recipe']['steps']} steps, without its outcomes."
        for key, card in _trained(cohort).items()
    ]


def _choice(record: dict[str, Any], folder: str) -> Text:
    """Which model made the results, and why."""
    start, scores = f"“{record['start']}”", record.get("scores")
    if not scores:
        return Text("The fine-tuned model was used.")
    figures = (
        f"On the held-out labels, the mean of the classes' Dice, F1 or recall was {scores['before']:.3f} "
        f"before fine-tuning and {scores['after']:.3f} after"
    )
    if record["used"] == "start":
        return Text(
            f"{figures}, so {start} was used as it is, and the fine-tuned model was not. That is in "
            f"results/{folder}/fine-tuned. Labels on more patients may help.",
            "warning",
        )
    if scores["after"] < scores["before"]:
        reason = f"as {start} has other classes or another scale, and cannot take its place"
        return Text(f"{figures}. The fine-tuned model was used all the same, {reason}.", "warning")
    return Text(f"{figures}, so the fine-tuned model was used.")


def _blocks(name: str, card: dict[str, Any], cohort: CohortFiles, figures: FigureFolder) -> Iterator[Block]:
    folder = cohort.folder / card["folder"]
    if card["recipe"]["start"]:
        record = read_json(folder / "adaptation.json")
        for number, (dataset, compared) in enumerate(record["datasets"].items(), 1):
            yield from _comparison(f"{name}-{number}", record["start"], dataset, compared)
        yield _choice(record, card["folder"])
        if record["refitted"] and not card.get("kept_start"):
            yield Text(
                "The model that was used was then fine-tuned in the same way on all the patients' labels."
            )
    else:
        sources = listing(f"“{one['name']}” ({one['credit']})" for one in card["data"])
        yield Text(f"It learned from {sources}. The chapter “Provenance” has its card and any test figures.")
    if cohort.has_arrays:
        yield Text(
            "Labels on a microarray are not held out by patient. If it learned from such labels, a patient "
            "may be on both sides, which flatters its accuracy.",
            "note",
        )
    losses, caption = pd.read_csv(folder / "curves.csv"), "The loss during training."
    if losses["validation_loss"].notna().any():
        caption += " Training images are varied in colour and sharpness; validation's are not."
    yield figures.add(f"training-{name}", caption, _curves, losses)


def _comparison(name: str, start: str, dataset: str, compared: dict[str, Any]) -> Iterator[Block]:
    learned = (
        f"“{start}” was fine-tuned on the labels of {count(compared['train'], 'patient')} of “{dataset}”."
    )
    before, after = compared["before"], compared["after"]
    if not before:
        yield Text(f"{learned} None was left to hold out, so whether that helped is not known.", "warning")
        return
    yield Text(learned)
    metrics = [metric for metric in before if metric in after]
    if worse := [one for one in metrics if one.startswith(_GAINS) and after[one] < before[one]]:
        yield Text(f"On the held-out labels, fine-tuning lowered {listing(worse)}.", "note")
    columns = [
        accuracies(title, map(side.get, metrics)) for title, side in (("Before", before), ("After", after))
    ]
    caption = (
        f"Accuracy on the labels of {count(compared['test'], 'patient')} that neither model learned from."
    )
    yield table(f"adaptation-{name}", caption, [words("Metric", metrics), *columns])


def _curves(losses: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, columns=2)
    for index, (column, title) in enumerate((("train_loss", "Training"), ("validation_loss", "Validation"))):
        if losses[column].notna().any():
            axes.plot(losses["step"], losses[column], ".-", color=colour(index), label=title)
    axes.set(xlabel="Step", ylabel="Loss")
    axes.legend()
    return figure
