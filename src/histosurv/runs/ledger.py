"""Which stored results are the wanted ones. A result is a folder whose `done.json` has the wanted key."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError

from histosurv.runs.hashing import hash_value
from histosurv.runs.steps import VERSIONS, Step, Steps
from histosurv.settings import Section

DONE = "done.json"


class Verdict(Section):
    """`failed` is the slide's fault; `skipped` means that the step does not apply to it."""

    status: Literal["ok", "failed", "skipped"] = "ok"
    reason: str = ""


class Done(Verdict):
    format: Literal[1] = 1
    key: str
    parts: dict[str, str]
    """The hashes that make up the key."""
    content: str
    files: dict[str, tuple[int, str]]
    """Each file's size and hash."""
    versions: dict[str, str]
    """The software that made it, for the record. It is no part of the key."""
    folder: str | None = None
    """Where under `results/` it was put, which tells it from a user's copy. Release 0.2.0 left this out."""


def content_hash(verdict: Verdict, files: Mapping[str, tuple[int, str]]) -> str:
    return hash_value({"status": verdict.status, "reason": verdict.reason, "files": files})


def read_done(folder: Path) -> Done | None:
    """None if there is none, or it is damaged."""
    try:
        done = Done.model_validate_json((folder / DONE).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValidationError:
        return None
    return done if done.content == content_hash(done, done.files) else None


class Ledger:
    """Remembers what it has read, so it shows the results as they were when first asked."""

    def __init__(
        self,
        results: Path,
        unfinished: Mapping[str, str] | None = None,
        damaged: Mapping[str, list[str]] | None = None,
    ) -> None:
        self.results = results
        self.damaged = damaged or {}
        """By folder: the files that have their recorded size, but are known to hold other bytes."""
        self.unfinished = unfinished or {}
        """By the folder of each of a slide's results: why the run in progress went on without them."""
        self._current: dict[str, Done | None] = {}

    @classmethod
    def without(
        cls,
        results: Path,
        steps: Steps,
        unfinished: Mapping[int, str],
        damaged: Mapping[str, list[str]] | None = None,
    ) -> Self:
        """A ledger in which the cohort's results do not wait for these slides."""
        return cls(
            results,
            {step.folder: why for index, why in unfinished.items() for step in steps.slides[index].all()},
            damaged,
        )

    def current(self, step: Step) -> Done | None:
        """The step's stored result, if it is whole and up to date."""
        if step.folder not in self._current:
            stored, parts = self.stored(step), self.parts(step)
            fresh = stored and parts and stored.key == hash_value(parts) and self._whole(step, stored)
            self._current[step.folder] = stored if fresh else None
        return self._current[step.folder]

    def record(self, step: Step, done: Done) -> None:
        self._current[step.folder] = done

    def stored(self, step: Step) -> Done | None:
        return read_done(self.results / step.folder)

    def parts(self, step: Step) -> dict[str, str] | None:
        """The hashes of the wanted key, or None while something upstream is still to be made."""
        upstream = []
        for before in step.upstream:
            if done := self.current(before):
                upstream.append(done.files[step.reads][1] if step.reads in done.files else done.content)
            elif before.folder in self.unfinished and step.folder not in self.unfinished:
                upstream.append(self.unfinished[before.folder])
            else:
                return None
        return _own_parts(step) | {"an earlier result": hash_value(upstream)}

    def why_stale(self, step: Step) -> str:
        stored = self.stored(step)
        if stored is None:
            return "not made yet"
        if stored.folder is None:
            return "made by an earlier release of histosurv"
        parts = self.parts(step)
        if changed := [
            name for name, value in (parts or _own_parts(step)).items() if stored.parts.get(name) != value
        ]:
            return f"changed: {', '.join(changed)}"
        return "one of its files is missing or altered" if parts else "waits for an earlier result"

    def _whole(self, step: Step, done: Done) -> bool:
        if step.folder in self.damaged:
            return False
        folder = f"{self.results}/{step.folder}"
        try:
            return all(os.stat(f"{folder}/{name}").st_size == size for name, (size, _) in done.files.items())  # noqa: PTH116
        except FileNotFoundError:
            return False


def _own_parts(step: Step) -> dict[str, str]:
    parts = step.parts | {"histosurv's method": VERSIONS[step.stage]}
    return {name: hash_value(value) for name, value in parts.items()}
