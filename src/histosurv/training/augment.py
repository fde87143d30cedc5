"""The ways in which another laboratory's slide could differ: stain, exposure, focus and compression."""

import cv2
import numpy as np
import simplejpeg

from histosurv.training.recipe import Recipe

# Optical densities of haematoxylin and eosin (Ruifrok and Johnston 2001), and what is left over.
_HAEMATOXYLIN, _EOSIN = np.array([0.65, 0.70, 0.29]), np.array([0.07, 0.99, 0.11])
_STAINS = np.stack([_HAEMATOXYLIN, _EOSIN, np.cross(_HAEMATOXYLIN, _EOSIN) / 0.65], axis=1)
# Densities are whole numbers of small steps, so that two look-ups stand in for the logarithm and the power.
_STEPS = 512
_DENSITY = np.rint(-np.log((np.arange(256) + 1) / 256) * _STEPS).astype(np.uint16)
_DENSITIES = np.arange(8 * _STEPS, dtype=np.float32) / _STEPS


def restain(pixels: np.ndarray, rng: np.random.Generator, spread: float = 1.0) -> np.ndarray:
    strength = np.exp(spread * rng.normal(0, [0.25, 0.3, 0.3]))
    stains = _STAINS + spread * rng.normal(0, 0.07, (3, 3))
    # Some eosin is taken up everywhere that haematoxylin is, and the other way round.
    bleed = np.eye(3) + spread * rng.uniform(-0.1, 0.25, (3, 3)) * [[0, 0.6, 0], [1.6, 0, 0], [0, 0, 0]]
    mixing = stains @ bleed @ np.diag(strength) @ np.linalg.inv(_STAINS)
    density = cv2.transform(cv2.LUT(pixels, _DENSITY), mixing)
    contrast = float(np.exp(rng.normal(0, 0.15 * spread)))
    light = np.rint(255 * np.exp(-(_DENSITIES**contrast))).astype(np.uint8).take(density, mode="clip")
    return cv2.transform(light, np.diag(np.exp(rng.normal(0, 0.03 * spread, 3))))


def rescan(pixels: np.ndarray, rng: np.random.Generator, coarsest: float) -> np.ndarray:
    """Another scanner's sharpness and JPEG. `coarsest` is the most by which its pixels may be larger."""
    size = pixels.shape[1::-1]
    draw = rng.random()
    if draw < 0.2 and coarsest > 1:
        shrink = 1 / rng.uniform(1, coarsest)
        small = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(small, size, interpolation=cv2.INTER_CUBIC)
    elif draw < 0.35:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 0.9))
    elif draw < 0.65:
        amount = rng.uniform(0.2, 1.2)
        pixels = cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), 1.0), -amount, 0)
    if rng.random() < 0.3:
        encoded = simplejpeg.encode_jpeg(pixels, int(rng.integers(50, 95)), colorsubsampling="420")
        pixels = simplejpeg.decode_jpeg(encoded)
    return pixels


def augment(pixels: np.ndarray, rng: np.random.Generator, recipe: Recipe) -> np.ndarray:
    if recipe.stain_jitter and rng.random() < 0.85:
        pixels = restain(pixels, rng, recipe.stain_jitter)
    return rescan(pixels, rng, recipe.model.max_mpp / recipe.model.mpp) if recipe.scanner_jitter else pixels
