"""What has to be done: wanted keys against stored ones. `run`, `status` and plain `snakemake` ask here."""

import heapq
from collections.abc import Iterable
from math import ceil
from typing import Literal

from histosurv.runs.damage import find_damage
from histosurv.runs.inputs import Inputs
from histosurv.runs.ledger import Ledger
from histosurv.runs.steps import Step, Steps
from histosurv.settings import Section

_SLIDES_A_SHARD = 50


class Plan(Section):
    """The stale work. Slides, trained models and endpoints are given by their place in `inputs`."""

    format: Literal[1] = 1
    inputs: Inputs
    train: list[int]
    tile: list[int]
    dearray: list[int]
    shards: list[list[int]]
    measure: list[int]
    cohort: bool
    folds: list[int]
    signature: list[int]
    survival: list[int]
    report: bool
    """The report comes last, so it is stale whenever anything is."""
    damaged: dict[str, list[str]] = {}
    """By result: the files that are moved aside when the run starts, so that its jobs make them again."""

    @property
    def tables_with_measures(self) -> bool:
        """Whether the measure job also writes the cohort's tables, as they wait for nothing else."""
        return bool(self.measure) and not self.signature


def plan(inputs: Inputs) -> Plan:
    """Reads `results/`, and changes nothing."""
    steps, ledger = Steps(inputs), Ledger(inputs.results)
    if damaged := find_damage(ledger, steps):
        ledger = Ledger(inputs.results, damaged=damaged)
    current = ledger.current
    infer = [index for index, slide in enumerate(steps.slides) if not all(map(current, slide.infer.values()))]
    shards = inputs.config.shards or ceil(len(infer) / _SLIDES_A_SHARD)

    def stale(wanted: Iterable[Step | None]) -> list[int]:
        return [index for index, step in enumerate(wanted) if step and not current(step)]

    return Plan(
        inputs=inputs,
        train=stale(steps.train.values()),
        tile=stale(slide.tile for slide in steps.slides),
        dearray=stale(slide.dearray for slide in steps.slides),
        shards=share_evenly({index: inputs.slides[index].megabytes for index in infer}, shards),
        measure=stale(slide.measure for slide in steps.slides),
        cohort=not current(steps.cohort),
        folds=stale(steps.folds.values()),
        signature=stale(steps.signature.values()),
        survival=stale(steps.survival.values()),
        report=not current(steps.report),
        damaged=damaged,
    )


def share_evenly(sizes: dict[int, float], shares: int) -> list[list[int]]:
    """From the largest down, each goes to the share that has least so far."""
    heap: list[tuple[float, int, int, list[int]]] = [
        (0.0, 0, number, []) for number in range(min(shares, len(sizes)))
    ]
    for index in sorted(sizes, key=lambda index: -sizes[index]):
        total, count, number, members = heap[0]
        members.append(index)
        heapq.heapreplace(heap, (total + sizes[index], count + 1, number, members))
    return [sorted(members) for *_, members in sorted(heap, key=lambda share: share[2])]
