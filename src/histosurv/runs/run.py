"""The run in progress: its lock, its frozen plan, and how its jobs put results in place."""

import json
import secrets
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path

from histosurv.errors import HistosurvError, SlideError
from histosurv.plan import Plan
from histosurv.runs.hashing import hash_file, hash_value
from histosurv.runs.inputs import Inputs
from histosurv.runs.ledger import DONE, Done, Ledger, Verdict, content_hash
from histosurv.runs.rescue import KEPT, rescue, users_files
from histosurv.runs.steps import PARENT_FOLDERS, Step

STATE = ".histosurv"
_PARTIAL = ".partial"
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
        self.results = root / "results"
        self.kept = self.results / KEPT / name

    @cached_property
    def plan(self) -> Plan:
        self._require_current()
        return Plan.model_validate_json((self.folder / "plan.json").read_bytes())

    def begin(self) -> None:
        """Disown the jobs that a killed run left alive, and clear what it left. The caller holds the lock."""
        write_whole(self.root / STATE / "current", self.name)
        for old in [
            old for parent in (*self._partial_folders(), self.folder.parent) for old in parent.glob("*")
        ]:
            # Moving it first makes the last rename of a job that is just finishing fail too.
            shutil.rmtree(old.rename(old.with_name(f"ended-{secrets.token_hex(6)}")), ignore_errors=True)

    def end(self) -> None:
        """Remove the folders in which results were built, unless a job is still at work in them."""
        for parent in self._partial_folders():
            for folder in (parent / self.name, parent):
                with suppress(OSError):
                    folder.rmdir()

    def _partial_folders(self) -> list[Path]:
        return [self.results / home / _PARTIAL for home in ("", *PARENT_FOLDERS)]

    def freeze(self, plan: Plan) -> None:
        for folder, names in plan.damaged.items():
            rescue(self.results / folder, names, self.kept / folder)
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
        place = (self.results / step.folder).resolve()
        # A rename cannot cross file systems, and a folder such as `results/tiles` may lie on another disk.
        home = (self.results / step.folder.rpartition("/")[0].partition("/")[0]).resolve()
        if place.is_relative_to(home):
            folder = home / _PARTIAL / self.name / secrets.token_hex(8)
        else:
            folder = place.with_name(f"{_PARTIAL}-{secrets.token_hex(8)}")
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
            self._put_in_place(folder, place, step)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        ledger.record(step, done)
        return done

    def _put_in_place(self, folder: Path, place: Path, step: Step) -> None:
        self._require_current()
        place.parent.mkdir(parents=True, exist_ok=True)
        replaced = folder.with_name(f"{folder.name}.replaced")
        if place.exists():
            rescue(place, users_files(place), self.kept / step.folder)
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
        except FileNotFoundError, ValueError:  # the record may be damaged, or of another release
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
    try:
        partial.write_text(text, "utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _seal(folder: Path, step: Step, parts: dict[str, str], verdict: Verdict) -> Done:
    files = {
        path.relative_to(folder).as_posix(): (path.stat().st_size, hash_file(path))
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
    done = Done(
        **verdict.model_dump(),
        files=files,
        key=hash_value(parts),
        parts=parts,
        content=content_hash(verdict, files),
        versions=versions(step.stage),
        folder=step.folder,
    )
    (folder / DONE).write_text(done.model_dump_json(indent=1), "utf-8")
    return done


@cache
def versions(stage: str) -> dict[str, str]:
    names = ["histosurv", "numpy", "opencv-python-headless", *_PACKAGES.get(stage, [])]
    found = {name: package.version for name in names for package in islice(distributions(name=name), 1)}
    return {"python": sys.version.split()[0]} | found
