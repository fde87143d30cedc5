"""Follow-up as arrays, and the rules on how many events an analysis needs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

DAYS_PER_YEAR = 365.25
FROM_ORIGIN = -1.0
Z95 = 1.959963984540054
MIN_EVENTS = 10
MIN_EVENTS_PER_TERM = 5
AMPLE_EVENTS_PER_TERM = 10
IMPUTATIONS = 40


class Declined(Exception):
    """The data cannot support an analysis. This is a result: the reason is reported and the rest goes on."""


@dataclass(frozen=True)
class Outcomes:
    """Days of follow-up, and whether each ended in the event."""

    time: np.ndarray
    event: np.ndarray
    stratum: np.ndarray | None = None
    """A code for each patient. Only patients who share it are ever compared with each other."""
    entry: np.ndarray | None = None
    """The day after which each patient is at risk; FROM_ORIGIN for those at risk on day 0 too."""
    competing: np.ndarray | None = None
    """Whose follow-up ended in another event that rules this one out."""

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, **{name: one[rows] for name, one in vars(self).items() if one is not None})

    def __len__(self) -> int:
        return len(self.time)

    @property
    def events(self) -> int:
        return int(self.event.sum())

    @property
    def ended(self) -> np.ndarray:
        """Who is not censored."""
        return self.event if self.competing is None else self.event | self.competing

    def counts(self) -> dict[str, int]:
        return {"n": len(self), "events": self.events}

    def strata(self) -> list[np.ndarray]:
        """The rows of each stratum."""
        if self.stratum is None:
            return [np.arange(len(self))]
        return [np.flatnonzero(self.stratum == code) for code in np.unique(self.stratum)]

    def within(self, groups: np.ndarray) -> Self:
        """Stratified by these codes too."""
        codes = groups if self.stratum is None else self.stratum * (groups.max() + 1) + groups
        return replace(self, stratum=codes)

    def unstratified(self) -> Self:
        return replace(self, stratum=None)

    def at_risk(self, days: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """How many patients, or what weight of them, could have the event on each of these days."""
        weights = np.ones(len(self)) if weights is None else weights
        waiting = 0 if self.entry is None else _weight_from(self.entry, weights, days)
        return _weight_from(self.time, weights, days) - waiting

    @property
    def plain(self) -> bool:
        """Whether a risk set is everyone still followed, as most of scikit-survival assumes."""
        return self.stratum is None and self.entry is None

    def structured(self) -> np.ndarray:
        """As scikit-survival takes them."""
        from sksurv.util import Surv  # slow, and a report of measures alone imports this module

        return Surv.from_arrays(self.event, self.time)


def _weight_from(times: np.ndarray, weights: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The weight of the times on or after each day."""
    order = np.argsort(times)
    return np.r_[weights[order][::-1].cumsum()[::-1], 0][np.searchsorted(times[order], days)]


def require_events(events: int, terms: int = 0) -> None:
    """Decline below 10 events, or below 5 for each term of an unpenalised fit."""
    if events < MIN_EVENTS:
        raise Declined(f"too few events: {events}, where at least {MIN_EVENTS} are needed")
    if events < MIN_EVENTS_PER_TERM * terms:
        raise Declined(
            f"too few events: {events} for {terms} terms, where {MIN_EVENTS_PER_TERM} a term are needed; "
            "name fewer covariates or merge levels"
        )


def step_at(
    times: np.ndarray, values: np.ndarray, at: np.ndarray | float, start: float, *, before: bool = False
) -> np.ndarray:
    """A right-continuous step function, never interpolated; with `before`, its value just before `at`."""
    return np.r_[start, values][np.searchsorted(times, at, side="left" if before else "right")]
