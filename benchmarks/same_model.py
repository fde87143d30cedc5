"""One ResNet-18 over one slide through histosurv and its peers, from the slide's file to stored predictions.

Make the peers' environments first, with benchmarks/peers/setup.sh. Each tool finds the tissue in its own way,
so times are compared per tile. Start-up is what the same command takes on a speck of tissue, and "steady" is
the time per tile beyond that. "Cores busy" bounds what any other number of workers could gain.

A peer takes minutes on 50 mm². To save time, find the fastest on 10 mm², and name only it and `int8` in
`--tools` for the large slides.
"""

import argparse
import os
import resource
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import HISTOSURV, job_costs, measure, one_slide_project
from mosaic import SCANS, write_scan
from peers.resnet import PATCH_PX, TORCHSCRIPT, ensure_model
from peers.shared import ANSWERS

from histosurv.inference.patches import read_patches
from histosurv.models.card import read_card, write_card

OURS = ["int8", "float32"]
PEERS = ["lazyslide", "tiatoolbox", "wsinfer"]
# Where a scan wants other settings than the peer's script has. fastslide is slow on JPEG 2000.
_BEST = {("lazyslide", "jpeg2000"): ["reader=openslide", "workers=1"]}
_SPECK_MM2 = 0.2
# They would hold some tools to one core, or have them compile their modules at every start.
_HINDRANCES = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "PYTHONDONTWRITEBYTECODE"]


@dataclass(frozen=True)
class Trial:
    costs: dict[str, float]
    answers: pd.DataFrame
    """Probabilities, by the tile's corner at the model's scale."""


def timed(*command: object) -> dict[str, float]:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, cost = used(), measure(*command)
    return {"seconds": cost.seconds, "used": used() - before}


def by_corner(corners: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(probabilities, pd.MultiIndex.from_arrays(np.rint(corners).astype(int).T))


def run_histosurv(precision: str, slide: Path, model: Path, folder: Path) -> Trial:
    project = one_slide_project(folder / "project", slide)
    shutil.copytree(model, project / "resnet18")
    write_card(project / "resnet18", read_card(model).model_copy(update={"precision": precision}))
    (project / "config.yaml").write_text("device: cpu\nanalyses: [ratios]\nmodels: {patches: resnet18}\n")
    costs = timed(*HISTOSURV, "run", project)
    costs["jobs"] = job_costs(project).loc[["tile", "infer"], "s"].sum()
    patches = read_patches(project / "results" / "predictions" / "mosaic" / "patches")
    zoom = (patches.boxes[0, 2] - patches.boxes[0, 0]) / PATCH_PX
    return Trial(costs, by_corner(patches.boxes[:, :2] / zoom, patches.probabilities))


def run_peer(peer: str, slide: Path, model: Path, folder: Path, given: argparse.Namespace) -> Trial:
    script = Path(__file__).parent / "peers" / f"run_{peer}.py"
    settings = _BEST.get((peer, slide.parent.name), [])
    options = [f"--{one}" for one in settings + [one for name, one in given.set if name in (peer, "all")]]
    costs = timed(given.peers / peer / "bin" / "python", script, slide, model / TORCHSCRIPT, folder, *options)
    with np.load(folder / ANSWERS) as stored:
        return Trial(costs, by_corner(**stored))


def run_all(slide: Path, model: Path, given: argparse.Namespace) -> tuple[pd.DataFrame, dict[str, Trial]]:
    """Each tool's median costs and last trial. They take turns, so that a slow spell falls on all alike."""
    rows, last = [], {}
    for tool in given.tools * given.repeats:
        with tempfile.TemporaryDirectory() as folder:
            where = (tool, slide, model, Path(folder))
            last[tool] = run_histosurv(*where) if tool in OURS else run_peer(*where, given)
        rows.append({"tool": tool, "tiles": len(last[tool].answers), **last[tool].costs})
        print(f"{slide.parent.name}, {tool}: {rows[-1]['seconds']:.1f} s", file=sys.stderr)
    return pd.DataFrame(rows).groupby("tool", sort=False).median(), last


def tabulate(costs: pd.DataFrame, speck: pd.DataFrame | None) -> pd.DataFrame:
    table = costs[["tiles", "seconds"]].astype({"tiles": int})
    table["cores busy"] = costs["used"] / costs["seconds"]
    table["core-ms/tile"] = 1000 * costs["used"] / costs["tiles"]
    paces = {"whole": costs["seconds"] / costs["tiles"]}
    if "jobs" in costs:
        table["tile+infer s"] = costs["jobs"]
        # A peer stops at stored predictions, where histosurv goes on to ratios, tables and a report.
        paces["to predictions"] = costs["jobs"].fillna(costs["seconds"]) / costs["tiles"]
    if speck is not None:
        table["start-up s"] = speck["seconds"]
        paces["steady"] = (costs["seconds"] - speck["seconds"]) / (costs["tiles"] - speck["tiles"])
    for name, pace in paces.items():
        table[f"{name}: ms/tile"] = 1000 * pace
        table[f"{name}: × fastest peer"] = pace[pace.index.isin(PEERS)].min() / pace
    return table.T


def agreement(answers: pd.DataFrame, reference: pd.DataFrame) -> str:
    ours, theirs = (one.to_numpy() for one in answers.align(reference, "inner", axis=0))
    if not len(ours):
        return "no tile in common, as its grid starts elsewhere"
    same, gaps = (ours.argmax(axis=1) == theirs.argmax(axis=1)).mean(), np.abs(ours - theirs)
    return (
        f"the same class on {same:.1%} of {len(ours)} tiles; "
        f"probabilities differ by {gaps.mean():.4f} on average and {gaps.max():.4f} at most"
    )


def print_agreement(answers: dict[str, pd.DataFrame]) -> None:
    """How far int8 moves the answers, and whether the peers indeed ran the same model."""
    if reference := next((tool for tool in OURS[::-1] if tool in answers), None):
        for tool, found in answers.items():
            if tool != reference:
                print(f"{tool} against {reference}: {agreement(found, answers[reference])}")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public test data")
    parser.add_argument("peers", type=Path, help="the peers' environments; the model is kept there too")
    parser.add_argument("--scans", nargs="+", choices=SCANS, default=list(SCANS))
    parser.add_argument("--tools", nargs="+", choices=OURS + PEERS, default=OURS + PEERS)
    parser.add_argument("--mm2", type=float, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-start-up", action="store_true", help="do not measure it")
    parser.add_argument(
        "--set",
        nargs=2,
        action="append",
        default=[],
        metavar=("PEER", "NAME=VALUE"),
        help="the workers, batch or reader of a peer, or of `all`",
    )
    given = parser.parse_args()
    for peer in set(given.tools) & set(PEERS):
        if not (given.peers / peer / "bin" / "python").exists():
            parser.error(f"first run benchmarks/peers/setup.sh {given.peers} {peer}")
    if unknown := {name for name, _ in given.set} - {*PEERS, "all"}:
        parser.error(f"--set: there is no peer called {', '.join(sorted(unknown))}")
    return given


def main() -> None:
    given = read_options()
    model = ensure_model(given.peers / "model", given.data)
    for name in _HINDRANCES:
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as scratch:
        speck = None
        if not given.no_start_up:
            speck, _ = run_all(
                write_scan(Path(scratch) / "speck", given.data, "20x", _SPECK_MM2), model, given
            )
        for scan in given.scans:
            costs, last = run_all(write_scan(Path(scratch) / scan, given.data, scan, given.mm2), model, given)
            print(f"\n{scan}, {given.mm2:g} mm², {len(os.sched_getaffinity(0))} cores, runs: {given.repeats}")
            print(tabulate(costs, speck).to_string(float_format="{:.2f}".format, na_rep=""), flush=True)
            print_agreement({tool: trial.answers for tool, trial in last.items()})


if __name__ == "__main__":
    main()
