"""The folder in which a training keeps its state, so that the same command goes on where it was stopped."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from histosurv.errors import HistosurvError
from histosurv.training.dataset import Dataset
from histosurv.training.recipe import Recipe


@contextmanager
def workshop(parent: Path, recipe: Recipe, datasets: Sequence[Dataset]) -> Iterator[Path]:
    """Its name is a hash of all that is learned from, so other data or settings never take up its state."""
    folder = parent / f".training-{fingerprint(recipe, datasets)}"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "lock", blocking=False):
            yield folder
    except Timeout:
        raise HistosurvError(f"The same training is running already, in {folder}.") from None
    except HistosurvError:
        if not any(folder.glob("*.state")):
            shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)


def fingerprint(recipe: Recipe, datasets: Sequence[Dataset]) -> str:
    digest = hashlib.sha256(recipe.model_dump_json().encode())
    for folder in filter(None, (recipe.start, recipe.teacher, recipe.encoder_from)):
        for path in sorted(Path(folder).glob("*.safetensors")):
            digest.update(path.read_bytes())
    # The state of a training that has made its card holds the datasets' names.
    digest.update(repr([[one.name for one in datasets], data_fingerprint(datasets)]).encode())
    return digest.hexdigest()[:16]


def data_fingerprint(datasets: Sequence[Dataset]) -> str:
    """Of the pixels and labels. A project's name is only that of its folder, so it is left out."""
    digest = hashlib.sha256()
    for dataset in datasets:
        digest.update(repr((dataset.from_project or dataset.name, dataset.mask_labels)).encode())
        for split, examples in dataset.splits.items():
            for example in examples:
                digest.update(split.encode() + example.fingerprint())
    return digest.hexdigest()[:32]
