"""A result is replaced whole. What the user added to it, or edited in it, is moved aside first."""

from pathlib import Path

from histosurv.runs.hashing import hash_file
from histosurv.runs.ledger import DONE, Done

KEPT = "kept"
_LARGEST_EDITED_BYTES = 100_000_000


def rescue(folder: Path, done: Done | None, refuge: Path) -> None:
    for path in [path for path in folder.rglob("*") if not path.is_dir()]:
        name = path.relative_to(folder).as_posix()
        if not (done and (name == DONE or _unchanged(path, done.files.get(name)))):
            (refuge / name).parent.mkdir(parents=True, exist_ok=True)
            path.rename(refuge / name)


def _unchanged(path: Path, recorded: tuple[int, str] | None) -> bool:
    if recorded is None or path.stat().st_size != recorded[0]:
        return False
    return recorded[0] > _LARGEST_EDITED_BYTES or hash_file(path) == recorded[1]
