"""Results that the project no longer wants, such as those of a removed slide."""

from collections.abc import Iterator
from pathlib import Path

from histosurv.runs.inputs import Inputs
from histosurv.runs.ledger import read_done
from histosurv.runs.rescue import users_files
from histosurv.runs.steps import PARENT_FOLDERS, Steps


def describe_left_behind(inputs: Inputs, steps: Steps) -> Iterator[str]:
    """The user's own folders, and their copies of results, go unmentioned."""
    wanted = {step.folder for step in steps.all()} | {f"predictions/{one.slide_id}" for one in inputs.slides}
    safe: list[str] = []
    unsure: list[str] = []
    for parent in PARENT_FOLDERS:
        for folder in sorted((inputs.results / parent).glob("[!.]*/")):
            if f"{parent}/{folder.name}" in wanted:
                continue
            parts = list(folder.iterdir()) if parent == "predictions" else [folder]
            ours = {part: done.folder for part in parts if (done := read_done(part))}
            if any(place in (None, _name(part, inputs)) for part, place in ours.items()):
                untouched = not folder.is_symlink() and all(
                    ours.get(part) == _name(part, inputs) and not any(users_files(part)) for part in parts
                )
                (safe if untouched else unsure).append(f"results/{parent}/{folder.name}")
    if safe:
        yield f"No longer part of the project, and safe to delete: {', '.join(safe)}"
    if unsure:
        yield f"No longer part of the project, but may hold work of yours: {', '.join(unsure)}"


def _name(folder: Path, inputs: Inputs) -> str:
    return folder.relative_to(inputs.results).as_posix()
