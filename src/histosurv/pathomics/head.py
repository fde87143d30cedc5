"""The outcome head: a ridge-penalised linear discriminant on frozen embeddings.

All patches of a patient share one label, so the head needs only each patient's mean embedding and the
covariance of the patches. scikit-learn's estimators would go over every patch in each of the 156 fits of
a nested cross-validation; the tests hold this to its Ridge.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from histosurv.pathomics.labels import Division, Labelled
from histosurv.pathomics.trained import Head

MOST_SAMPLED = 200
"""Of one slide's squares, for the covariance. The mean, and later the features, use all."""
SLOPE = 1.7
"""Of the logit for each SD of the score, which spreads a normal score evenly over the 101 bins."""
_LEAST_VARIANCE = 0.1


@dataclass(frozen=True)
class Bag:
    """One patient's squares, as far as a head needs them."""

    size: int
    mean: np.ndarray
    spread: np.ndarray
    """`spread.T @ spread` is their covariance."""

    @classmethod
    def of(cls, embeddings: np.ndarray) -> Self:
        size, mean = len(embeddings), embeddings.mean(0, dtype=float)
        rows = np.sort(np.random.default_rng(0).permutation(size)[:MOST_SAMPLED])
        return cls(size, mean, ((embeddings[rows] - mean) / np.sqrt(len(rows))).astype(np.float32))

    @classmethod
    def joined(cls, bags: Sequence[Bag]) -> Bag:
        if len(bags) == 1:
            return bags[0]
        size = sum(bag.size for bag in bags)
        mean = np.average([bag.mean for bag in bags], axis=0, weights=[bag.size for bag in bags])
        rows = [np.vstack([bag.spread, bag.mean - mean]) * np.sqrt(bag.size / size) for bag in bags]
        return cls(size, mean, np.vstack(rows).astype(np.float32))


def fit_heads(bags: Mapping[str, Bag], division: Division, ridge: float) -> list[Head]:
    """A head for each lesson, from nothing but that lesson's patients."""
    spreads = (np.vstack([bags[patient].spread for patient in part]) for part in division.parts)
    within = [(rows.T @ rows).astype(float) for rows in spreads]
    return [
        _fit(
            np.array([bags[patient].mean for patient in lesson.patients]),
            np.sum([one for part, one in enumerate(within) if part != left_out], axis=0),
            lesson,
            ridge,
        )
        for left_out, lesson in enumerate(division.lessons)
    ]


def _fit(means: np.ndarray, within: np.ndarray, lesson: Labelled, ridge: float) -> Head:
    """The score has mean 0 and SD 1 over the training patches, with every patient counting alike.

    Neither is taken from the labels. A fitted intercept would fall whenever a patient with the event is
    held out, and a fitted slope would give each fold's histograms another width.
    """
    centre = means.mean(0)
    between = means - centre
    covariance = (within + between.T @ between) / len(means)
    variances = np.diag(covariance)
    weights = np.zeros(len(centre))
    if variances.any():
        contrast = (np.where(lesson.case, 1, -1) * lesson.balanced()) @ between
        # Without a floor, a channel that is nearly silent in training would shout on other slides.
        penalty = ridge * np.maximum(variances, _LEAST_VARIANCE * variances.mean())
        weights = solve(covariance + np.diag(penalty), contrast, assume_a="pos")
        weights *= SLOPE / (np.sqrt(weights @ covariance @ weights) or 1)
    return Head(weights=weights.tolist(), intercept=-weights @ centre)


def predict(heads: Sequence[Head], embeddings: np.ndarray) -> np.ndarray:
    """(squares, heads)."""
    weights = np.array([head.weights for head in heads])
    return expit(embeddings.astype(float) @ weights.T + [head.intercept for head in heads])
