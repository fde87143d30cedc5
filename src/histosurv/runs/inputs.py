"""Everything that a run's results depend on, as it stood when the run was planned."""

from pathlib import Path

from histosurv.config import Config
from histosurv.errors import HistosurvError
from histosurv.models.card import FILES
from histosurv.models.device import Device
from histosurv.runs.hashing import hash_file, hash_value
from histosurv.settings import Section

ROLES = ("tissue", "cells")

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
    fingerprint: Fingerprint

    @property
    def megabytes(self) -> float:
        return sum(size for _, size, _ in self.fingerprint) / 1e6

    def confirm(self) -> None:
        if fingerprint(self.path) != self.fingerprint:
            raise HistosurvError(f"{self.path} changed during the run. Run again.")


class Inputs(Section):
    root: Path
    config: Config
    device: Device
    slides: list[SlideInput]
    models: dict[str, Path]
    hashes: dict[Path, str]
    """The content of every small input: models' files, annotations, clinical tables and frozen models."""

    @property
    def results(self) -> Path:
        return self.root / "results"

    def model_hash(self, role: str) -> str:
        return hash_value([self.hashes[path] for path in model_files(self.models[role])])

    def confirm(self, paths: list[Path]) -> None:
        for path in paths:
            if hash_file(path) != self.hashes[path]:
                raise HistosurvError(f"{path} changed during the run. Run again.")


def model_files(folder: Path) -> list[Path]:
    return [folder / name for name in FILES]


def survival_files(config: Config, root: Path) -> list[Path]:
    names = [*config.clinical.path, *config.survival.input_files()] if config.endpoints else []
    return [root / Path(name).expanduser() for name in names]


def slide_files(path: Path) -> list[Path]:
    """MRXS keeps its pixels in a folder beside the file, and DICOM a level in each file of a folder."""
    if path.suffix.lower() == ".mrxs":
        return [path, *sorted(file for file in path.with_suffix("").iterdir() if file.is_file())]
    if path.suffix.lower() == ".dcm":
        return [path, *sorted(file for file in path.parent.glob("[!.]*.[dD][cC][mM]") if file != path)]
    return [path]


def fingerprint(path: Path) -> Fingerprint:
    return [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in slide_files(path)]
