"""A training, and the figures that say whether it helped: before against after, and k-fold."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from histosurv.cores import usable_cores
from histosurv.errors import HistosurvError
from histosurv.models.card import read_card, write_card
from histosurv.models.device import Device
from histosurv.models.engine import load_model
from histosurv.training.adaptation import held_out_scores, read_adaptation, write_adaptation
from histosurv.training.dataset import Dataset
from histosurv.training.evaluate import evaluate, measurable
from histosurv.training.fit import OnStep
from histosurv.training.new_folder import require_new
from histosurv.training.recipe import Recipe
from histosurv.training.splits import fold_of
from histosurv.training.train import train
from histosurv.training.workshop import workshop

FOLDS = "folds.csv"


def run_course(
    recipe: Recipe,
    datasets: Sequence[Dataset],
    out: Path,
    on_step: OnStep,
    folds: int | None = None,
    device: Device | None = None,
    workshops: Path | None = None,
    name: str | None = None,
) -> None:
    """Make the model folder `out`. A stopped course resumes from `workshops`, or from beside `out`."""
    require_new(out)
    seen = read_card(Path(recipe.start)).learned_test_of if recipe.start else []
    if again := [one.name for one in datasets if one.from_project and one.name in seen]:
        raise HistosurvError(
            f"`start` has learned all the labels of {again[0]} already, so none could be held out. "
            "Start from the model that it was made from."
        )
    # Dividing first finds too few patients before any training.
    divided = (
        [[fold_of(one, fold, folds, recipe.seed) for one in datasets] for fold in range(folds)]
        if folds
        else []
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    with workshop(workshops or out.parent, recipe, datasets) as shop:

        def trained(part: str, data: Sequence[Dataset]) -> Path:
            if not (shop / part).exists():
                train(recipe, data, shop / part, name or out.name, on_step, device)
            return shop / part

        rows = [
            {"fold": fold, "dataset": dataset} | figures
            for fold, data in enumerate(divided, 1)
            for dataset, figures in read_card(trained(f"fold-{fold}-of-{folds}", data)).measured.items()
        ]
        model = judged = trained("model", datasets)
        if spent := [
            one.name for one in datasets if recipe.refit and one.from_project and one.splits["test"]
        ]:
            model = trained(
                "refitted", [_without_test(one) if one.name in spent else one for one in datasets]
            )
            card = read_card(model)
            write_card(
                model, card.model_copy(update={"learned_test_of": sorted({*card.learned_test_of, *spent})})
            )
        if rows:
            pd.DataFrame(rows).to_csv(model / FOLDS, index=False)
        if recipe.start:
            record = _compare(Path(recipe.start), judged, datasets) | {"refitted": bool(spent)}
            write_adaptation(model, record)
        if out.exists():
            out.rmdir()
        shutil.move(model, out)


def _without_test(dataset: Dataset) -> Dataset:
    splits = dataset.splits
    return replace(dataset, splits=splits | {"train": splits["train"] + splits["test"], "test": []})


def _compare(start: Path, model: Path, datasets: Sequence[Dataset]) -> dict[str, Any]:
    before, after = load_model(start, "cpu"), read_card(model)
    sets = {}
    with ThreadPoolExecutor(usable_cores()) as pool:
        for dataset in datasets:
            figures = evaluate(before, dataset, pool) if measurable(after.task, dataset, "test") else {}
            sets[dataset.name] = {
                **{split: len({one.group for one in dataset.splits[split]}) for split in ("train", "test")},
                "before": {key: round(value, 3) for key, value in figures.items()},
                "after": after.measured.get(dataset.name, {}),
            }
    return {"format": 1, "start": before.card.name, "datasets": sets}


def describe_training(model: Path) -> list[str]:
    def listed(figures: dict[str, float]) -> str:
        return ", ".join(f"{key} {value:.3f}" for key, value in figures.items())

    lines = [f"{name}, test split: {listed(one)}" for name, one in read_card(model).measured.items()]
    if adaptation := read_adaptation(model):
        for name, record in adaptation["datasets"].items():
            lines.append(
                f"{name}, held out: before, {listed(record['before'])}; after, {listed(record['after'])}"
                if record["before"]
                else f"{name} has no held-out labels, so whether the fine-tuning helped was not measured."
            )
        if (scores := held_out_scores(adaptation)) and scores["after"] < scores["before"]:
            lines.append(
                f"`{adaptation['start']}` did better on the held-out labels ({scores['before']:.3f} against "
                f"{scores['after']:.3f}). Use that model, or label more patients."
            )
    if (model / FOLDS).is_file():
        for name, table in pd.read_csv(model / FOLDS, dtype={"dataset": str}).groupby("dataset"):
            figures = table.drop(columns=["fold", "dataset"]).dropna(axis=1, how="all")
            spread = (f"{key} {values.mean():.3f} ± {values.std():.3f}" for key, values in figures.items())
            lines.append(f"{name}, mean ± SD of {len(table)} folds: {', '.join(spread)}")
    return lines
