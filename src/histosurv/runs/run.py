"""The run in progress: its lock, its frozen plan, and how its jobs put results in place."""

import json
import secrets
import shutil
import sys
import time
from collections.abc import Callable
from functools import cache, cached_property
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from histosurv.errors import HistosurvError, SlideError
from histosurv.plan import Plan
from histosurv.runs.hashing import hash_file, hash_value
from histosurv.runs.inputs import Inputs
from histosurv.runs.ledger import DONE, Done, Ledger, Verdict
from histosurv.runs.rescue import KEPT, rescue
from histosurv.runs.steps import Step

STATE = ".histosurv"
_PACKAGES = {
    "tile": ["tiffslide", "tifffile", "imagecodecs", "simplejpeg", "zarr"],
    "train": ["torch", "timm"],
    "signature": ["scikit-learn", "dask"],
    "infer": ["onnxruntime", "torch"],
    "measure": ["dask", "shapely"],
    "survival": ["lifelines", "scikit-survival", "scikit-learn", "scipy", "pandas"],
    "provenance": ["snakemake"],
}


def new_run_name() -> str:
    return time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3)


class Run:
    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name = root, name
        self.folder = root / STATE / "runs" / name
        self.logs = root / "logs" / name
        # Beside the results, because a rename cannot cross file systems.
        self.scratch = root / "results" / ".partial" / name

    @cached_property
    def plan(self) -> Plan:
        self._require_current()
        return Plan.model_validate_json((self.folder / "plan.json").read_bytes())

    def begin(self) -> None:
        """Disown the jobs that a killed run left alive, and clear what it left. The caller holds the lock."""
        write_whole(self.root / STATE / "current", self.name)
        for old in [*self.scratch.parent.glob("*"), *self.folder.parent.glob("*")]:
            # Moving it first makes the last rename of a job that is just finishing fail too.
            shutil.rmtree(old.rename(old.with_name(f"ended-{secrets.token_hex(6)}")), ignore_errors=True)

    def freeze(self, plan: Plan) -> None:
        write_whole(self.folder / "plan.json", plan.model_dump_json())

    def _require_current(self) -> None:
        if (self.root / STATE / "current").read_text() != self.name:
            raise HistosurvError("A newer run has taken over this project, so this job stops.")

    def make(
        self,
        ledger: Ledger,
        step: Step,
        build: Callable[[Path], Verdict | None],
        confirm: Callable[[], None] = lambda: None,
    ) -> Done:
        """The step's result, built only if its key, with all upstream now known, is not the stored one.

        `build` fills a folder; `confirm` raises if the inputs are no longer the planned ones.
        """
        if done := ledger.current(step):
            return done
        parts = ledger.parts(step)
        if parts is None:
            raise HistosurvError(f"A result that {step.folder} needs was removed during the run. Run again.")
        self._require_current()
        folder = self.scratch / secrets.token_hex(8)
        folder.mkdir(parents=True)
        try:
            try:
                verdict = build(folder) or Verdict()
            except SlideError as error:
                verdict = Verdict(status="failed", reason=str(error))
                shutil.rmtree(folder)
                folder.mkdir()
            done = _seal(folder, step, parts, verdict)
            confirm()
            self._put_in_place(folder, ledger, step)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        ledger.record(step, done)
        return done

    def _put_in_place(self, folder: Path, ledger: Ledger, step: Step) -> None:
        self._require_current()
        place = ledger.results / step.folder
        place.parent.mkdir(parents=True, exist_ok=True)
        replaced = folder.with_suffix(".replaced")
        if place.exists():
            rescue(place, ledger.stored(step), ledger.results / KEPT / self.name / step.folder)
            place.rename(replaced)
        folder.rename(place)
        shutil.rmtree(replaced, ignore_errors=True)

    def note_unfinished(self, slide: int, reason: str) -> None:
        print(f"{self.plan.inputs.slides[slide].slide_id} is unfinished: {reason}", file=sys.stderr)
        write_whole(self.folder / "unfinished" / f"{slide}.json", json.dumps(reason))

    def unfinished(self) -> dict[int, str]:
        return {
            int(path.stem): json.loads(path.read_text())
            for path in (self.folder / "unfinished").glob("*.json")
        }

    @classmethod
    def last_unfinished(cls, inputs: Inputs) -> dict[int, str]:
        """Those of today's slides that the latest run left unfinished, and that are unchanged since."""
        try:
            last = cls(inputs.root, (inputs.root / STATE / "current").read_text())
            reasons = {
                last.plan.inputs.slides[index].model_dump_json(): why
                for index, why in last.unfinished().items()
            }
        except FileNotFoundError, ValidationError:  # the plan may be of another release
            return {}
        return {
            index: why
            for index, slide in enumerate(inputs.slides)
            if (why := reasons.get(slide.model_dump_json()))
        }

    def note_progress(self, stage: str, slide: int) -> None:
        (self.folder / "progress" / stage).mkdir(parents=True, exist_ok=True)
        (self.folder / "progress" / stage / str(slide)).touch()


def write_whole(path: Path, text: str) -> None:
    """A reader sees the old text or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(text, "utf-8")
    partial.replace(path)


def _seal(folder: Path, step: Step, parts: dict[str, str], verdict: Verdict) -> Done:
    files = {
        path.relative_to(folder).as_posix(): (path.stat().st_size, hash_file(path))
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
    fields: dict[str, Any] = verdict.model_dump() | {"files": files}
    done = Done(
        **fields,
        key=hash_value(parts),
        parts=parts,
        content=hash_value(fields),
        versions=versions(step.stage),
    )
    (folder / DONE).write_text(done.model_dump_json(indent=1), "utf-8")
    return done


@cache
def versions(stage: str) -> dict[str, str]:
    names = ["histosurv", "numpy", "opencv-python-headless", *_PACKAGES.get(stage, [])]
    found = {name: package.version for name in names for package in islice(distributions(name=name), 1)}
    return {"python": sys.version.split()[0]} | found
