"""Overviews drawn by the law of Beer and Lambert, on a grid of 8 µm."""

import numpy as np

CELL_UM = 8.0
GLASS = (243, 243, 243)

# Optical densities in red, green and blue.
STROMA = (0.08, 0.28, 0.15)
PALE_STROMA = (0.015, 0.05, 0.025)
LYMPHOCYTES = (0.6, 0.82, 0.4)
BLOOD = (0.15, 0.8, 0.75)
DAB = (0.35, 0.7, 0.95)
COUNTERSTAIN = (0.06, 0.06, 0.045)
INKS = {"green": (0.8, 0.25, 0.45), "blue": (0.9, 0.45, 0.1), "black": (0.9, 0.9, 0.88)}


def box(top, bottom, left, right, shape=(200, 300)):
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def disc(row, column, radius, shape=(200, 300)):
    y, x = np.indices(shape)
    return np.hypot(y - row, x - column) < radius


def draw(grainy=(), smooth=(), glass=GLASS, shape=(200, 300)):
    """Layers are (mask, density). Tissue is grainy; ink and shadows are smooth."""
    rng = np.random.default_rng(0)
    density = np.zeros((*shape, 3))
    for mask, stain in grainy:
        density += (mask * rng.uniform(0.7, 1.3, shape))[..., None] * stain
    for mask, stain in smooth:
        density += mask[..., None] * np.array(stain)
    light = np.array(glass) * 10**-density + rng.normal(0, 0.4, density.shape)
    return light.round().clip(0, 255).astype(np.uint8)
