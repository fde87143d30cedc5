"""Every result that a project wants, and what each depends on."""

from dataclasses import dataclass, field
from typing import Any

from histosurv.cohort_sheet.pooling import is_frozen
from histosurv.measures.settings import has_dab
from histosurv.models.device import PRECISION
from histosurv.runs.inputs import Inputs, SlideInput, score_files, survival_files, trained_folder
from histosurv.runs.roles import pathomics_role
from histosurv.slides.scale import wants_finer

# Raise a stage's number with any change that alters its results, and they are made again.
VERSIONS = {
    "tile": 3,
    "train": 3,
    "dearray": 2,
    "infer": 4,
    "measure": 4,
    "folds": 2,
    "signature": 1,
    "cohort": 3,
    "survival": 4,
    "explain": 2,
    "provenance": 3,
    "report": 5,
}
TRAINING_DATA, TRAINING_PATHS = "training data", "training data's path"
"""The parts of a trained model's key that can change while what it learns from stays the same."""
DAB = "dab"
"""The one kind of prediction that needs no model."""
NO_ENDPOINT = "all"
PARENT_FOLDERS = ("models", "tiles", "arrays", "predictions", "slides", "folds", "pathomics", "survival")
"""Those under `results/` that hold a result for each model, slide or endpoint."""


@dataclass(frozen=True, eq=False)
class Step:
    stage: str
    folder: str
    """Under `results/`."""
    parts: dict[str, Any]
    """Its settings and small inputs, under the names by which `status` reports a change."""
    upstream: list[Step] = field(default_factory=list)
    reads: str | None = None
    """The one file of each upstream result that matters, where the others do not."""


@dataclass(frozen=True)
class SlideSteps:
    tile: Step
    dearray: Step | None
    infer: dict[str, Step]
    """By role. A role that does not apply to the slide's stain is absent."""
    measure: Step

    def all(self) -> list[Step]:
        return [self.tile, *filter(None, [self.dearray]), *self.infer.values(), self.measure]


def train_steps(inputs: Inputs) -> dict[str, Step]:
    steps = {}
    for key, model in inputs.models.items():
        if training := model.training:
            slides = inputs.labelled_slides(key)
            labels = [
                [s.slide_id, s.patient_id, s.fingerprint, s.mpp, inputs.hashes[s.training_labels]]
                for s in slides
                if s.training_labels
            ]
            parts = {
                "recipe": training.planned.deciding(),
                TRAINING_DATA: training.fingerprints or labels,
                TRAINING_PATHS: training.locations or [slide.location for slide in slides],
            }
            steps[key] = Step("train", trained_folder(key), parts)
    return steps


def finest_mpp(inputs: Inputs, slide: SlideInput) -> float | None:
    """The scale of the slide's second store, if one of its models needs finer pixels than the first has."""
    scales = (inputs.models[key].description.mpp for key in inputs.roles[slide.stain].values())
    return min((mpp for mpp in scales if mpp and wants_finer(mpp)), default=None)


def slide_steps(inputs: Inputs, slide: SlideInput, trained: dict[str, Step] | None = None) -> SlideSteps:
    config, name = inputs.config, slide.slide_id
    parts: dict[str, Any] = {
        "slide file": slide.fingerprint,
        "slide's path": slide.location,
        "mpp": slide.mpp,
    }
    if finest := finest_mpp(inputs, slide):
        parts["finest model"] = finest
    tile = Step("tile", f"tiles/{name}", parts)
    dearray = None
    if slide.tma_map:
        parts = {
            "arrays": config.arrays.model_dump(),
            "core map": [slide.tma_map.suffix, inputs.hashes[slide.tma_map], slide.tma_orientation],
            "core map's sheet": slide.tma_sheet,
            "core edits": slide.tma_edits and inputs.hashes[slide.tma_edits],
        }
        dearray = Step("dearray", f"arrays/{name}", parts, [tile])
    infer = _infer_steps(inputs, slide, tile, train_steps(inputs) if trained is None else trained)
    parts = config.measuring() | {
        "stain": slide.stain,
        "annotations": _annotations(inputs, slide),
    }
    if is_frozen(slide.row()):
        parts["preparation"] = "frozen"
    if name in config.qc.trust_scale:
        parts["qc.trust_scale"] = True
    if patches := inputs.roles[slide.stain].get("patches"):
        # Other roles leave the predictions as they were.
        parts["the patch model's roles"] = inputs.models[patches].description.roles
    upstream = [tile, *filter(None, [dearray]), *infer.values()]
    return SlideSteps(tile, dearray, infer, Step("measure", f"slides/{name}", parts, upstream))


def _annotations(inputs: Inputs, slide: SlideInput) -> list[Any] | None:
    path = slide.annotations
    return [path.name, inputs.hashes[path], inputs.config.annotations.model_dump()] if path else None


def _infer_steps(inputs: Inputs, slide: SlideInput, tile: Step, trained: dict[str, Step]) -> dict[str, Step]:
    config, folder = inputs.config, f"predictions/{slide.slide_id}"
    shared = {
        "device": PRECISION[inputs.device],
        "stain": [slide.stain, slide.slide_id in config.qc.trust_stain],
    }
    steps: dict[str, Step] = {}
    for role, key in inputs.roles[slide.stain].items():
        upstream = [tile, *filter(None, [trained.get(key), steps["cells"] if role == "grades" else None])]
        steps[role] = Step("infer", f"{folder}/{role}", {"model": inputs.models[key].hash} | shared, upstream)
    if has_dab(slide.stain):
        steps[DAB] = Step("infer", f"{folder}/{DAB}", {"dab": config.dab.model_dump()}, [tile])
    return steps


def origin(inputs: Inputs, planning: bool = False) -> dict[str, Any]:
    """What made the measures. A frozen survival model refuses measures that were made another way.

    While `planning`, the models that the run trains may not exist yet, and have no hash.
    """
    config = inputs.config
    made_by = {
        "models": {key: model.hash if planning else model.content() for key, model in inputs.models.items()},
        "qc": {"exclude": config.qc.exclude},
    }
    used = {
        "til": "til" in config.analyses,
        "grades": "til" in config.analyses,
        "ratios": "ratios" in config.analyses,
        "pathomics": "pathomics" in config.analyses,
        "dab": any(map(has_dab, inputs.roles)),
        "cores": any(slide.tma_map for slide in inputs.slides),
    }
    return made_by | {name: getattr(config, name).model_dump(mode="json") for name in used if used[name]}


class Steps:
    """The whole project's steps."""

    def __init__(self, inputs: Inputs) -> None:
        config = inputs.config
        self.train = train_steps(inputs)
        self.slides = [slide_steps(inputs, slide, self.train) for slide in inputs.slides]
        sheet = {
            "slide sheet": [
                [s.slide_id, s.patient_id, s.stain, s.specimen, s.preparation] for s in inputs.slides
            ]
        }
        measures = [slide.measure for slide in self.slides]
        outcomes = {
            "clinical": config.clinical.model_dump(),
            "survival": config.survival.model_dump(),
            "clinical table or frozen model": [
                inputs.hashes[path] for path in survival_files(config, inputs.root)
            ],
        }
        self.folds = {
            name: Step("folds", f"folds/{name}", outcomes | {"patients": inputs.patients})
            for name in config.endpoints
        }
        self.signature = self._signature_steps(inputs, sheet, outcomes)
        scores = [
            config.agreement.model_dump(),
            [inputs.hashes[path] for path in score_files(config, inputs.root)],
        ]
        arrays = [own.dearray for own in self.slides if own.dearray]
        maps = [step.parts for step in arrays]
        parts = sheet | config.measuring() | {"pathologists' scores": scores, "core maps": maps}
        self.cohort = Step("cohort", "cohort", parts, [*measures, *list(self.signature.values())[:1]])
        made_by = origin(inputs, planning=True)
        analysis = outcomes | {"measures": made_by, "simulated": config.simulated}
        self.survival = {}
        for name, folds in self.folds.items():
            upstream = [self.cohort, folds, *self.train.values(), *filter(None, [self.signature.get(name)])]
            self.survival[name] = Step("survival", f"survival/{name}", analysis, upstream, "patients.parquet")
        record = {
            "config": config.deciding(),
            "device": inputs.device,
            "models": made_by["models"],
            "slide files": [slide.fingerprint for slide in inputs.slides],
        }
        earlier = [*self.train.values(), *self.signature.values(), self.cohort, *self.survival.values()]
        self.provenance = Step("provenance", "provenance", record, earlier)
        classified = [own.infer["patches"] for own in self.slides if "patches" in own.infer]
        self.explain = (
            Step("explain", "explanations", sheet, [*classified, *measures]) if classified else None
        )
        drawn = [self.provenance, *earlier, *measures, *arrays, *filter(None, [self.explain])]
        self.report = Step("report", "report", {}, drawn)

    def _signature_steps(
        self, inputs: Inputs, sheet: dict[str, Any], outcomes: dict[str, Any]
    ) -> dict[str, Step]:
        """One for each endpoint where a model learns from outcomes, else one for all."""
        config, role = inputs.config, pathomics_role(inputs.config)
        if "pathomics" not in config.analyses:
            return {}
        parts = sheet | {"pathomics": config.pathomics.model_dump(), "patients": inputs.patients}
        parts["core maps"] = [own.dearray.parts for own in self.slides if own.dearray]
        if config.pathomics.region == "annotated":
            parts["annotations"] = [_annotations(inputs, slide) for slide in inputs.slides]
        if inputs.signature_recipe:
            parts |= {"recipe": inputs.signature_recipe.deciding(), "device": PRECISION[inputs.device]}
        slides = [step for own in self.slides for step in (own.infer.get(role), own.measure) if step]
        if config.pathomics.source == "model":
            return {NO_ENDPOINT: Step("signature", f"pathomics/{NO_ENDPOINT}", parts, slides)}
        return {
            name: Step("signature", f"pathomics/{name}", parts | outcomes, [folds, *slides])
            for name, folds in self.folds.items()
        }

    def all(self) -> list[Step]:
        return [
            *self.train.values(),
            *(step for slide in self.slides for step in slide.all()),
            *self.folds.values(),
            *self.signature.values(),
            self.cohort,
            *self.survival.values(),
            *filter(None, [self.explain]),
            self.provenance,
            self.report,
        ]
