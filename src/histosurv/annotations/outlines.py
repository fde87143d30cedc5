"""What an annotation file holds, whichever viewer saved it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from histosurv.annotations.settings import Role

MAX_COORDINATE_PX = 1e9
# A hand does not end a loop exactly where it began.
_LARGEST_GAP_SHARE = 0.1

RoleOf = Callable[[str], Role | None]


@dataclass(frozen=True)
class Outline:
    """What the shells enclose and no hole does. A ring is an (n, 2) array of x, y, and may cross itself."""

    shells: list[np.ndarray]
    holes: list[np.ndarray] = field(default_factory=list)


@dataclass(frozen=True)
class Drawn:
    """An outline as a viewer saved it, before the settings give it a meaning."""

    outline: Outline
    class_name: str = ""
    labels: tuple[str, ...] = ()
    """Free text, such as the object's name. It counts only without a class, and only if it names one."""
    alone: bool = True
    """False for one part of an object that has several."""


@dataclass(frozen=True)
class Marked:
    """Points as a viewer saved them: placed by hand, or the centres of detections."""

    points: np.ndarray
    class_name: str = ""
    labels: tuple[str, ...] = ()
    detected: bool = False


@dataclass(frozen=True)
class Annotations:
    """The outlines of one file by role, in level-0 pixels as the viewer saved them."""

    source: str
    relative_to_bounds: bool
    """True if (0, 0) is the corner of the slide's bounds, as in QuPath; False if it is that of level 0."""
    outlines: dict[Role, list[Outline]]
    """A role that the file says nothing about is absent. An empty list of tumour says that there is none."""
    notes: list[str] = field(default_factory=list)
    exported: bool = False
    """Whether this is our own export, edited."""


def ring(vertices: Any) -> np.ndarray:
    """Pairs of numbers as a ring. Raises ValueError on anything else."""
    points = np.array(vertices, dtype=np.float64)
    if points.size == 0:
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] < 2 or not (np.abs(points[:, :2]) < MAX_COORDINATE_PX).all():
        raise ValueError("an outline has a vertex that is not a pair of pixel positions")
    return points[:, :2]


def is_closed(line: np.ndarray) -> bool:
    """Whether the gap between a line's ends is small beside its length."""
    length = np.linalg.norm(np.diff(line, axis=0), axis=1).sum()
    return len(line) >= 4 and bool(np.linalg.norm(line[-1] - line[0]) < _LARGEST_GAP_SHARE * length)


def rectangle(corners: np.ndarray) -> np.ndarray:
    """The upright rectangle around some points."""
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def centre(corners: np.ndarray) -> np.ndarray:
    """The middle of that rectangle, as a (1, 2) array. Unlike their mean, it ignores crowded vertices."""
    return (corners.min(axis=0, keepdims=True) + corners.max(axis=0, keepdims=True)) / 2
