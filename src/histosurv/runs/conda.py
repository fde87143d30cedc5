"""Jobs under `--sdm conda`. The environment has Python and the libraries, but no histosurv of its own.

A copy installed there would outlive an upgrade, and would then be given plans of another release.
"""

from importlib.metadata import distribution
from pathlib import Path

import histosurv


def lend_package(folder: Path) -> None:
    """Make `folder` a module path with this histosurv, and none of the libraries installed beside it."""
    record = folder / "histosurv.dist-info"
    record.mkdir(parents=True)
    (folder / "histosurv").symlink_to(Path(histosurv.__file__).resolve().parent)
    for name in ("METADATA", "entry_points.txt"):
        (record / name).write_text(distribution("histosurv").read_text(name) or "", "utf-8")
