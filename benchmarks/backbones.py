"""Every backbone of the published methods builds, takes a training step and gives a Grad-CAM, untrained."""

import argparse
import time

import numpy as np
import torch

from histosurv.explain.grad_cam import grad_cam
from histosurv.training.fit import fit
from histosurv.training.patch_task import PatchTask
from histosurv.training.recipe import Recipe
from histosurv.training.train import first_network

# With a small input that each takes.
BACKBONES = {
    "vgg16": 32,
    "vgg19": 32,
    "torchvision:googlenet": 64,
    "inception_v3": 107,
    "resnet50": 64,
    "resnet101": 64,
    "densenet121": 64,
    "mobilenetv2_100": 64,
    "hrnet_w18": 64,
    "efficientnet_b0": 64,
    "convnext_tiny": 64,
    "vit_base_patch16_224": 32,
    "twins_pcpvt_base": 64,
    "twins_svt_base": 64,
    "crossvit_tiny_240": 120,
    "crossvit_base_240": 120,
    "swin_tiny_patch4_window7_224": 64,
    "coat_tiny": 64,
    "mobilevit_s": 64,
}


class TwoPatches:
    def __init__(self, recipe: Recipe) -> None:
        side = recipe.model.input_px
        self.pixels = np.random.default_rng(0).integers(256, size=(2, side, side, 3), dtype=np.uint8)
        self.loss = PatchTask(recipe, None).loss

    def __getitem__(self, number: int) -> tuple[np.ndarray, ...]:
        return self.pixels, np.arange(2)

    def validation(self) -> list[tuple[np.ndarray, ...]]:
        return []


def try_backbone(name: str) -> str:
    model = {"task": "patches", "classes": ["a", "b"], "mpp": 0.5, "patch_px": BACKBONES.get(name, 224)}
    recipe = Recipe(model=model | {"architecture": {"encoder": name}}, steps=1, checks=1)
    network, lessons = first_network(recipe), TwoPatches(recipe)
    first = next(network.encoder.parameters())
    before = first.detach().clone()
    (check,) = fit(network, lessons, recipe, "cpu")
    learned = first.grad is not None and bool(first.grad.any()) and not torch.equal(first, before)
    heat = grad_cam(network, lessons.pixels[:1].repeat(2, 0), [0, 1])
    millions = sum(weights.numel() for weights in network.parameters()) / 1e6
    return (
        f"{millions:6.1f} M weights, embedding {network.width:4}, loss {check.train_loss:.2f}, "
        f"first layer learned: {learned}, Grad-CAM drawn: {heat.max() > 0}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(BACKBONES))
    for name in parser.parse_args().names:
        start = time.process_time()
        print(f"{name:<30}{try_backbone(name)} ({time.process_time() - start:.1f} s)", flush=True)


if __name__ == "__main__":
    main()
