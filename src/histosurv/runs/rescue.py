"""What in `results/` is the user's: the files that they added to a result, or edited in it."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from histosurv.runs.damage import altered, is_store_image
from histosurv.runs.ledger import DONE, read_done

KEPT = "kept"


def users_files(folder: Path) -> Iterator[str]:
    """All that its `done.json` does not vouch for. A store's pixels are hashed only if they are newer."""
    done = read_done(folder)
    sealed = (folder / DONE).stat().st_mtime_ns if done else 0
    for parent, _, names in folder.walk():
        for path in (parent / name for name in names):
            name, status = path.relative_to(folder).as_posix(), path.lstat()
            if done and name == DONE:
                continue
            if not done or name not in done.files or status.st_size != done.files[name][0]:
                yield name
            elif not is_store_image(name) or status.st_mtime_ns >= sealed:
                yield from altered(folder, done, [name])


def rescue(folder: Path, names: Iterable[str], refuge: Path) -> None:
    """A result is replaced whole, so these are moved aside first."""
    for name in list(names):
        if (folder / name).exists(follow_symlinks=False):
            (refuge / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / name, refuge / name)
