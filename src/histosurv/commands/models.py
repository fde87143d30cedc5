"""`histosurv train` and `histosurv evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from histosurv.cores import usable_cores


def train(
    context: typer.Context,
    recipe: Annotated[str, typer.Argument(help="`cells`, `tissue`, or a recipe file.")],
    data: Annotated[list[Path], typer.Option(help="One or more folders of labelled images.")],
    out: Annotated[Path, typer.Option(help="The model folder to make.")],
    steps: Annotated[int | None, typer.Option(min=1, help="Instead of the recipe's number of steps.")] = None,
) -> None:
    """Train a model from a recipe."""
    from tqdm import tqdm

    from histosurv.training import train as training
    from histosurv.training.dataset import read_dataset
    from histosurv.training.recipe import read_recipe

    chosen = read_recipe(recipe)
    chosen = chosen.model_copy(update={"steps": steps or chosen.steps})
    datasets = [read_dataset(folder) for folder in [*data, *map(Path, context.args)]]
    with tqdm(total=chosen.steps, unit="step", mininterval=2) as progress:

        def on_step(loss: float) -> None:
            progress.set_postfix(loss=loss, refresh=False)
            progress.update()

        card = training.train(chosen, datasets, out, on_step)
    print(f"Wrote {out}.")
    for name, figures in card.measured.items():
        print(f"{name}, test split: " + ", ".join(f"{key} {value:.3f}" for key, value in figures.items()))


def evaluate(
    model: Annotated[str, typer.Argument(help="A shipped model's name, or a model folder.")],
    dataset: Annotated[Path, typer.Argument(help="A folder of labelled images.")],
    json_file: Annotated[Path | None, typer.Option("--json", help="Also write the figures here.")] = None,
) -> None:
    """Measure a model on a dataset's test split, in int8 on the CPU."""
    from concurrent.futures import ThreadPoolExecutor

    from histosurv.models.card import find_model
    from histosurv.models.engine import load_model
    from histosurv.training import evaluate as evaluation
    from histosurv.training.dataset import read_dataset

    with ThreadPoolExecutor(usable_cores()) as pool:
        figures = evaluation.evaluate(load_model(find_model(model), "cpu"), read_dataset(dataset), pool)
    for key, value in figures.items():
        print(f"{key:<24}{value:.3f}")
    if json_file:
        json_file.write_text(json.dumps(figures, indent=2) + "\n")
