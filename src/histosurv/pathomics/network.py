"""A whole backbone fine-tuned on outcomes, as the paper does it."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from histosurv.inference.patches import classify, cut_patches
from histosurv.models.card import CARD, WEIGHTS, Credit, Description, write_card
from histosurv.models.device import Device
from histosurv.models.engine import Model, load_model
from histosurv.pathomics.attention import explain_patch
from histosurv.pathomics.features import count_patches
from histosurv.pathomics.labels import Division, Labelled
from histosurv.pathomics.learner import add_up
from histosurv.pathomics.tissue import Spread, Squares, Tissue, by_patient
from histosurv.pathomics.trained import NETWORK, OUTCOMES_CREDIT, Tuned, hash_network
from histosurv.slides.store import store_for
from histosurv.training.augment import augment
from histosurv.training.fit import fit
from histosurv.training.patch_setup import patch_card
from histosurv.training.patch_task import PatchTask
from histosurv.training.recipe import Recipe
from histosurv.training.train import first_network, write_weights

Places = Mapping[str, Sequence[tuple[Tissue, np.ndarray]]]
"""For each patient: their slides, each with the boxes of its squares."""

_CUT_AT_ONCE = 64


def for_outcomes(recipe: Recipe) -> Recipe:
    """Any patch recipe serves: its classes become the two labels."""
    model = recipe.model.model_copy(update={"classes": ["event_free", "event"], "roles": {}})
    return recipe.model_copy(update={"model": model, "class_weights": {}, "labels": {}, "teacher": None})


def _cut(slide: Tissue, boxes: np.ndarray, model: Description) -> np.ndarray:
    with store_for(slide.tiles, model.mpp) as store:
        return cut_patches(store, boxes, model.input_px)


class OutcomeLessons:
    """Each crop is of a patient drawn by their weight, so that a large slide counts for no more."""

    def __init__(self, recipe: Recipe, places: Places, lesson: Labelled) -> None:
        self.recipe, self.places, self.lesson = recipe, places, lesson
        self.task, self.chances = PatchTask(recipe, None), lesson.balanced() / 2

    def _crop(self, patient: str, rng: np.random.Generator) -> np.ndarray:
        sizes = np.array([len(boxes) for _, boxes in self.places[patient]])
        slide, boxes = self.places[patient][rng.choice(len(sizes), p=sizes / sizes.sum())]
        pixels = _cut(slide, boxes[rng.integers(len(boxes), size=1)], self.recipe.model)[0]
        return augment(self.task.turn(pixels, rng), rng, self.recipe)

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.recipe.seed, number])
        rows = rng.choice(len(self.chances), self.recipe.batch, p=self.chances)
        crops = [self._crop(self.lesson.patients[row], rng) for row in rows]
        return np.stack(crops), self.lesson.case[rows].astype(np.int64)

    def validation(self) -> list[tuple[np.ndarray, ...]]:
        """None: to stop by the patients who are left out would let their outcomes into their own features."""
        return []

    def loss(self, network: torch.nn.Module, *batch: torch.Tensor) -> torch.Tensor:
        return self.task.loss(network, *batch)


class NetworkLearner:
    """Its models are folders. What `workshop` holds from a stopped job is taken up again."""

    def __init__(
        self,
        slides: Sequence[Tissue],
        model: Description,
        recipe: Recipe | None,
        device: Device,
        workshop: Path,
        spread: Spread,
    ) -> None:
        self.slides, self.model, self.side_um = slides, model, model.patch_px * model.mpp
        self.recipe, self.device, self.workshop = recipe, device, workshop
        found = spread([partial(slide.boxes, self.side_um) for slide in slides])
        self.places: Places = by_patient(
            {patient: (slide, boxes) for patient, boxes in own.items()}
            for slide, own in zip(slides, found, strict=True)
        )
        self._loaded: dict[Path, Model] = {}

    def survey(self) -> Collection[str]:
        return self.places

    def learn(self, division: Division) -> list[Path]:
        folders = [self.workshop / f"network-{number + 1}" for number in range(len(division.lessons))]
        for folder, lesson in zip(folders, division.lessons, strict=True):
            if not (folder / CARD).is_file():
                print(f"Fine-tuning {folder.name} of {len(folders)}.", flush=True)
                self._train(lesson, folder)
        return folders

    def _train(self, lesson: Labelled, folder: Path) -> None:
        assert self.recipe
        recipe = for_outcomes(self.recipe)
        network, state = first_network(recipe), folder.with_suffix(".state")
        folder.mkdir(parents=True, exist_ok=True)
        fit(network, OutcomeLessons(recipe, self.places, lesson), recipe, self.device, checkpoint=state)
        write_weights(network, folder)
        card = patch_card(recipe, [], "outcome")
        cohort = Credit(name=f"{OUTCOMES_CREDIT} {np.count_nonzero(lesson.weight)} patients")
        write_card(folder, card.model_copy(update={"precision": "float32", "data": [cohort, *card.data]}))
        state.unlink()

    def _probabilities(self, slide: Tissue, boxes: np.ndarray, folder: Path) -> np.ndarray:
        if folder not in self._loaded:
            self._loaded[folder] = load_model(folder, self.device)
        parts = (boxes[start : start + _CUT_AT_ONCE] for start in range(0, len(boxes), _CUT_AT_ONCE))
        return np.vstack([classify(self._loaded[folder], _cut(slide, one, self.model))[0] for one in parts])[
            :, 1
        ]

    def count(self, models: Mapping[str, Sequence[Path]]) -> dict[str, np.ndarray]:
        def counts(slide: Tissue, boxes: np.ndarray, folders: Sequence[Path]) -> np.ndarray:
            return count_patches(np.column_stack([self._probabilities(slide, boxes, one) for one in folders]))

        return add_up(
            [{name: counts(*place, models[name])} for name, places in self.places.items() for place in places]
        )

    def score(self, slide: Tissue, patient: str, model: Path) -> Squares | None:
        boxes = next((boxes for one, boxes in self.places[patient] if one is slide), None)
        return None if boxes is None else Squares(boxes, self._probabilities(slide, boxes, model))

    def explain(self, slide: Tissue, patient: str, model: Path, event: bool) -> bytes | None:
        squares = self.score(slide, patient, model)
        return squares and explain_patch(model, slide, squares, event)

    def keep(self, model: Path, folder: Path) -> Tuned:
        (folder / NETWORK).mkdir()
        for name in (CARD, WEIGHTS):
            shutil.copyfile(model / name, folder / NETWORK / name)
        return Tuned(hash=hash_network(model))
