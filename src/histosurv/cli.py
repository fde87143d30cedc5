"""The `histosurv` command."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from histosurv.commands import arrays, fields, models, papers, project, survival, training
from histosurv.errors import HistosurvError
from histosurv.jobs.start import collect_less

app = typer.Typer(
    help="From whole-slide images and a clinical table to TIL scores and a survival report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
_MORE_PATHS = {"allow_extra_args": True}

app.command(context_settings=_PASS_ON)(project.demo)
app.command()(project.init)
app.command()(project.check)
app.command(context_settings=_PASS_ON)(project.run)
app.command()(project.status)
app.command()(arrays.dearray)
app.command()(survival.survival)
app.command()(survival.predict)
app.command()(survival.pathomics)
app.command(context_settings=_MORE_PATHS)(training.train)
app.command()(models.evaluate)
app.command(context_settings=_MORE_PATHS)(models.compare)
app.command(context_settings=_MORE_PATHS)(papers.pretrain)
app.command(context_settings=_MORE_PATHS)(papers.label_fractions)
app.command(context_settings=_MORE_PATHS)(papers.self_train)
app.command()(papers.evaluate_masks)
app.command(context_settings=_MORE_PATHS)(papers.consistency)
app.command()(fields.export_fields)
app.command()(fields.train_grades)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"histosurv {version('histosurv')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def main() -> None:
    collect_less()
    try:
        app()
    except HistosurvError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if not error.strerror:
            raise
        sys.exit(f"Error: {': '.join(map(str, filter(None, [error.filename, error.strerror])))}.")
