"""The ways in which another laboratory's slide could differ: stain, exposure, focus and compression."""

from typing import cast

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from histosurv.training.recipe import Recipe

# Optical densities of haematoxylin and eosin (Ruifrok and Johnston 2001), and what is left over.
_HAEMATOXYLIN, _EOSIN = np.array([0.65, 0.70, 0.29]), np.array([0.07, 0.99, 0.11])
_STAINS = np.stack([_HAEMATOXYLIN, _EOSIN, np.cross(_HAEMATOXYLIN, _EOSIN) / 0.65], axis=1)
# Densities are whole numbers of small steps, so that two look-ups stand in for the logarithm and the power.
_STEPS = 512
_DENSITY = np.rint(-np.log((np.arange(256) + 1) / 256) * _STEPS).astype(np.uint16)
_DENSITIES = np.arange(8 * _STEPS, dtype=np.float32) / _STEPS
# Brightness, magenta against green, and red against blue.
_OPPONENT = np.array([[1, 1, 1], [1, -2, 1], [1, 0, -1]]) / np.sqrt([[3], [6], [2]])
_GLASS_BRIGHTNESS = 220 * 3**0.5


def stain_augment(pixels: np.ndarray, rng: np.random.Generator, spread: float = 1.0) -> np.ndarray:
    # A thin or faded section has less of both stains, and a thick one more.
    strength = np.exp(spread * (rng.normal(0, [0.18, 0.28, 0.3]) + rng.normal(-0.03, 0.22)))
    stains = _STAINS + spread * rng.normal(0, 0.07, (3, 3))
    # Some eosin is taken up everywhere that haematoxylin is, and the other way round.
    bleed = np.eye(3) + spread * rng.uniform(-0.1, 0.25, (3, 3)) * [[0, 0.6, 0], [1.6, 0, 0], [0, 0, 0]]
    mixing = stains @ bleed @ np.diag(strength) @ np.linalg.inv(_STAINS)
    density = cv2.transform(cv2.LUT(pixels, _DENSITY), mixing)
    contrast = float(np.exp(rng.normal(0, 0.15 * spread)))
    light = np.rint(255 * np.exp(-(_DENSITIES**contrast))).astype(np.uint8)
    light = light.take(cast(NDArray[np.uint16], density), mode="clip")
    return cv2.transform(light, np.diag(np.exp(rng.normal(0, 0.03 * spread, 3))))


def scanner_augment(pixels: np.ndarray, rng: np.random.Generator, coarsest: float) -> np.ndarray:
    """Another scanner's sharpness and JPEG. `coarsest` is the most by which its pixels may be larger."""
    size = pixels.shape[1::-1]
    shrink = 1 / rng.triangular(1, coarsest, coarsest) if coarsest > 1 and rng.random() < 0.35 else 1
    if shrink < 1:
        pixels = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    draw = rng.random()
    if draw < 0.15 and shrink == 1:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.3, 0.9))
    elif draw > 0.7:
        amount = rng.uniform(0.2, 1.2)
        pixels = cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), 1.0), -amount, 0)
    if rng.random() < 0.3:
        encoded = simplejpeg.encode_jpeg(pixels, int(rng.integers(50, 95)), colorsubsampling="420")
        pixels = simplejpeg.decode_jpeg(encoded)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC) if shrink < 1 else pixels


def match_colours(pixels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Toward the mean and spread of another crop's tissue (Reinhard et al. 2001), so that colour is no cue.

    Brightness goes half of the way, as it also tells dense tissue from loose.
    """
    moments = []
    for image in (pixels, other):
        sample = image[::4, ::4].reshape(-1, 3) @ _OPPONENT.T
        tissue = sample[sample[:, 0] < _GLASS_BRIGHTNESS]
        if len(tissue) < len(sample) / 10:
            return pixels
        moments.append((tissue.mean(axis=0), tissue.std(axis=0) + 1))
    (mean, spread), (other_mean, other_spread) = moments
    share = np.array([0.5, 1, 1])
    gain = np.clip(other_spread / spread, 0.5, 2) ** (share * 0.7)
    shift = mean + share * (other_mean - mean) - gain * mean
    return cv2.transform(pixels, _OPPONENT.T @ np.column_stack([gain[:, None] * _OPPONENT, shift]))


def augment(pixels: np.ndarray, rng: np.random.Generator, recipe: Recipe) -> np.ndarray:
    if recipe.stain_jitter and rng.random() < 0.85:
        pixels = stain_augment(pixels, rng, recipe.stain_jitter)
    return (
        scanner_augment(pixels, rng, recipe.model.max_mpp / recipe.model.mpp)
        if recipe.scanner_jitter
        else pixels
    )
