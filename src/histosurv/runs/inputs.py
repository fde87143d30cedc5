"""Everything that a run's results depend on, as it stood when the run was planned."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from histosurv.cohort_sheet.row import SlideRow
from histosurv.config import Config
from histosurv.errors import HistosurvError
from histosurv.models.card import Description, model_files
from histosurv.models.device import Device
from histosurv.runs.hashing import hash_file, hash_value
from histosurv.runs.trainings import PlannedRecipe, Training
from histosurv.settings import Section
from histosurv.slides.files import slide_files

Fingerprint = list[tuple[str, int, int]]
"""The name, size and modification time in nanoseconds of each of a slide's files."""


class SlideInput(Section):
    slide_id: str
    patient_id: str
    path: Path
    stain: str
    mpp: float | None
    specimen: str
    preparation: str
    annotations: Path | None
    training_labels: Path | None
    tma_map: Path | None
    tma_orientation: str
    tma_edits: Path | None
    tma_sheet: str = ""
    fingerprint: Fingerprint
    location: str
    """Two scans may have the same name, size and time."""

    @property
    def megabytes(self) -> float:
        return sum(size for _, size, _ in self.fingerprint) / 1e6

    def row(self) -> SlideRow:
        return SlideRow(**self.model_dump(exclude={"fingerprint", "location"}))

    def confirm(self) -> None:
        if fingerprint(self.path) != self.fingerprint:
            raise HistosurvError(f"{self.path} changed during the run. Run again.")


class ModelInput(Section):
    folder: Path
    description: Description
    hash: str | None
    """None for a model that the run trains."""
    training: Training | None = None

    def runs_on(self, device: Device) -> Device:
        """ONNX Runtime is installed for the CPU alone, so a supplied ONNX file runs there in any project."""
        return "cpu" if (self.description.architecture.file or "").endswith(".onnx") else device

    def content(self) -> str:
        return self.hash or hash_model(self.folder)

    def confirm(self) -> None:
        if self.hash and hash_model(self.folder) != self.hash:
            raise HistosurvError(f"{self.folder} changed during the run. Run again.")


class Inputs(Section):
    root: Path
    config: Config
    device: Device
    slides: list[SlideInput]
    patients: list[str]
    """Of the slide sheet and of the microarrays' maps."""
    models: dict[str, ModelInput]
    """By key: the role, and after a dot the stain if it is not H&E."""
    roles: dict[str, dict[str, str]]
    """For each stain of the sheet: the key of the model in each role."""
    signature_recipe: PlannedRecipe | None = None
    hashes: dict[Path, str]
    """The content of every other small input: annotations, core maps, clinical tables and frozen models."""

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def trained(self) -> list[str]:
        return [key for key, model in self.models.items() if model.training]

    def describe_device(self) -> str:
        apart = [f"`{key}`" for key, one in self.models.items() if one.runs_on(self.device) != self.device]
        return f"{self.device}; cpu for the ONNX file of {', '.join(apart)}" if apart else self.device

    def labelled_slides(self, key: str) -> list[SlideInput]:
        """Those whose `training_labels` teach the model: the slides of the stains that it serves."""
        return [one for one in self.slides if one.training_labels and key in self.roles[one.stain].values()]

    def confirm(self, paths: Sequence[Path | None]) -> None:
        for path in filter(None, paths):
            if hash_file(path) != self.hashes[path]:
                raise HistosurvError(f"{path} changed during the run. Run again.")


def trained_folder(key: str) -> str:
    """Under `results/`."""
    return f"models/{quote(key, safe=' +')}"


def hash_model(folder: Path) -> str:
    return hash_value([hash_file(path) for path in model_files(folder)])


def survival_files(config: Config, root: Path) -> list[Path]:
    names = [*config.clinical.path, *config.survival.input_files()] if config.endpoints else []
    return [root / Path(name).expanduser() for name in names]


def score_files(config: Config, root: Path) -> list[Path]:
    return [root / Path(name).expanduser() for name in config.agreement.input_files()]


def fingerprint(path: Path) -> Fingerprint:
    return [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in slide_files(path)]
