"""Pictures of what the patch models found, for a few slides: maps, and patches with Grad-CAM."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import simplejpeg

from histosurv.explain.activation import explainer
from histosurv.explain.files import INDEX, Explained, Explanations, Shown
from histosurv.explain.grad_cam import overlay
from histosurv.explain.maps import SlideMap, class_colours, probability_colours
from histosurv.inference.patches import cut_patches, read_patches
from histosurv.jobs.stores import mend_store
from histosurv.measures.compartments import read_compartments
from histosurv.models.card import Card, read_card
from histosurv.models.device import Device
from histosurv.runs.ledger import Ledger
from histosurv.runs.run import Run
from histosurv.runs.steps import SlideSteps, Steps
from histosurv.slides.store import Store, store_for

_MOST_SLIDES = 12
_FOR_EACH_CLASS = 3
_MOST_CLASSES = 12
_PATCH_PX = 224
# A patch in the gallery has at least this share of the usable tissue of its slide's fullest.
_FULL = 0.75


class _Find(NamedTuple):
    """A slide's surest patch of a class."""

    probability: float
    slide_id: str
    stores: Path
    box: np.ndarray


class _Album:
    """Files are numbered, so that no user's text is in a name."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.numbers = folder, count(1)

    def add(self, title: str, pixels: np.ndarray) -> Shown:
        name = f"{next(self.numbers):03}.jpg"
        (self.folder / name).write_bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), 85))
        return Shown(title=title, file=name)


def write_explanations(run: Run, steps: Steps, ledger: Ledger, folder: Path) -> None:
    inputs = run.plan.inputs
    classified: dict[str, dict[str, SlideSteps]] = defaultdict(dict)
    for slide, own in zip(inputs.slides, steps.slides, strict=True):
        results = (
            map(ledger.current, (own.infer["patches"], own.measure)) if "patches" in own.infer else [None]
        )
        if all(done and done.status == "ok" for done in results):
            classified[inputs.roles[slide.stain]["patches"]][slide.slide_id] = own
    album, most = _Album(folder), max(_MOST_SLIDES // max(len(classified), 1), 2)
    models = [_explain(run, key, slides, most, album) for key, slides in classified.items()]
    levels = np.linspace(0, 1, 5)
    scale = list(zip(map(_hex, probability_colours(levels).tolist()), levels.tolist(), strict=True))
    (folder / INDEX).write_text(Explanations(models=models, scale=scale).model_dump_json(indent=1), "utf-8")


def _hex(colour: Sequence[int]) -> str:
    return f"#{bytes(colour).hex()}"


def _explain(run: Run, key: str, slides: dict[str, SlideSteps], most: int, album: _Album) -> Explained:
    inputs = run.plan.inputs
    card = read_card(inputs.models[key].folder)
    colours = class_colours(card.classes, card.roles)
    names = sorted(slides)
    maps, finds = [], defaultdict(list)
    for place in np.linspace(0, len(names) - 1, min(most, len(names))).round().astype(int):
        name, own = names[place], slides[names[place]]
        patches = read_patches(inputs.results / own.infer["patches"].folder)
        if not len(patches.boxes):
            continue
        mend_store(run, [slide.slide_id for slide in inputs.slides].index(name))
        store = Store(inputs.results / own.tile.folder)
        excluded = read_compartments(inputs.results / own.measure.folder).excluded
        drawing, likeliest = (
            SlideMap(store, patches, store.tissue & ~excluded),
            patches.probabilities.argmax(1),
        )
        row = [album.add(f"{name}: classes", drawing.draw(np.array(colours)[likeliest], 0.7))]
        for title, columns in _mapped(card).items():
            shades = probability_colours(patches.probabilities[:, columns].sum(axis=1))
            row.append(album.add(f"{name}: {title}", drawing.draw(shades, 1)))
        maps.append(row)
        full = drawing.cells >= max(_FULL * drawing.cells.max(), 1)
        for index in np.unique(likeliest[full]).tolist():
            best = np.where(full & (likeliest == index), patches.probabilities[:, index], 0).argmax()
            finds[index].append(
                _Find(patches.probabilities[best, index], name, store.folder, patches.boxes[best])
            )
    return Explained(
        key=key,
        colours=dict(zip(card.classes, map(_hex, colours), strict=True)),
        slides=len(slides),
        maps=maps,
        gallery=[album.add(*one) for one in _gallery(inputs.models[key].folder, card, inputs.device, finds)],
        has_grad_cam=card.architecture.kind != "supplied",
    )


def _mapped(card: Card) -> dict[str, list[int]]:
    """The probabilities that get a map: of tumour and immune cells, or else of the last class."""
    roles = [card.roles.get(name) for name in card.classes]
    columns = {
        title: [index for index, one in enumerate(roles) if one == role]
        for role, title in (("tumor", "tumour"), ("immune", "immune cells"))
        if role in roles
    }
    return columns or {card.classes[-1]: [len(roles) - 1]}


def _gallery(
    model: Path, card: Card, device: Device, finds: dict[int, list[_Find]]
) -> Iterator[tuple[str, np.ndarray]]:
    """Each patch as it is, and then with its Grad-CAM. A user's own network cannot be looked into."""
    explain = explainer(model, card, device) if finds and card.architecture.kind != "supplied" else None
    for index in sorted(finds)[:_MOST_CLASSES]:
        for find in sorted(finds[index], key=lambda one: -one.probability)[:_FOR_EACH_CLASS]:
            with store_for(find.stores, card.mpp) as store:
                shown, seen = (
                    cut_patches(store, find.box[None], side) for side in (_PATCH_PX, card.input_px)
                )
            pictures = [shown[0]]
            if explain:
                pictures.append(overlay(shown[0], explain(seen, [index])[0]))
            yield f"{card.classes[index]}, {find.probability:.2f} ({find.slide_id})", np.hstack(pictures)
