"""Everything that can be found wrong with a project before any compute."""

from collections.abc import Callable
from pathlib import Path

from histosurv.annotations.rasterize import place
from histosurv.annotations.read import read_annotations
from histosurv.arrays.core_map import read_map
from histosurv.arrays.edits import read_edits
from histosurv.config import CONFIG, Config, read_config
from histosurv.errors import HistosurvError, SlideError
from histosurv.measures import columns
from histosurv.models.card import read_card
from histosurv.runs.gather import gather, reading
from histosurv.runs.inputs import Inputs, SlideInput
from histosurv.runs.roles import pathomics_role
from histosurv.runs.steps import finest_mpp, origin
from histosurv.slides.scale import cell_pixels, store_reduction
from histosurv.tables.problems import Problems


def check_project(root: Path, say: Callable[[str], None]) -> None:
    """Say what was found, then raise every problem at once."""
    problems = Problems(most_shown=None)
    config = Config()
    with reading(problems):
        config = read_config(root)
    if not (root / CONFIG).is_file():
        problems.raise_any()
    sound = not problems
    inputs = gather(root, config, problems)
    check_models(inputs, problems)
    lines = check_slides(inputs, problems)
    for line in lines + (check_scores(inputs, problems) + check_outcomes(inputs, problems) if sound else []):
        say(line)
    problems.raise_any()


def check_outcomes(inputs: Inputs, problems: Problems) -> list[str]:
    """Lines that count the clinical table's patients and events."""
    config = inputs.config
    if not config.endpoints:
        return ["No clinical table: the report will end at the measures."]
    from histosurv.survival.stage import check_inputs

    lines: list[str] = []
    with reading(problems):
        measures, made_by = columns.patient_columns(config, inputs.roles), None
        if not problems:
            made_by = origin(inputs, planning=True)
        if "pathomics" in config.analyses and (model := inputs.models.get(pathomics_role(config))):
            from histosurv.pathomics.check import check_signature

            measures += check_signature(inputs, model.description, lines.append)
        patients = inputs.patients or None
        lines[:0] = check_inputs(config.clinical, config.survival, inputs.root, patients, measures, made_by)
    return lines


def check_scores(inputs: Inputs, problems: Problems) -> list[str]:
    """Lines that count the pathologists' scores."""
    if not inputs.config.agreement.input_files():
        return []
    from histosurv.measures.agreement import check_agreement

    with reading(problems):
        slides = [slide.slide_id for slide in inputs.slides]
        return check_agreement(inputs.config.agreement, inputs.root, slides, inputs.patients)
    return []


def check_models(inputs: Inputs, problems: Problems) -> None:
    """Loading a patch model compares its output with its card."""
    for model in inputs.models.values():
        if model.description.task == "patches" and not model.training:
            from histosurv.models.engine import load_model

            with reading(problems):
                load_model(model.folder, "cpu")


def check_slides(inputs: Inputs, problems: Problems) -> list[str]:
    """Opens each slide's header and annotations."""
    cards = {key: read_card(model.folder) for key, model in inputs.models.items() if not model.training}
    for slide in inputs.slides:
        with reading(problems):
            try:
                mpp = _check_header(inputs, slide)
                for key in cards.keys() & inputs.roles[slide.stain].values():
                    cards[key].require_scale(mpp)
                if slide.tma_map and slide.tma_edits:
                    read_edits(slide.tma_edits, read_map(slide.tma_map, slide.tma_sheet))
            except HistosurvError as error:
                raise SlideError(f"Slide `{slide.slide_id}` would fail: {error}") from None
    if unknown := set(inputs.config.qc.trust_stain) - {slide.slide_id for slide in inputs.slides}:
        problems.add(f"qc.trust_stain: no slide is called {', '.join(sorted(unknown))}.")
    patients, device = len(inputs.patients), inputs.describe_device()
    return [f"{len(inputs.slides)} slides of {patients} patients; the networks will run on {device}."] + [
        f"The weights of the model `{cards[key].name if key in cards else key}` are for non-commercial use "
        f"only ({model.description.licence})."
        for key, model in inputs.models.items()
        if model.description.commercial_use is False
    ]


def _check_header(inputs: Inputs, slide: SlideInput) -> float:
    """Lays the annotations on the slide's map grid. Returns the µm per pixel of its finest store."""
    from histosurv.slides.open import open_slide, settle_scale
    from histosurv.slides.scenes import require_one_scene

    with open_slide(slide.path) as opened:
        mpp = settle_scale(opened, slide.mpp)
        (height, width), corner = opened.levels[0].shape, opened.origin
    if slide.annotations or slide.tma_map:
        require_one_scene(opened.scenes, "annotations" if slide.annotations else "a core map")
    if slide.annotations:
        reduction = store_reduction(mpp)
        cell = reduction * cell_pixels(mpp * reduction)
        annotations = read_annotations(slide.annotations, inputs.config.annotations)
        place(annotations, (-(-height // cell), -(-width // cell)), cell, corner)
    return mpp * store_reduction(mpp, finest_mpp(inputs, slide))
