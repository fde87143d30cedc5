"""Puts a command's results into a folder of the user's, replacing only what an earlier run left there."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import ValidationError

from histosurv.errors import HistosurvError
from histosurv.settings import Section
from histosurv.survival.wording import listed

LEDGER = ".histosurv-files.json"


class _Ledger(Section):
    format: Literal[1] = 1
    files: dict[str, list[str]] = {}
    """The hashes that each file may have and still be ours: two, while one replaces the other."""


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_ledger(out: Path) -> dict[str, list[str]]:
    try:
        return _Ledger.model_validate_json((out / LEDGER).read_bytes()).files
    except FileNotFoundError, ValidationError:
        return {}


def _replaceable(out: Path, coming: Sequence[str], inputs: Sequence[Path]) -> list[str]:
    """The earlier results, after making sure that removing them and adding `coming` loses nothing."""
    ledger, home = _read_ledger(out), out.resolve()
    places = {*ledger, *coming}
    folders = {str(parent) for name in places for parent in Path(name).parents[:-1]}
    theirs = [name for name in folders if (out / name).is_file() or (out / name).is_symlink()]
    ours = []
    for name in sorted(places):
        path = out / name
        inside = path.resolve().is_relative_to(home) and not path.is_symlink()
        if inside and path.is_file() and _digest(path) in ledger.get(name, []):
            ours.append(name)
        elif path.exists() or path.is_symlink():
            theirs.append(name)
    if theirs:
        raise HistosurvError(
            f"{out} holds {listed(theirs)}, which histosurv did not write or which changed since. Nothing "
            "was replaced. Move these files away, or choose another --out."
        )
    if needed := [name for name in ours if home / name in {path.resolve() for path in inputs}]:
        raise HistosurvError(
            f"{out} holds this run's input {listed(needed)}, which it would replace. Choose another --out."
        )
    return ours


def _publish(staged: Path, out: Path, inputs: Sequence[Path]) -> None:
    new = {p.relative_to(staged).as_posix(): [_digest(p)] for p in sorted(staged.rglob("*")) if p.is_file()}
    old, ledger = _replaceable(out, list(new), inputs), _read_ledger(out)

    def record(files: dict[str, list[str]]) -> None:
        (staged / LEDGER).write_text(_Ledger(files=files).model_dump_json(), encoding="utf-8")
        (staged / LEDGER).replace(out / LEDGER)

    # Everything old goes before anything new comes, so that even a killed run leaves no mix.
    record({name: ledger.get(name, []) + new.get(name, []) for name in [*old, *new]})
    for name in old:
        (out / name).unlink()
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):
                (out / folder).rmdir()
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(out / name)
    record(new)


@contextmanager
def replacing_results(out: Path, expected: Sequence[str], inputs: Sequence[Path]) -> Iterator[Path]:
    """A folder to write into, whose files replace the earlier results in `out` if the block succeeds.

    The `expected` names are checked first, which spares the wait for a refusal.
    """
    try:
        out.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".histosurv-", dir=out)
    except OSError as error:
        raise HistosurvError(
            f"Cannot use {out} as a folder: {error.strerror}. Choose another --out."
        ) from None
    try:
        with scratch as staged, FileLock(out / ".histosurv.lock", timeout=0):
            _replaceable(out, expected, inputs)
            yield Path(staged)
            _publish(Path(staged), out, inputs)
    except Timeout:
        raise HistosurvError(
            f"Another histosurv is writing to {out}. Wait for it, or choose another --out."
        ) from None
