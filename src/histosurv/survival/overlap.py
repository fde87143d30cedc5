"""Finds, in a validation cohort, the patients that a frozen model learned from."""

import hashlib

import numpy as np
import pandas as pd

from histosurv.survival.outcomes import Outcomes
from histosurv.tables.names import fold

CHANCE = 1e-4


def _digest(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()


def fingerprints(inputs: pd.DataFrame, time: np.ndarray) -> list[str]:
    """For each patient: a hash of the id, then one digit each for the time and for the inputs.

    The digits tell whether two cohorts mean the same people by their ids. One digit gives no value away.
    """
    prints = []
    for one, days, values in zip(map(fold, inputs.index), time, inputs.to_numpy(object), strict=True):
        cells = [f"{cell:.4g}" if isinstance(cell, int | float) else fold(cell) for cell in values]
        prints.append(_digest(one)[:12] + _digest(one, round(days))[0] + _digest(one, *cells)[0])
    return prints


def _tell_apart(table: pd.DataFrame) -> bool:
    """Whether two patients seldom agree in these columns by chance."""
    return bool((table.value_counts(normalize=True, dropna=False) ** 2).sum() < 0.25)


def shared_ids(learned_from: list[str], inputs: pd.DataFrame, time: np.ndarray) -> tuple[np.ndarray, bool]:
    """Who has the id of a training patient; and whether those are the same people or only numbered alike."""
    known, prints = {one[:-2]: one for one in learned_from}, fingerprints(inputs, time)
    shared = [(one, known[one[:-2]]) for one in prints if one[:-2] in known]
    digits = [-2, -1] if len(inputs.columns) and _tell_apart(inputs.astype(str)) else [-2]
    agreeing = max(sum(new[digit] == old[digit] for new, old in shared) for digit in digits)
    return np.array([one[:-2] in known for one in prints], dtype=bool), 2 * agreeing > len(shared)


def holds_all_events(learned_times: list[float], outcomes: Outcomes) -> bool:
    """Whether every event time of a model recurs, and their neighbours show that this is no chance."""
    times, learned = np.unique(outcomes.time[outcomes.event].round(6)), np.round(learned_times, 6)
    if len(times) < 2 or not np.isin(learned, times).all():
        return False
    step = np.diff(times).min()
    gaps = np.abs(np.r_[learned - step, learned + step][:, None] - times).min(1)
    return bool(np.mean(gaps < step / 2) ** len(learned) < CHANCE)
