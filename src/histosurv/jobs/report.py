"""The report job: the record of what made the results, then the report that draws them."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from histosurv.jobs.entry import Job
from histosurv.jobs.project import open_project
from histosurv.models.card import read_card
from histosurv.models.device import PRECISION
from histosurv.runs.inputs import Inputs, model_files
from histosurv.runs.ledger import Ledger
from histosurv.runs.run import versions
from histosurv.runs.steps import Steps


def report(job: Job) -> None:
    """Write the provenance and the report."""
    inputs, (steps, ledger) = job.run.plan.inputs, open_project(job)

    def record(folder: Path) -> None:
        text = json.dumps(_provenance(inputs, steps, ledger), indent=1, ensure_ascii=False)
        (folder / "provenance.json").write_text(text, "utf-8")

    def draw(folder: Path) -> None:
        from histosurv.report.cohort import write_report

        write_report(inputs.results, inputs.config.endpoints, folder)

    cards = [path for folder in inputs.models.values() for path in model_files(folder)]
    job.run.make(ledger, steps.provenance, record, lambda: inputs.confirm(cards))
    job.run.make(ledger, steps.report, draw)


def _provenance(inputs: Inputs, steps: Steps, ledger: Ledger) -> dict[str, Any]:
    """Results outlive upgrades, so a package may have had several versions."""
    used = defaultdict(set)
    earlier = [step for step in steps.all() if step not in (steps.provenance, steps.report)]
    for made_with in [
        versions("provenance"),
        *(done.versions for done in map(ledger.current, earlier) if done),
    ]:
        for package, version in made_with.items():
            used[package].add(version)
    listed = {package: ", ".join(sorted(used[package])) for package in sorted(used)}
    return {
        "format": 1,
        "histosurv": listed["histosurv"],
        "versions": listed,
        "simulated": inputs.config.simulated,
        "device": inputs.device,
        "precision": PRECISION[inputs.device],
        "config": inputs.config.deciding(),
        "models": {role: _describe_model(inputs, role) for role in inputs.models},
        "slides": {
            slide.slide_id: [
                dict(zip(("name", "size", "mtime_ns"), file, strict=True)) for file in slide.fingerprint
            ]
            for slide in inputs.slides
        },
    }


def _describe_model(inputs: Inputs, role: str) -> dict[str, Any]:
    card = read_card(inputs.models[role])
    network = (
        f"{card.architecture.encoder} ({card.architecture.stages} stages) with a feature-pyramid decoder"
    )
    return card.model_dump() | {"hash": inputs.model_hash(role), "architecture": network}
