"""Laying a map on the grid of a slide, in every way that it could lie.

A lost core is no evidence, as every array loses some. A core where the map has none is: such strays tell
the ways apart, and the fewer cores are lost, the more each stray says.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
from scipy.special import betaln

from histosurv.arrays.core_map import CoreMap
from histosurv.arrays.detect import Found
from histosurv.arrays.lattice import CLOSEST_LINES
from histosurv.arrays.orientation import Orientation

NEEDED_ODDS = 1000
STRAY_ODDS = 100
"""Against a whole core in a place that the map leaves empty."""
FRAGMENT_WEIGHT = 0.3
GAP_ODDS = {True: 2 * NEEDED_ODDS, False: 100}
"""Against a map's gaps not being the slide's, by whether it shows any. One that shows none may well leave
them out, so an empty row on the slide may be a gap, with the lost row at an edge."""
_MOST_ALIGNMENTS, _MOST_PAIRS, _MOST_KEPT = 20_000, 2_000_000, 200


class TooManyWaysError(Exception):
    """So few cores are left that the map lies on them in countless ways."""


@dataclass(frozen=True)
class Fit:
    positions: np.ndarray
    """For each core, its row in the map's table, or -1."""
    strays: float
    log_odds: float

    def conflicts(self, other: Fit) -> bool:
        both = (self.positions >= 0) & (other.positions >= 0)
        return bool((self.positions != other.positions)[both].any())


@dataclass(frozen=True)
class _MapAxis:
    """The map's rows, or columns, that are in use, in the order in which they lie on the scan."""

    of_position: np.ndarray
    gaps_before: np.ndarray
    """How many gaps the map shows before each."""


def tolerated_strays(found: Found) -> float:
    return 1 + 0.02 * found.cores["on_grid"].sum()


def fit_map(found: Found, core_map: CoreMap, orientation: Orientation, pins: dict[int, int]) -> list[Fit]:
    """The likeliest fits in one orientation, the best first. `pins` gives some cores their position."""
    cores, table = found.cores, core_map.positions
    sides = [(table["row"], core_map.row_gaps), (table["column"], core_map.column_gaps)]
    sides = sides[::-1] if orientation.sideways else sides
    down, across = (_map_axis(*side, back) for side, back in zip(sides, orientation[:2], strict=True))
    # The extra row and column, which -1 reaches, are outside the map.
    layout = np.full((len(down.gaps_before) + 1, len(across.gaps_before) + 1), -1)
    layout[down.of_position, across.of_position] = np.arange(len(table))
    weights = np.zeros([len(lines) for lines in found.lines], np.float32)
    placed = cores[cores["on_grid"]]
    weights[placed["row"], placed["column"]] = np.where(placed["whole"], 1, FRAGMENT_WEIGHT)
    # Rivals with three more strays than the best fit may have are too unlikely to matter.
    budget = tolerated_strays(found) + 3
    alignments = []
    for axis, (name, side) in enumerate((("row", down), ("column", across))):
        fixed = {(cores[name][core], side.of_position[position]) for core, position in pins.items()}
        ways = _align(found.lines[axis], weights.sum(axis=1 - axis), side, dict(fixed), budget)
        alignments.append(list(islice(ways, _MOST_ALIGNMENTS)) if len(dict(fixed)) == len(fixed) else [])
    counts = [len(ways) for ways in alignments]
    if max(counts) == _MOST_ALIGNMENTS or counts[0] * counts[1] > _MOST_PAIRS:
        raise TooManyWaysError
    gap_odds = GAP_ODDS[bool(core_map.row_gaps or core_map.column_gaps) and core_map.sure_of_gaps]
    return _best_pairs(cores, weights, layout, alignments, gap_odds) if all(counts) else []


def _map_axis(lines: pd.Series, gaps: frozenset[int], backwards: bool) -> _MapAxis:
    used, of_position = np.unique(lines, return_inverse=True)
    before = np.cumsum([line in gaps for line in used])
    if backwards:
        return _MapAxis(len(used) - 1 - of_position, before[-1] - before[::-1])
    return _MapAxis(of_position, before)


Alignment = tuple[list[int], bool]
"""The map's line for each of the slide's, or -1; and whether their gaps differ."""


def _align(
    places: np.ndarray, weights: np.ndarray, side: _MapAxis, fixed: dict[int, int], budget: float
) -> Iterator[Alignment]:
    """Every order-keeping way in which the lines that the slide has lost find room between the others."""
    count = len(side.gaps_before)
    lightest = [np.cumsum([0, *np.sort(weights[line:])]) for line in range(len(places))]

    def extend(chosen: list[int], last: int | None, left: float, differs: bool) -> Iterator[Alignment]:
        line, first = len(chosen), 0 if last is None else chosen[last] + 1
        if line == len(places):
            yield chosen, differs
            return
        if lightest[line][max(len(places) - line - (count - first), 0)] > left:
            return
        for target in range(first, count) if weights[line] else ():
            odd = False
            if last is not None:
                steps = target - chosen[last]
                spare = places[line] - places[last] - steps
                if spare < CLOSEST_LINES - 1 - 0.05 * steps:
                    break
                drawn = side.gaps_before[target] > side.gaps_before[chosen[last]]
                odd = spare < 0.1 if drawn else abs(spare) > (0.4 if steps == 1 else 0.2)
            if fixed.get(line, target) == target:
                yield from extend([*chosen, target], line, left, differs or odd)
        if line not in fixed and weights[line] <= left:
            yield from extend([*chosen, -1], last, left - weights[line], differs)

    return extend([], None, budget, False)


def _best_pairs(
    cores: pd.DataFrame,
    weights: np.ndarray,
    layout: np.ndarray,
    alignments: list[list[Alignment]],
    gap_odds: float,
) -> list[Fit]:
    down, across = alignments
    rows, columns = (np.array([lines for lines, _ in ways]) for ways in (down, across))
    by_column = weights.T @ (layout >= 0).astype(np.float32)[rows]
    chosen = np.eye(layout.shape[1], dtype=np.float32)[columns]
    matched = (by_column.reshape(len(rows), -1) @ chosen.reshape(len(columns), -1).T).astype(float).round(3)
    strays = (weights.sum(dtype=float) - matched).round(3)
    differs = np.logical_or.outer([odd for _, odd in down], [odd for _, odd in across])
    # The share of cores that are lost is unknown, so every share is allowed for.
    log_odds = betaln(matched + 1, np.sum(layout >= 0) - matched + 1)
    log_odds -= strays * np.log(STRAY_ODDS) + differs * np.log(gap_odds)
    close = np.flatnonzero(log_odds > log_odds.max() - np.log(NEEDED_ODDS))
    if len(close) > _MOST_KEPT:
        raise TooManyWaysError
    fits = []
    row, column, on_grid = (cores[name].to_numpy() for name in ("row", "column", "on_grid"))
    for pair in zip(*np.unravel_index(close, log_odds.shape), strict=True):
        positions = np.where(on_grid, layout[rows[pair[0], row], columns[pair[1], column]], -1)
        fits.append(Fit(positions, float(strays[pair]), float(log_odds[pair])))
    return sorted(fits, key=lambda fit: -fit.log_odds)
