"""One slide through WSInfer's functions, as its command line goes online when it is imported."""

import os
from argparse import Namespace

import numpy as np
from shared import MEAN, MPP, PATCH_PX, STD, enter


def predict(given: Namespace) -> tuple[np.ndarray, np.ndarray]:
    # Its model zoo makes a folder in the home folder on import.
    os.environ |= {"HOME": str(given.output), "WSINFER_FORCE_CPU": "1", "TQDM_DISABLE": "1"}
    from wsinfer.wsi import set_backend

    # Its other modules take the backend as they are imported.
    set_backend(given.reader)
    import pandas as pd
    from wsinfer.modellib.models import LocalModelTorchScript
    from wsinfer.modellib.run_inference import run_inference
    from wsinfer.patchlib import segment_and_patch_one_slide
    from wsinfer_zoo.client import ModelConfiguration, TransformConfigurationItem

    steps = {"Resize": {"size": PATCH_PX}, "ToTensor": None, "Normalize": {"mean": MEAN, "std": STD}}
    transform = [TransformConfigurationItem(*step) for step in steps.items()]
    config = ModelConfiguration("resnet18", 3, ["lymphocyte", "stromal", "tumor"], PATCH_PX, MPP, transform)
    model = LocalModelTorchScript(config, str(given.network))
    segment_and_patch_one_slide(given.slide, given.output, PATCH_PX, MPP)
    run_inference(given.slide.parent, given.output, model, given.batch, given.workers)
    table = pd.read_csv(given.output / "model-outputs-csv" / f"{given.slide.stem}.csv")
    corners = table[["minx", "miny"]].to_numpy() * PATCH_PX / table[["width"]].to_numpy()
    return corners, table.filter(like="prob_").to_numpy()


if __name__ == "__main__":
    enter(predict, ["openslide", "tiffslide"], workers=1)
