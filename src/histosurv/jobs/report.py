"""The report job: the record of what made the results, then the report that draws them."""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from histosurv.jobs.entry import Job
from histosurv.jobs.project import open_project
from histosurv.models.card import read_card
from histosurv.models.device import PRECISION, Device
from histosurv.models.supplied import supplied_precision
from histosurv.runs.inputs import Inputs, ModelInput
from histosurv.runs.ledger import Ledger
from histosurv.runs.run import versions
from histosurv.runs.steps import Steps
from histosurv.training.adaptation import read_adaptation


def report(job: Job) -> None:
    """Write the provenance and the report."""
    inputs, (steps, ledger) = job.run.plan.inputs, open_project(job)

    def record(folder: Path) -> None:
        text = json.dumps(_provenance(inputs, steps, ledger), indent=1, ensure_ascii=False)
        (folder / "provenance.json").write_text(text, "utf-8")

    def draw(folder: Path) -> None:
        from histosurv.report.cohort import write_report

        write_report(inputs.results, inputs.config.endpoints, folder)

    def confirm() -> None:
        for model in inputs.models.values():
            model.confirm()

    if steps.explain:
        from histosurv.jobs.explain import write_explanations

        job.run.make(ledger, steps.explain, partial(write_explanations, job.run, steps, ledger), confirm)
    job.run.make(ledger, steps.provenance, record, confirm)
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
    models = {key: _describe_model(model, inputs.device) for key, model in inputs.models.items()}
    usual = {"device": inputs.device, "precision": PRECISION[inputs.device]}
    ran = [model["ran"] for model in models.values()] or [usual]
    return {
        "format": 1,
        "histosurv": listed["histosurv"],
        "versions": listed,
        "simulated": inputs.config.simulated,
        **{key: " and ".join(dict.fromkeys(one[key] for one in ran)) for key in usual},
        "config": inputs.config.deciding(),
        "models": models,
        "roles": inputs.roles,
        "slides": {
            slide.slide_id: [
                dict(zip(("name", "size", "mtime_ns"), file, strict=True)) for file in slide.fingerprint
            ]
            for slide in inputs.slides
        },
    }


def _describe_model(model: ModelInput, device: Device) -> dict[str, Any]:
    card = read_card(model.folder)
    described = card.model_dump() | {"hash": model.content(), "architecture": card.architecture.describe()}
    if card.architecture.file:
        precision = described["precision"] = supplied_precision(model.folder / card.architecture.file)
    else:
        precision = card.precision if device == "cpu" else PRECISION[device]
    described["ran"] = {"device": model.runs_on(device), "precision": precision}
    if model.training:
        described |= {"recipe": model.training.planned.deciding(), "folder": f"models/{model.folder.name}"}
        described["kept_start"] = (read_adaptation(model.folder) or {}).get("used") == "start"
    return described
