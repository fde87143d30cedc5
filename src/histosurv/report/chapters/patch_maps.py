"""What the patch models found where, and what they looked at."""

from math import ceil

from histosurv.explain.files import INDEX, Explained, Explanations, Shown
from histosurv.report.cohort_files import CohortFiles, read_json, stain_name
from histosurv.report.document import Block, Images, Section, Text
from histosurv.report.pictures import embedded
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.wording import listing, message
from histosurv.survival.wording import count

_FOLDER = "explanations"
_PICTURE_PX = 448
_MOST_SLIDES = 4


def chapter(cohort: CohortFiles, figures: FigureFolder) -> Section | None:
    index = _read(cohort)
    cards = cohort.provenance["models"]
    sections = [
        Section(cards[model.key]["name"], _blocks(cohort, model, index))
        for model in index.models
        if model.maps
    ]
    if not sections:
        return None
    return Section("Patch classes", sections if len(sections) > 1 else sections[0].blocks)


def methods(cohort: CohortFiles) -> list[str]:
    if not any(model.gallery and model.has_grad_cam for model in _read(cohort).models):
        return []
    return ["Grad-CAM was drawn from the patch network's last feature map."]


def _read(cohort: CohortFiles) -> Explanations:
    # The folder may be left from a run with other analyses.
    classifies = any("patches" in roles for roles in cohort.provenance["roles"].values())
    path = cohort.folder / _FOLDER / INDEX
    if not (classifies and path.is_file()):
        return Explanations(models=[], scale=[])
    return Explanations.model_validate(read_json(path))


def _blocks(cohort: CohortFiles, model: Explained, index: Explanations) -> list[Block]:
    def pictures(shown: list[Shown]) -> list[tuple[str, bytes]]:
        return [(one.title, embedded(cohort.folder / _FOLDER / one.file, _PICTURE_PX)) for one in shown]

    card = cohort.provenance["models"][model.key]
    stains = [
        stain for stain, roles in cohort.provenance["roles"].items() if roles.get("patches") == model.key
    ]
    about = (
        f"The model “{card['name']}” classified patches of {card['patch_px'] * card['mpp']:.0f} µm on "
        f"{count(model.slides, 'slide')} ({listing(map(stain_name, stains))})."
    )
    maps = model.maps[:: ceil(len(model.maps) / _MOST_SLIDES)]
    if len(maps) < model.slides:
        about += f" The pictures are of {len(maps)} of them, taken at even steps through their ids."
    if len(maps) < len(model.maps):
        about += f" {_FOLDER}/ has more."
    blocks: list[Block] = [Text(about), *([Text(message(card["limits"]), "note")] if card["limits"] else [])]
    legend = [(colour, name) for name, colour in model.colours.items()]
    legend += [(colour, f"p = {level:g}") for colour, level in index.scale]
    caption = (
        "Each patch's likeliest class, and its probabilities (p). Glass and excluded tissue are not coloured."
    )
    across = 3 if len(model.maps[0]) == 3 else 4
    blocks.append(Images(pictures([one for row in maps for one in row]), caption, legend, across))
    if model.gallery:
        caption = "The surest patches of each class on these slides, with their probabilities. " + (
            "Beside each is its Grad-CAM: red is what spoke most for the class, which need not be a cause."
            if model.has_grad_cam
            else "Grad-CAM cannot be drawn for a network that was supplied as a file."
        )
        blocks.append(Images(pictures(model.gallery), caption, across=3 if model.has_grad_cam else 4))
    return blocks
