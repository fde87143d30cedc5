"""`histosurv train`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from histosurv.training.fit import OnStep

Data = Annotated[list[Path], typer.Option(help="One or more datasets: labelled images, or a project.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Instead of the recipe's number of steps.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")
]


@contextmanager
def progress_bar(steps: int) -> Iterator[OnStep]:
    from tqdm import tqdm

    with tqdm(total=steps, unit="step", mininterval=2) as bar:

        def on_step(done: int, loss: float) -> None:
            if done != bar.n + 1:  # a resumed training, or the next one
                bar.reset()
                bar.initial = bar.n = bar.last_print_n = done - 1
            bar.set_postfix(loss=loss, refresh=False)
            bar.update()

        yield on_step


def train(
    context: typer.Context,
    recipe: Annotated[str, typer.Argument(help="A shipped recipe's name, or a recipe file.")],
    data: Data,
    out: Annotated[Path, typer.Option(help="The model folder to make.")],
    start: Annotated[str | None, typer.Option(help="A model to fine-tune.")] = None,
    steps: Steps = None,
    folds: Annotated[
        int | None, typer.Option(min=2, max=20, help="Also cross-validate, by patient, outside `test`.")
    ] = None,
    settings: Changes = None,
) -> None:
    """Train a model from a recipe. The same command again resumes a stopped training."""
    from histosurv.training.recipe import parse_changes, read_recipe

    given = {key: value for key, value in {"start": start, "steps": steps}.items() if value}
    chosen = read_recipe(recipe, parse_changes(settings or []) | given)

    from histosurv.training.course import describe_training, run_course
    from histosurv.training.datasets.open import open_datasets

    with (
        open_datasets(
            [*data, *map(Path, context.args)], chosen.model, chosen.patches.image_mpp, chosen.sources
        ) as datasets,
        progress_bar(chosen.steps) as on_step,
    ):
        run_course(chosen, datasets, out, on_step, folds=folds)
    print("\n".join([f"Wrote {out}.", *describe_training(out)]))
