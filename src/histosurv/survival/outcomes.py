"""Follow-up as arrays, and the rules on how many events an analysis needs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

DAYS_PER_YEAR = 365.25
Z95 = 1.959963984540054
MIN_EVENTS = 10
MIN_EVENTS_PER_TERM = 5
AMPLE_EVENTS_PER_TERM = 10


class Declined(Exception):
    """The data cannot support an analysis. This is a result: the reason is reported and the rest goes on."""


@dataclass(frozen=True)
class Outcomes:
    """Days of follow-up, and whether each ended in the event."""

    time: np.ndarray
    event: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.time[rows], self.event[rows])

    def __len__(self) -> int:
        return len(self.time)

    @property
    def events(self) -> int:
        return int(self.event.sum())

    def counts(self) -> dict[str, int]:
        return {"n": len(self), "events": self.events}

    def structured(self) -> np.ndarray:
        """As scikit-survival takes them."""
        from sksurv.util import Surv  # slow, and a report of measures alone imports this module

        return Surv.from_arrays(self.event, self.time)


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
