"""One slide through LazySlide. Its `compile` passes over a user's own network, and `amp` is not float32."""

from argparse import Namespace

import numpy as np
from shared import MPP, PATCH_PX, enter, load_network


def predict(given: Namespace) -> tuple[np.ndarray, np.ndarray]:
    if given.reader == "fastslide" and given.workers:
        raise SystemExit(
            "fastslide has threads of its own, and hangs in a forked worker. Set another reader."
        )
    import lazyslide
    from wsidata import open_wsi

    slide = open_wsi(given.slide, store=str(given.output / "slide.zarr"), reader=given.reader)
    lazyslide.pp.find_tissues(slide)
    lazyslide.pp.tile_tissues(slide, PATCH_PX, mpp=MPP)
    probabilities = lazyslide.tl.feature_extraction(
        slide,
        load_network(given.network),
        model_name="resnet18",
        device="cpu",
        batch_size=given.batch,
        num_workers=given.workers,
        pbar=False,
        return_features=True,
    )
    slide.write()
    return slide["tiles"].bounds[["minx", "miny"]].to_numpy() * slide.properties.mpp / MPP, probabilities


if __name__ == "__main__":
    enter(predict, ["fastslide", "openslide", "tiffslide"], workers=0)
