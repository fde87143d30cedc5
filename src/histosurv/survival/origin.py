"""Which networks and settings made a model's slide measures, and whether a new project's are the same.

A project's origin (`runs.steps.origin`) has `models`, a hash for each key, and sections of its config.
"""

import json
from collections.abc import Sequence
from typing import Any

from histosurv.cohort_sheet.row import stain_key
from histosurv.config import Config
from histosurv.measures.columns import stain_types
from histosurv.models.settings import ANY_IHC
from histosurv.settings import merged

Origin = dict[str, Any]
_UNTRAINED = "still to be trained"
_BORDER = ["margin_um", "min_tumor_mm2", "min_focus_mm2"]


def origin_of(columns: Sequence[str], origin: Origin) -> Origin:
    """The part of a project's origin that these measures depend on."""
    models: dict[str, str | None] = {}
    sections: Origin = {name: origin[name] for name in ("qc", "cores") if name in origin}
    for column in columns:
        keys, settings = _needs(column, origin)
        models |= {key: _model(origin, key) for key in keys}
        for name, fields in settings.items():
            chosen = {key: one for key, one in origin.get(name, {}).items() if not fields or key in fields}
            sections[name] = sections.get(name, {}) | chosen
    return {"format": 2, "models": models} | sections


def _needs(column: str, origin: Origin) -> tuple[list[str], dict[str, list[str]]]:
    """Keys of models; and sections, each with the fields that matter, or with none if all do."""
    if column.startswith(("plh_", "bow_")):
        settings = origin.get("pathomics", {})
        # A fine-tuned network cuts its own patches. How a model learned does not matter once it is frozen.
        models = [] if settings.get("recipe") else ["pathomics"]
        pooled = ["patch_um"] if models and settings.get("source") == "outcome" else []
        sections = {"pathomics": ["source", "region", "min_share", *pooled]}
        if settings.get("region") == "predicted":
            return [*models, "tissue"], sections | {"til": _BORDER}
        return models, sections
    if column.startswith(("dab_", "positive_")):
        return [], {"dab": []}
    measure, stain = _without_stain(column)
    if measure in ("slides", "cores", "tissue_mm2", "measured_mm2"):
        return [], {}
    if measure.startswith("ratio_") or measure.endswith("_patch_mm2"):
        return [f"patches{stain}"], {"ratios": []}
    models, til = [f"tissue{stain}", f"cells{stain}"], [*_BORDER, "min_stroma_mm2"]
    if measure.startswith("grade"):
        return [*models, f"grades{stain}"], {"til": [*til, "scale_per_mm2"], "grades": []}
    if measure.startswith("til_score"):
        til.append("scale_per_mm2")
    if measure == "til_area_percent":
        til.append("lymphocyte_um2")
    return models, {"til": til}


def _without_stain(column: str) -> tuple[str, str]:
    """The measure, and what follows the role in its model's key: nothing for H&E."""
    measures = stain_types("HE", ["til", "ratios"], {"HE": {"cells": "", "patches": ""}})
    start, _, stain = column.rpartition("_")
    measure = start.removesuffix("_stain")
    return (measure, f".{stain}") if column not in measures and measure in measures else (column, "")


def _model(origin: Origin, key: str) -> str | None:
    """The hash of the model that does this work, under whichever key the project has it."""
    role, _, stain = key.partition(".")
    models = {tuple(map(stain_key, name.partition(".")[::2])): one for name, one in origin["models"].items()}
    stand_in = ("patches", "he") if key == "pathomics" else (role, stain_key(ANY_IHC if stain else ""))
    return models.get((role, stain_key(stain)), models.get(stand_in))


def differences(frozen: Origin, project: Origin) -> list[str]:
    """Each way in which a project's measures are not made as a frozen model's were.

    A model whose hash is None is still to be trained, and is compared only afterwards.
    """
    project, defaults = json.loads(json.dumps(project)), Config().model_dump(mode="json")
    project["models"] = {key: one or _UNTRAINED for key, one in project["models"].items()}
    pairs = {f"models.{key}": (then, _model(project, key)) for key, then in frozen["models"].items()}
    lines = []
    if "til" in frozen and "min_focus_mm2" not in frozen["til"]:
        lines.append(
            "histosurv 0.2 scored all stroma near tumour, and this version only that within the tumour's "
            "border, which no setting undoes, so run the model's own project again to fit it anew"
        )
    for name in [name for name in frozen if name not in ("format", "models")]:
        if name in project:
            # A file without `format` has whole sections, in which a setting added since had its default.
            then = frozen[name] if "format" in frozen else merged(defaults[name], frozen[name])
            keys = [key for key in then if key in frozen[name] or key in project[name]]
            pairs |= {f"{name}.{key}": (then[key], project[name].get(key)) for key in keys}
        elif name != "cores":
            lines.append(f"it used `{name}` measures, which this project does not make")
    changed = {where: pair for where, pair in pairs.items() if pair[1] not in (pair[0], _UNTRAINED)}
    return lines + [
        f"{where} was {json.dumps(then)} and is {json.dumps(now)}" for where, (then, now) in changed.items()
    ]
