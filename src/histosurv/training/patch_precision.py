"""Whether a patch model may run in int8: decided once, when it is trained."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np

from histosurv.inference.patches import classify
from histosurv.models.card import INT8, read_card
from histosurv.models.engine import load_model
from histosurv.models.network import load_network
from histosurv.training.batches import Batches
from histosurv.training.quantize import suits_int8, write_int8

MOST_SHIFT = 0.03
"""The share of probability that int8 may move between classes, on average."""
_TRIAL_PATCHES = 128
_LOG = logging.getLogger(__name__)


def choose_precision(
    folder: Path, batches: Batches, calibration: Iterable[np.ndarray]
) -> Literal["int8", "float32"]:
    """Leaves the int8 network in the folder if it answers as the float one does."""
    card = read_card(folder)
    network = load_network(folder, card)
    if card.architecture.kind == "hybrid" or not suits_int8(network):
        return "float32"
    numbers = range(batches.recipe.steps, batches.recipe.steps - (-_TRIAL_PATCHES // batches.recipe.batch))
    trial = np.concatenate([batch[0] for batch in batches.validation() or [batches[n] for n in numbers]])
    exact, _ = classify(load_model(folder, "cpu", "float32"), trial)
    try:
        write_int8(network, card, calibration, folder / INT8)
        rounded, _ = classify(load_model(folder, "cpu", "int8"), trial)
    except Exception as error:  # noqa: BLE001 - exporter, quantizer and runtime share no base class
        reason = f"it cannot be made int8 ({type(error).__name__})"
    else:
        shift = np.abs(rounded - exact).sum(axis=1).mean() / 2
        if shift <= MOST_SHIFT:
            return "int8"
        reason = f"int8 moves {shift:.1%} of its probabilities"
    _LOG.warning("The CPU will run `%s` in float32, as %s.", card.name, reason)
    (folder / INT8).unlink(missing_ok=True)
    return "float32"
