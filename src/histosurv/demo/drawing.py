"""A drawn H&E section: nests of carcinoma in fibrous stroma, with a chosen density of lymphocytes."""

from dataclasses import dataclass

import cv2
import numpy as np

MPP = 0.5
GLASS = 243
_STAINS = np.array([[0.68, 0.80, 0.32], [0.10, 0.72, 0.30]], np.float32).T


@dataclass(frozen=True)
class Section:
    pixels: np.ndarray
    tumor: np.ndarray
    stroma: np.ndarray
    lymphocytes: np.ndarray
    """x and y of each."""


def draw_section(shape: tuple[int, int], lymphocytes_per_mm2: float, rng: np.random.Generator) -> Section:
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    tissue = (x**4 + y**4).astype(np.float32) + 0.07 * noise(shape, 160, rng) < 0.62
    nests = noise(shape, 230, rng)
    edge = np.quantile(nests[::8, ::8][tissue[::8, ::8]], rng.uniform(0.5, 0.6))
    tumor, stroma = tissue & (nests > edge), tissue & (nests <= edge)
    # Fibres and fibroblasts run along the nests' edges.
    along = cv2.phase(-cv2.Sobel(nests, -1, 0, 1), cv2.Sobel(nests, -1, 1, 0), angleInDegrees=True)

    haematoxylin, eosin = _fibres(stroma, along, rng)
    grain = noise(shape, 3, rng)
    haematoxylin = np.where(tumor, 0.36 + 0.07 * noise(shape, 14, rng) + 0.04 * grain, haematoxylin)
    eosin = np.where(tumor, 0.55 + 0.09 * noise(shape, 10, rng) + 0.05 * grain, eosin)
    nuclei = np.zeros(shape, np.uint8)
    for point in scatter(tissue & (nests > edge + 0.03), 23, 1.0, rng):
        _tumor_nucleus(nuclei, point, rng)
    for point in scatter(stroma, 50, 0.5, rng):
        size = (rng.uniform(18, 30), rng.uniform(4, 6))
        ellipse(nuclei, point, size, along[point[1], point[0]] + rng.normal(0, 10), rng.uniform(90, 130))
    spacing = 17
    lymphocytes = scatter(stroma, spacing, lymphocytes_per_mm2 * (spacing * MPP / 1000) ** 2, rng)
    for point in lymphocytes:
        ellipse(nuclei, point, rng.uniform(9.5, 12, 2), rng.uniform(0, 180), rng.uniform(185, 225))

    chromatin = nuclei * (1 + 0.17 * grain) / np.float32(100)
    stains = cv2.merge(
        [np.where(nuclei, chromatin, haematoxylin), np.where(nuclei, 0.45, eosin).astype(np.float32)]
    )
    density = cv2.transform(stains, _STAINS * np.exp(rng.normal(0, 0.07, 2)))
    density = cv2.GaussianBlur(density * tissue[..., None], (0, 0), 0.7)
    return Section(
        cv2.convertScaleAbs(np.exp(-np.maximum(density, 0)), alpha=GLASS), tumor, stroma, lymphocytes
    )


def noise(shape: tuple[int, ...], scale: int, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal((shape[0] // scale + 2, shape[1] // scale + 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def scatter(where: np.ndarray, spacing: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """A share of the points of a jittered grid, so that they seldom overlap."""
    grid = (
        np.mgrid[0 : where.shape[1] - spacing : spacing, 0 : where.shape[0] - spacing : spacing]
        .reshape(2, -1)
        .T
    )
    grid[:, 0] += (grid[:, 1] // spacing % 2) * (spacing // 2)
    points = grid + rng.integers(0, spacing // 2, grid.shape)
    return points[where[points[:, 1], points[:, 0]] & (rng.random(len(points)) < share)]


def ellipse(
    canvas: np.ndarray,
    centre: np.ndarray,
    size: tuple[float, float] | np.ndarray,
    angle: float,
    level: float,
) -> None:
    cv2.ellipse(
        canvas, (tuple(map(float, centre)), tuple(map(float, size)), float(angle)), (float(level),), -1
    )


def _tumor_nucleus(canvas: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    """Large and uneven in size, with a dark rim, a pale inside and a nucleolus."""
    size = rng.lognormal(np.log(17), 0.18) * np.array([rng.uniform(1.1, 1.45), 1])
    angle, depth = rng.uniform(0, 180), rng.uniform(60, 115)
    ellipse(canvas, centre, size, angle, depth + 45)
    ellipse(canvas, centre, size - 3, angle, depth)
    ellipse(canvas, centre + rng.normal(0, 2, 2), rng.uniform(2, 4.5, 2), 0, 190)


def _fibres(stroma: np.ndarray, along: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    collagen = np.full(stroma.shape, 40, np.uint8)
    for point in rng.permutation(scatter(stroma, 8, 1.0, rng)):
        size = (rng.uniform(25, 70), rng.uniform(1.5, 5))
        level = rng.uniform(8, 25) if rng.random() < 0.25 else rng.uniform(45, 95)
        ellipse(collagen, point, size, along[point[1], point[0]] + rng.normal(0, 9), level)
    eosin = collagen * (1 + 0.12 * noise(stroma.shape, 40, rng)) / np.float32(100)
    return 0.14 * eosin, eosin
