"""A new project's `config.yaml` and `slides.csv`."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from histosurv.cohort_sheet.discover import discover
from histosurv.config import CONFIG
from histosurv.errors import HistosurvError
from histosurv.tables.names import name_key
from histosurv.tables.problems import quote_all
from histosurv.tables.read import read_table
from histosurv.tables.write import write_csv

SHEET = "slides.csv"
# Only names that leave no doubt. Any other is for the user to choose.
_USUAL_NAMES = {
    "id": ["patient id", "patient", "patient identifier", "bcr patient barcode"],
    "time": ["time", "time days", "time months", "time years", "os time", "os.time", "os days", "os months"],
    "event": ["event", "os", "os event", "os status"],
}
_TEMPLATE = """\
# A histosurv project. docs/config.md lists every key. Relative paths start at this folder.

slides: slides.csv
# Any of til, ratios and pathomics.
analyses: [{analyses}]
simulated: {simulated}

# cpu, cuda, or auto, which the first run settles for the whole cohort.
device: auto

# A shipped model's name, or a model folder. The default weights are for non-commercial use only;
# `tissue-open`, `cells-open` and `patch-tissue-open` are less accurate, and free for any use.
models:
  tissue: tissue
  cells: cells
{models}
til:
  # The tumour's border closes over gaps of twice this. Changing it runs no network.
  margin_um: 250

qc:
  # The artefacts that are left out of every measure.
  exclude: [ink, blur, fold]

# Without a clinical table, the report ends at the measures.
clinical:
  # One file, or several that are joined on the id.
  path: {path}
  # The columns with the patient's id, the time to the event or last follow-up, and whether it happened.
  id: {id}
  time: {time}
  event: {event}
  # days, weeks, months or years. If empty, the unit in the column's name, or else days.
  time_unit:

survival:
  horizons_years: [1, 3, 5]
  # Clinical columns that the markers are adjusted for, such as [age, stage].
  covariates: {covariates}
"""


def config_text(
    clinical: list[str],
    columns: dict[str, str],
    covariates: list[str] | None = None,
    simulated: bool = False,
    analyses: str = "til",
    models: str = "",
) -> str:
    values = {"path": clinical, "id": "patient_id", "time": None, "event": None} | columns
    values |= {"covariates": covariates or []}
    # JSON is YAML, and quotes whatever a name may hold.
    texts = {
        key: "" if value is None else json.dumps(value, ensure_ascii=False) for key, value in values.items()
    }
    return _TEMPLATE.format(
        simulated=json.dumps(simulated), analyses=analyses, models=models, **texts
    ).replace(": \n", ":\n")


@contextmanager
def whole_or_nothing(folder: Path, new_files: Sequence[str] | None = None) -> Iterator[None]:
    """Make `folder`, and if writing in it fails, leave nothing that would refuse a second try.

    Without `new_files`, the folder must be new or empty, so that all in it is ours.
    """
    new_folders = [one for one in (folder, *folder.parents) if not one.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException as error:
        for path in [folder / name for name in new_files] if new_files else list(folder.glob("*")):
            with suppress(OSError):
                (shutil.rmtree if path.is_dir() else os.unlink)(path)
        for one in new_folders:
            with suppress(OSError):
                one.rmdir()
        if isinstance(error, OSError):
            cause = error.strerror or error
            raise HistosurvError(f"{folder} cannot be written: {cause}. Nothing was left there.") from error
        raise


def create_project(folder: Path, slides: Path, clinical: list[Path], pattern: str | None) -> list[str]:
    """Lines that say what was written and what is left to fill in."""
    for name in (CONFIG, SHEET):
        if (folder / name).exists():
            raise HistosurvError(f"{folder / name} exists already. Choose another folder, or move it away.")
    sheet = discover(slides, pattern)
    sheet["path"] = [_locate(Path(path), folder) for path in sheet["path"]]
    sheet["annotations"] = [path and _locate(Path(path), folder) for path in sheet["annotations"]]
    headers, unread = _peek(clinical)
    columns = {}
    for key, usual in _USUAL_NAMES.items():
        if len(found := [name for name in headers if name_key(name) in usual]) == 1:
            columns[key] = found[0]
    with whole_or_nothing(folder, [SHEET, CONFIG]):
        write_csv(sheet, folder / SHEET)
        (folder / CONFIG).write_text(
            config_text([_locate(path, folder) for path in clinical], columns), "utf-8"
        )

    lines = [
        f"Wrote {folder / SHEET}: {len(sheet)} slides of {sheet['patient_id'].nunique()} patients.",
        "Check `patient_id` there: without a TCGA barcode or --pattern, each slide is its own patient.",
    ]
    lines.append(
        f"Wrote {folder / CONFIG}"
        + "".join(f", clinical.{key}: {name}" for key, name in columns.items())
        + "."
    )
    if clinical and (missing := [f"clinical.{key}" for key in _USUAL_NAMES if key not in columns]):
        known = f" The table's columns are {quote_all(headers, 40)}." if headers else ""
        lines.append(f"Set {', '.join(missing)} there.{known}")
    return [*lines, *unread, f"Then: histosurv check {folder}"]


def _peek(clinical: list[Path]) -> tuple[list[str], list[str]]:
    """The tables' column names, and why any gave none.

    A workbook of several sheets can be read only once the config names its columns or its sheet.
    """
    headers: list[str] = []
    unread = []
    for path in clinical:
        try:
            headers += list(read_table(path).columns)
        except HistosurvError as error:
            if not path.is_file():
                raise
            unread.append(f"Not read yet: {error}")
    return list(dict.fromkeys(headers)), unread


def _locate(path: Path, folder: Path) -> str:
    """A file inside the project moves with it; any other keeps its absolute path."""
    path, folder = Path(os.path.normpath(path.absolute())), Path(os.path.normpath(folder.absolute()))
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)
