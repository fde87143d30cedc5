"""The Snakefile's side of a run: which receipts are wanted, what each job asks for, and the start and end."""

import json
import shlex
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from histosurv.config import read_config
from histosurv.cores import usable_cores
from histosurv.errors import HistosurvError
from histosurv.models.device import visible_gpus
from histosurv.plan import Plan, plan
from histosurv.runs import resources
from histosurv.runs.check import check_models, check_outcomes, check_scores
from histosurv.runs.conda import lend_package
from histosurv.runs.gather import DEVICE_FILE, gather
from histosurv.runs.order import jobs_before
from histosurv.runs.progress import watch
from histosurv.runs.run import STATE, Run, new_run_name, write_whole
from histosurv.runs.summary import describe_failed_jobs, describe_project
from histosurv.tables.problems import Problems

_UNREACHED_JOBS_A_SECOND = 100
_MODULES = "modules"


def receipt(stage: str, number: int | str = "{number}", run: str = "{run}") -> str:
    return f"{STATE}/runs/{run}/{stage}/{number}.done"


def log_file(stage: str, suffix: str = "log") -> str:
    return f"logs/{{run}}/{stage}/{{number}}.{suffix}"


def drop_idle_rate_limit(scheduler: Any) -> None:
    """Snakemake's default of 100 jobs a second is never reached here, but its timers cost.

    While jobs wait, each that ends adds a timer that weighs them all again every second. The last one
    also holds up the exit.
    """
    limit = getattr(scheduler, "job_rate_limiter", None)
    if limit and limit.max_jobs >= _UNREACHED_JOBS_A_SECOND * limit.timespan:
        scheduler.job_rate_limiter = None


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Snakemake would bury the message under a traceback."""
    try:
        yield
    except HistosurvError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. Mend that and run again; no finished result is lost.")


class Schedule:
    """Planning writes nothing, so a dry run is harmless. `start` takes the lock and freezes the plan."""

    def __init__(
        self, root: Path, overrides: dict[str, Any], is_main_process: bool, in_conda: bool = False
    ) -> None:
        self.root, self.in_conda = root, in_conda
        self.run = Run(self.root, new_run_name())
        self.lock = FileLock(self.root / STATE / "lock", thread_local=False)
        self.stop = threading.Event()
        self.plans: dict[str, Plan] = {}
        self.overrides, self.is_main_process = dict(overrides), is_main_process

    @cached_property
    def plan(self) -> Plan:
        with _plain_errors():
            on_slurm = bool(self.overrides.pop("on_slurm", False))
            problems = Problems()
            inputs = gather(self.root, read_config(self.root, self.overrides), problems, on_slurm)
            problems.raise_any()
            wanted = plan(inputs)
            # Better now than after days of networks.
            if (wanted.shards or wanted.signature) and wanted.survival:
                check_outcomes(inputs, problems)
            if wanted.shards:
                check_models(inputs, problems)
                check_scores(inputs, problems)
            problems.raise_any()
        if not wanted.report:
            print("\n".join(["Nothing to do.", *describe_project(inputs)]))
        elif self.in_conda:
            print("The jobs will run in a conda environment. Making it, once, takes minutes.", flush=True)
        return wanted

    def plan_of(self, wildcards: Any) -> Plan:
        """A job on another node reads the frozen plan of the run that its receipt names."""
        if self.is_main_process:
            return self.plan
        if wildcards.run not in self.plans:
            self.plans[wildcards.run] = Run(self.root, wildcards.run).plan
        return self.plans[wildcards.run]

    def targets(self, _: Any) -> list[str]:
        return [receipt("report", 0, self.run.name)] if self.is_main_process and self.plan.report else []

    def before(self, stage: str) -> Callable[[Any], list[str]]:
        """The receipts that a job of this stage waits for."""

        def receipts(wildcards: Any) -> list[str]:
            wanted = self.plan_of(wildcards)
            jobs = jobs_before(wanted, stage, int(wildcards.number))
            return [receipt(*job, wildcards.run) for job in jobs]

        return receipts

    def memory_mb(self, stage: str) -> Callable[..., int]:
        return lambda wildcards, attempt, threads: resources.memory_mb(
            self.plan_of(wildcards), stage, int(wildcards.number), attempt, threads
        )

    def minutes(self, stage: str) -> Callable[..., int]:
        return lambda wildcards, attempt, threads: resources.minutes(
            self.plan_of(wildcards), stage, int(wildcards.number), attempt, threads
        )

    def gpus(self, stage: str) -> Callable[[Any], int]:
        return lambda wildcards: resources.gpus(self.plan_of(wildcards), stage)

    def threads(self, stage: str, most: int, cores: int | None) -> Callable[[Any], int]:
        """Jobs on this machine's GPUs share its cores, so that each card has a job."""

        def share(wildcards: Any) -> int:
            wanted = self.plan_of(wildcards)
            if not (self.is_main_process and cores and resources.gpus(wanted, stage)):
                return most
            at_once = min(len(visible_gpus()), _gpu_jobs(wanted)[stage]) or 1
            return max(min(cores // at_once, most), 1)

        return share

    def command(self, script: Path) -> Callable[[Any], str]:
        """What starts a job, quoted for the shell."""

        def quoted(wildcards: Any) -> str:
            if self.in_conda:
                python = f'PYTHONPATH={STATE}/runs/{wildcards.run}/{_MODULES} "$CONDA_PREFIX/bin/python"'
            else:
                python = shlex.quote(sys.executable)
            return f"{python} {shlex.quote(str(script))}"

        return quoted

    def tile_threads(self, wildcards: Any) -> int:
        """A core for each slide is the most efficient, as long as there are slides for all cores."""
        return min(max(usable_cores() // len(self.plan_of(wildcards).tile), 1), 8)

    def start(self, jobs_run_here: bool = False) -> None:
        if not self.plan.report:
            return
        with _plain_errors():
            # Better now than after hours of tiling. A conda environment has a PyTorch of its own.
            if jobs_run_here and not self.in_conda and any(_gpu_jobs(self.plan).values()):
                from histosurv.models.engine import require_device

                require_device("cuda")
            try:
                self.lock.acquire(blocking=False)
            except Timeout:
                raise HistosurvError(f"Another run is working in {self.root}. Wait for it to end.") from None
            self.run.begin()
            if plan(self.plan.inputs) != self.plan:
                raise HistosurvError("Jobs of an earlier run finished while this one was planned. Run again.")
            _fetch_weights(self.plan)
            self.run.freeze(self.plan)
            if self.in_conda:
                lend_package(self.run.folder / _MODULES)
            device = self.plan.inputs.device
            write_whole(self.plan.inputs.results / DEVICE_FILE, json.dumps({"format": 1, "device": device}))
        print(
            f"Of {len(self.plan.inputs.slides)} slides: {len(self.plan.tile)} to tile, "
            f"{sum(map(len, self.plan.shards))} for the networks ({self.plan.inputs.describe_device()}), "
            f"{len(self.plan.measure)} to measure.",
            flush=True,
        )
        threading.Thread(target=watch, args=(self.run, self.stop), daemon=True).start()

    def finish(self, succeeded: bool) -> None:
        if not self.lock.is_locked:
            return
        self.stop.set()
        self.run.end()
        self.lock.release()
        unfinished = self.run.unfinished()
        print("\n".join(describe_project(self.plan.inputs, unfinished)), flush=True)
        if self.run.kept.exists():
            print(f"Files that were added to results, or altered there, are now in {self.run.kept}")
        if not succeeded:
            advice = "Mend the cause and run again. Every finished result is kept."
            print("\n".join([*describe_failed_jobs(self.run), advice]), file=sys.stderr)
        elif unfinished:
            sys.exit("Some slides are unfinished. Run again to retry them, or set their `include` to no.")


def _gpu_jobs(wanted: Plan) -> dict[str, int]:
    """How many jobs of each stage need a GPU."""
    jobs = {"infer": len(wanted.shards), "train": len(wanted.train), "signature": len(wanted.signature)}
    return {stage: number * resources.gpus(wanted, stage) for stage, number in jobs.items()}


def _fetch_weights(wanted: Plan) -> None:
    """Published weights are downloaded here, as compute nodes may have no network."""
    inputs = wanted.inputs
    if wanted.dearray and inputs.config.arrays.method == "sam":
        from histosurv.arrays.sam import fetch_weights

        fetch_weights(inputs.config.arrays)
    trainings = [inputs.models[inputs.trained[number]].training for number in wanted.train]
    recipes = [one.planned for one in trainings if one] + [inputs.signature_recipe] * bool(wanted.signature)
    for planned in filter(None, recipes):
        if planned.recipe.pretrained and not planned.recipe.start:
            from histosurv.training.train import first_network

            first_network(planned.recipe)
