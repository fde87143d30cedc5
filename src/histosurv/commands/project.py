"""`histosurv init`, `check`, `run`, `status` and `demo`."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from histosurv import bundled
from histosurv.cores import usable_cores
from histosurv.errors import HistosurvError

Project = Annotated[Path, typer.Argument(help="The project's folder.", metavar="DIR")]


def init(
    folder: Project,
    slides: Annotated[Path, typer.Option(help="The folder of slides. Subfolders are searched too.")],
    clinical: Annotated[
        list[Path] | None, typer.Option(help="The clinical table. Repeat it to join several.")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(help=r"Finds the patient in a file's name, such as '(?P<patient_id>P\d+)'.")
    ] = None,
) -> None:
    """Write a commented config.yaml and the slide sheet."""
    from histosurv.new_project import create_project

    print("\n".join(create_project(folder, slides, clinical or [], pattern)))


def check(folder: Project) -> None:
    """List every problem of the config, slides and clinical table, before any compute."""
    from histosurv.runs.check import check_project

    check_project(folder.absolute(), print)
    print("No problems found.")


def status(folder: Project) -> None:
    """Say what is done, failed or out of date, and why."""
    from histosurv.config import read_config
    from histosurv.runs.gather import gather
    from histosurv.runs.run import Run
    from histosurv.runs.summary import describe_project
    from histosurv.tables.problems import Problems

    root, problems = folder.absolute(), Problems()
    inputs = gather(root, read_config(root), problems)
    problems.raise_any()
    print("\n".join(describe_project(inputs, Run.last_unfinished(inputs))))


def run(context: typer.Context, folder: Project) -> None:
    """Run what is out of date. Further options go to Snakemake, such as --cores 8, -n or --profile slurm."""
    _snakemake(folder, context.args)


def demo(
    context: typer.Context,
    folder: Project,
    patients: Annotated[int, typer.Option(min=1, max=1000, help="How many patients to simulate.")] = 40,
) -> None:
    """Write a small simulated cohort and run it."""
    from histosurv.demo.cohort import write_demo

    write_demo(folder, patients)
    _snakemake(folder, context.args)


def _snakemake(folder: Path, options: list[str]) -> None:
    """Become Snakemake, so that there is one main process for signals and the lock."""
    if not (folder / "config.yaml").is_file():
        raise HistosurvError(f"{folder} has no config.yaml. Make a project with `histosurv init`.")
    command: list[str] = []
    options = _with_shipped_profile(options)
    if not {"-n", "--dry-run", "--dryrun", "--verbose", "-p", "--printshellcmds"} & set(options):
        command += ["--quiet", "rules", "progress", "host", "reason"]
    if not {"--profile", "--executor", "-e", "--jobs", "-j"} & set(options):
        command += ["--cores", str(usable_cores())]
    command += ["--keep-going", "--drop-metadata", "--scheduler", "greedy"]
    command += ["--snakefile", str(bundled.ROOT / "Snakefile"), "--directory", str(folder.absolute())]
    from snakemake.cli import main

    main([*command, *options])


def _with_shipped_profile(options: list[str]) -> list[str]:
    """`--profile slurm` means ours. `--profile ./slurm` is the user's own."""
    shipped = str(bundled.ROOT / "workflow" / "profiles" / "slurm")
    words = [
        word
        for option in options
        for word in (option.split("=") if option == "--profile=slurm" else [option])
    ]
    return [shipped if pair == ("--profile", "slurm") else pair[1] for pair in pairwise(["", *words])]
