"""Whether fine-tuning helped on held-out patients, and going back to the first model where it did not."""

import json
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

from histosurv.models.card import Description, model_files, read_card

ADAPTATION = "adaptation.json"
SET_ASIDE = "fine-tuned"
# For region, cell and patch models; and for cell models where only some nuclei are marked.
_JUDGED_BY = ("dice_", "f1_", "marked_recall")
# What the rest of a run expects of the model, from its recipe.
_INTERFACE = {"classes", "mpp", "max_mpp", "patch_px"}


def read_adaptation(model: Path) -> dict[str, Any] | None:
    return json.loads((model / ADAPTATION).read_bytes()) if (model / ADAPTATION).is_file() else None


def write_adaptation(model: Path, record: dict[str, Any]) -> None:
    (model / ADAPTATION).write_text(json.dumps(record, indent=1, ensure_ascii=False), "utf-8")


def held_out_scores(record: dict[str, Any]) -> dict[str, float] | None:
    """One figure for `before` and one for `after`: the mean over classes, and then over datasets."""
    shared = [
        (one, metrics)
        for one in record["datasets"].values()
        if (
            metrics := [
                name for name in one["before"] if name.startswith(_JUDGED_BY) and name in one["after"]
            ]
        )
    ]
    if not shared:
        return None
    return {
        side: round(fmean(fmean(one[side][name] for name in metrics) for one, metrics in shared), 3)
        for side in ("before", "after")
    }


def keep_better(model: Path, start: Path, wanted: Description) -> None:
    """If `start` did better and can serve as `wanted`, it takes the folder, and the other a subfolder."""
    record = read_adaptation(model)
    if not record or "used" in record:
        return
    scores = held_out_scores(record)
    fits = read_card(start).model_dump(include=_INTERFACE) == wanted.model_dump(include=_INTERFACE)
    goes_back = bool(fits and scores and scores["after"] < scores["before"])
    if goes_back:
        (model / SET_ASIDE).mkdir()
        for path in model_files(model):
            path.rename(model / SET_ASIDE / path.name)
        for path in model_files(start):
            shutil.copyfile(path, model / path.name)
    write_adaptation(model, record | {"scores": scores, "used": "start" if goes_back else "fine-tuned"})
