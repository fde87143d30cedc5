"""Every result that a project wants, and what each depends on."""

from dataclasses import dataclass, field
from typing import Any

from histosurv.models.device import PRECISION
from histosurv.runs.inputs import ROLES, Inputs, SlideInput, survival_files

# Raise a stage's number with any change that alters its results, and they are made again.
VERSIONS = {
    "tile": 1,
    "infer": 1,
    "measure": 1,
    "cohort": 1,
    "folds": 1,
    "survival": 1,
    "provenance": 1,
    "report": 1,
}


@dataclass(frozen=True, eq=False)
class Step:
    stage: str
    folder: str
    """Under `results/`."""
    parts: dict[str, Any]
    """Its settings and small inputs, under the names by which `status` reports a change."""
    upstream: list["Step"] = field(default_factory=list)
    reads: str | None = None
    """The one file of each upstream result that matters, where the others do not."""


@dataclass(frozen=True)
class SlideSteps:
    tile: Step
    infer: dict[str, Step]
    measure: Step

    def all(self) -> list[Step]:
        return [self.tile, *self.infer.values(), self.measure]


def slide_steps(inputs: Inputs, slide: SlideInput) -> SlideSteps:
    config, name = inputs.config, slide.slide_id
    tile = Step("tile", f"tiles/{name}", {"slide file": slide.fingerprint, "mpp": slide.mpp})
    shared = {"device": PRECISION[inputs.device], "stain": [slide.stain, name in config.qc.trust_stain]}
    infer = {
        role: Step("infer", f"predictions/{name}/{role}", {"model": inputs.model_hash(role)} | shared, [tile])
        for role in ROLES
    }
    parts = {
        "til": config.til.model_dump(),
        "qc.exclude": config.qc.exclude,
        "annotations": slide.annotations
        and [slide.annotations.name, inputs.hashes[slide.annotations], config.annotations.model_dump()],
    }
    return SlideSteps(tile, infer, Step("measure", f"slides/{name}", parts, [tile, *infer.values()]))


def origin(inputs: Inputs) -> dict[str, Any]:
    """What made the measures. A frozen survival model refuses measures that were made another way."""
    config = inputs.config
    models = {role: inputs.model_hash(role) for role in ROLES}
    return {"models": models, "til": config.til.model_dump(), "qc": {"exclude": config.qc.exclude}}


class Steps:
    """The whole project's steps."""

    def __init__(self, inputs: Inputs) -> None:
        config = inputs.config
        self.slides = [slide_steps(inputs, slide) for slide in inputs.slides]
        sheet = [[s.slide_id, s.patient_id, s.stain, s.specimen, s.preparation] for s in inputs.slides]
        measures = [slide.measure for slide in self.slides]
        self.cohort = Step(
            "cohort", "cohort", {"slide sheet": sheet, "til": config.til.model_dump()}, measures
        )
        outcomes = {
            "clinical": config.clinical.model_dump(),
            "survival": config.survival.model_dump(),
            "clinical table or frozen model": [
                inputs.hashes[path] for path in survival_files(config, inputs.root)
            ],
        }
        self.folds = {
            name: Step("folds", f"folds/{name}", outcomes, [self.cohort], "patients.parquet")
            for name in config.endpoints
        }
        analysis = outcomes | {"measures": origin(inputs), "simulated": config.simulated}
        self.survival = {
            name: Step("survival", f"survival/{name}", analysis, [self.cohort, folds], "patients.parquet")
            for name, folds in self.folds.items()
        }
        record = {
            "config": config.deciding(),
            "device": inputs.device,
            "models": origin(inputs)["models"],
            "slide files": [slide.fingerprint for slide in inputs.slides],
        }
        self.provenance = Step("provenance", "provenance", record, [self.cohort, *self.survival.values()])
        self.report = Step("report", "report", {}, [self.provenance, *self.provenance.upstream, *measures])

    def all(self) -> list[Step]:
        of_slides = [step for slide in self.slides for step in slide.all()]
        return [
            *of_slides,
            self.cohort,
            *self.folds.values(),
            *self.survival.values(),
            self.provenance,
            self.report,
        ]
