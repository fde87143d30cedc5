"""Everything that can be found wrong with a project before any compute."""

from collections.abc import Callable
from pathlib import Path

from histosurv.annotations.read import read_annotations
from histosurv.config import CONFIG, Config, read_config
from histosurv.errors import HistosurvError, SlideError
from histosurv.measures import columns
from histosurv.models.card import read_card
from histosurv.runs.gather import gather, reading
from histosurv.runs.inputs import ROLES, Inputs, SlideInput
from histosurv.runs.steps import origin
from histosurv.slides.scale import store_reduction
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
    for line in check_slides(inputs, problems) + (check_outcomes(inputs, problems) if sound else []):
        say(line)
    problems.raise_any()


def check_outcomes(inputs: Inputs, problems: Problems) -> list[str]:
    """Lines that count the clinical table's patients and events."""
    config = inputs.config
    if not config.endpoints:
        return ["No clinical table: the report will end at the measures."]
    from histosurv.survival.stage import check_inputs

    patients = list(dict.fromkeys(slide.patient_id for slide in inputs.slides))
    with reading(problems):
        measures, made_by = (
            list(columns.PATIENTS),
            origin(inputs) if len(inputs.models) == len(ROLES) else None,
        )
        return check_inputs(
            config.clinical, config.survival, inputs.root, patients or None, measures, made_by
        )
    return []


def check_slides(inputs: Inputs, problems: Problems) -> list[str]:
    """Opens each slide's header and annotations."""
    cards = [read_card(folder) for folder in inputs.models.values()]
    for slide in inputs.slides:
        with reading(problems):
            try:
                mpp = _store_scale(slide)
                for card in cards if slide.stain == "HE" else []:
                    card.require_scale(mpp)
                if slide.annotations:
                    read_annotations(slide.annotations, inputs.config.annotations)
            except HistosurvError as error:
                raise SlideError(f"Slide `{slide.slide_id}` would fail: {error}") from None
    if unknown := set(inputs.config.qc.trust_stain) - {slide.slide_id for slide in inputs.slides}:
        problems.add(f"qc.trust_stain: no slide is called {', '.join(sorted(unknown))}.")
    patients = len({slide.patient_id for slide in inputs.slides})
    return [
        f"{len(inputs.slides)} slides of {patients} patients; the networks will run on {inputs.device}."
    ] + [
        f"The weights of the model `{card.name}` are for non-commercial use only ({card.licence})."
        for card in cards
        if card.commercial_use is False
    ]


def _store_scale(slide: SlideInput) -> float:
    from histosurv.slides.open import open_slide, settle_scale

    with open_slide(slide.path) as opened:
        mpp = settle_scale(opened, slide.mpp)
    return mpp * store_reduction(mpp)
