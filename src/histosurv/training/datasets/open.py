"""Whatever a user names as a dataset."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import permutations
from pathlib import Path
from types import ModuleType

from histosurv.cohort_sheet.sheet import read_sheet
from histosurv.config import CONFIG, read_config
from histosurv.errors import HistosurvError
from histosurv.models.card import Description
from histosurv.training.dataset import Dataset, read_dataset, tell, with_scale
from histosurv.training.datasets import bcss, mihic, panoptils, tiger
from histosurv.training.datasets.class_folders import has_class_folders, read_class_folders
from histosurv.training.datasets.listing import subfolders
from histosurv.training.datasets.project import labelled_slides
from histosurv.training.datasets.scratch import scratch
from histosurv.training.recipe import Source

_PUBLISHED = (panoptils, bcss, tiger, mihic)
_WRAPPERS = 3  # An archive unpacks into folders of its own.


@contextmanager
def open_datasets(
    folders: Sequence[Path],
    model: Description,
    mpp: float | None = None,
    sources: Mapping[str, Source] | None = None,
) -> Iterator[list[Dataset]]:
    """`mpp`, or a source's own, is for images of no stated scale.

    Those that are cut from slides last until the block ends.
    """
    for name, count in Counter(folder.resolve().name for folder in folders).items():
        if count > 1:
            raise HistosurvError(
                f"{count} datasets are named {name}. Give each once, with a name of its own."
            )
    with ExitStack() as stack:
        scales = {name: source.mpp for name, source in (sources or {}).items()}
        datasets = [
            _open(folder, model, scales.get(folder.resolve().name) or mpp, stack) for folder in folders
        ]
        _tell_of_shared_patients(datasets)
        yield datasets


def _open(folder: Path, model: Description, mpp: float | None, stack: ExitStack) -> Dataset:
    if not folder.is_dir():
        raise HistosurvError(f"The dataset {folder} is not a folder. If it is an archive, unpack it.")
    if (folder / "index.csv").is_file():
        dataset = read_dataset(folder)
    elif (folder / CONFIG).is_file():
        return _open_project(folder, model, stack)
    elif found := _find_published(folder):
        reader, place = found
        if model.task not in reader.TASKS:
            raise HistosurvError(
                f"{folder} is {reader.TITLE}, which has labels for {' and '.join(reader.TASKS)}, "
                f"but the model is of {model.task}."
            )
        dataset = reader.read(folder.resolve().name, place, model, stack.enter_context(scratch()))
    elif has_class_folders(folder):
        dataset = read_class_folders(folder, model.classes)
    else:
        layouts = ["index.csv", f"a project's {CONFIG}", "a subfolder of images for each class"]
        layouts += [f"{reader.TITLE}: {reader.LOOKED_FOR}" for reader in _PUBLISHED]
        raise HistosurvError("\n- ".join([f"{folder} is no dataset. It has none of these:", *layouts]))
    dataset = with_scale(dataset, mpp)
    if model.input_channels == 6:
        from histosurv.training.field_dataset import with_cell_maps

        dataset = with_cell_maps(dataset, model)
    _require_scale(dataset, model)
    tell(dataset)
    return dataset


def _open_project(root: Path, model: Description, stack: ExitStack) -> Dataset:
    name, rows = root.resolve().name, read_sheet(root / read_config(root).slides)
    column = "training_labels"
    if not any(row.training_labels for row in rows) and any(row.annotations for row in rows):
        column = "annotations"
        print(
            f"{name}: No slide has `training_labels`, so `annotations` are the labels. All inside a Tumor "
            "outline is taken as tumour, so one that also holds stroma, as for scoring, misleads."
        )
    return stack.enter_context(labelled_slides(name, rows, model, column))


def _find_published(folder: Path) -> tuple[ModuleType, Path] | None:
    places = [folder]
    for _ in range(_WRAPPERS + 1):
        found = [(reader, place) for place in places for reader in _PUBLISHED if reader.is_here(place)]
        if len(found) > 1:
            listed = ", ".join(f"{reader.TITLE} in {place}" for reader, place in found)
            raise HistosurvError(f"{folder} holds several datasets: {listed}. Name the folder of one.")
        if found:
            return found[0]
        places = [child for place in places for child in subfolders(place)]
    return None


def _require_scale(dataset: Dataset, model: Description) -> None:
    if model.task != "patches" and dataset.lacks_scale():
        raise HistosurvError(
            f"{dataset.name} does not give the scale of all its images, which a model of {model.task} needs. "
            "List them in an index.csv, with their µm per pixel in the column `mpp`."
        )


def _tell_of_shared_patients(datasets: Sequence[Dataset]) -> None:
    """Only a TCGA barcode means the same patient in two datasets."""
    for tested, other in permutations(datasets, 2):
        patients = {one.patient for one in tested.splits["test"] if one.patient.startswith("TCGA-")}
        if shared := patients & {one.patient for one in other.splits["train"]}:
            print(
                f"{tested.name}: {len(shared)} of its test patients are in the train split of {other.name}, "
                "which flatters its test figures."
            )
