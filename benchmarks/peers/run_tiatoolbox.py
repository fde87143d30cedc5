"""One slide through TIAToolbox. It compiles only for a GPU, and its engines choose the reader themselves."""

from argparse import Namespace

import numpy as np
from shared import MPP, PATCH_PX, enter, load_network


def predict(given: Namespace) -> tuple[np.ndarray, np.ndarray]:
    import logging

    import torch
    import zarr
    from tiatoolbox.models.engine.patch_predictor import PatchPredictor
    from tiatoolbox.models.models_abc import ModelABC

    logging.disable(logging.WARNING)
    network = load_network(given.network)

    class Classifier(ModelABC):
        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            return network(pixels)

        @staticmethod
        @torch.inference_mode()
        def infer_batch(model: torch.nn.Module, batch_data: torch.Tensor, *, device: str) -> np.ndarray:
            return model(batch_data).numpy()

        @staticmethod
        def postproc(image: np.ndarray) -> np.ndarray:
            return image.argmax(axis=-1)

    stored = PatchPredictor(Classifier(), given.batch, given.workers, device="cpu", verbose=False).run(
        [given.slide],
        input_resolutions=[{"units": "mpp", "resolution": MPP}],
        patch_input_shape=(PATCH_PX, PATCH_PX),
        patch_mode=False,
        save_dir=given.output / "predictions",
        output_type="zarr",
        return_probabilities=True,
    )
    group = zarr.open(stored[given.slide], mode="r")
    return group["coordinates"][:, :2], group["probabilities"][:]


if __name__ == "__main__":
    enter(predict, ["openslide"], workers=2)
