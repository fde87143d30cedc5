"""What a project has, in words: for `status` and for the end of a run."""

from collections import defaultdict

from histosurv.runs.damage import find_damage
from histosurv.runs.inputs import Inputs
from histosurv.runs.ledger import Ledger
from histosurv.runs.left_behind import describe_left_behind
from histosurv.runs.run import Run
from histosurv.runs.steps import Steps
from histosurv.tables.problems import listing


def describe_project(inputs: Inputs, unfinished: dict[int, str] | None = None) -> list[str]:
    unfinished = unfinished or {}
    steps = Steps(inputs)
    ledger = Ledger.without(inputs.results, steps, unfinished)
    if damaged := find_damage(ledger, steps):
        ledger = Ledger.without(inputs.results, steps, unfinished, damaged)
    counts = dict.fromkeys(("done", "failed", "unfinished", "out of date"), 0)
    explained, stale = [], defaultdict(list)
    for index, (slide, own) in enumerate(zip(inputs.slides, steps.slides, strict=True)):
        result = ledger.current(own.measure)
        if result and result.status == "ok":
            counts["done"] += 1
        elif result:
            counts["failed"] += 1
            explained.append(f"  failed: {slide.slide_id}: {result.reason}")
        elif index in unfinished:
            counts["unfinished"] += 1
            explained.append(f"  unfinished: {slide.slide_id}: {unfinished[index]}")
        else:
            counts["out of date"] += 1
            first = next(step for step in own.all() if not ledger.current(step))
            stale[f"to {first.stage} ({ledger.why_stale(first)})"].append(slide.slide_id)

    lines = [
        "Slides: "
        + ", ".join(f"{number} {state}" for state, number in counts.items() if number or state == "done")
    ]
    lines += explained + [f"  {len(names)} {why}: {listing(names)}" for why, names in stale.items()]
    for step in (
        *steps.train.values(),
        *steps.signature.values(),
        steps.cohort,
        *steps.survival.values(),
        steps.report,
    ):
        if not ledger.current(step):
            lines.append(f"results/{step.folder} is out of date ({ledger.why_stale(step)})")
    lines += describe_left_behind(inputs, steps)
    if ledger.current(steps.report):
        lines.append(f"Report: {inputs.results / 'report' / 'index.html'}")
    return lines


def describe_failed_jobs(run: Run) -> list[str]:
    """A job that has a log but no receipt failed. The log's last line says why."""
    lines = []
    for log in sorted(run.logs.glob("*/*.log")):
        stage = log.parent.name
        if not (run.folder / stage / f"{log.stem}.done").exists():
            what = (
                f"tiling {run.plan.inputs.slides[int(log.stem)].slide_id}"
                if stage == "tile"
                else f"the {stage} job"
            )
            said = log.read_text(errors="replace").strip()
            cause = f"\n{said}".partition("\nError: ")[2] or said.rpartition("\n")[2]
            lines.append(
                f"Stopped: {what}: {cause or 'it was killed, or could not write its log'} (see {log})"
            )
    return lines
