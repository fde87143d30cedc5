"""The models that a run trains: their recipes, and what says whether their data changed."""

import os
from pathlib import Path
from typing import Any

from histosurv.errors import HistosurvError
from histosurv.models.settings import Trained
from histosurv.runs.hashing import hash_file, hash_value, location
from histosurv.settings import Section
from histosurv.training.recipe import Recipe, read_recipe

_FOLDERS = ("start", "teacher", "encoder_from")


class PlannedRecipe(Section):
    recipe: Recipe
    sources: dict[str, str]
    """The content of the models that it starts from, whose paths must be no part of a key."""

    @classmethod
    def read(cls, name: str, changes: dict[str, Any], root: Path) -> PlannedRecipe:
        recipe = read_recipe(name, changes, root)
        folders = {key: Path(path) for key in _FOLDERS if (path := getattr(recipe, key))}
        sources = {
            key: hash_value([hash_file(path) for path in sorted(folder.iterdir()) if path.is_file()])
            for key, folder in folders.items()
        }
        return cls(recipe=recipe, sources=sources)

    def deciding(self) -> dict[str, Any]:
        return self.recipe.model_dump(mode="json") | self.sources


class Training(Section):
    planned: PlannedRecipe
    data: list[Path]
    """Empty where it learns from the project's own `training_labels`."""
    fingerprints: list[str]
    locations: list[str]

    @classmethod
    def read(cls, wanted: Trained, root: Path) -> Training:
        changes = wanted.changes | ({"start": wanted.start} if wanted.start else {})
        data = [root / Path(name).expanduser() for name in wanted.data]
        for folder in data:
            if not folder.is_dir():
                raise HistosurvError(f"The dataset {folder} is not a folder.")
            if root.resolve().is_relative_to(folder.resolve()):
                raise HistosurvError("To learn from this project's own `training_labels`, leave `data` out.")
        planned = PlannedRecipe.read(wanted.recipe, changes, root)
        return cls(
            planned=planned,
            data=data,
            fingerprints=list(map(folder_fingerprint, data)),
            locations=[location(folder, root) for folder in data],
        )

    def confirm(self) -> None:
        if list(map(folder_fingerprint, self.data)) != self.fingerprints:
            raise HistosurvError("A dataset changed during the training. Run again.")


def folder_fingerprint(folder: Path) -> str:
    """Like a slide, a dataset is the names, sizes and times of its files. A project's results aside."""
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name[0] != "." and name not in ("results", "logs")]
        within = Path(parent).relative_to(folder).as_posix()
        for name in names:
            if name[0] != ".":
                status = Path(parent, name).stat()
                files.append((within, name, status.st_size, status.st_mtime_ns))
    return hash_value([folder.name, sorted(files)])
