"""Asking Slurm how the run's jobs are doing, in place of the executor plugin's own check.

That one waits for ever on a job that was preempted, that Slurm has forgotten, or that `sacct` calls
"CANCELLED by 1000", and it loses sight of all jobs when its query fails. This one has Snakemake retry them.
"""

import os
import subprocess
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

_FAILED = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "OUT_OF_MEMORY", "TIMEOUT"}
_GONE = "unknown to Slurm"
# Slurm may be about to requeue such a job, so it gets until the next check.
_DOUBTFUL = {"PREEMPTED", "NODE_FAIL", _GONE}
_LONGEST_PAUSE_S = 120


def watch_slurm_jobs(executor: Any) -> None:
    """Any other executor is left as it is."""
    if type(executor).__module__ == "snakemake_executor_plugin_slurm":
        executor.check_active_jobs = JobCheck(executor)


class JobCheck:
    """Reports the jobs that have ended to the executor, and yields the others."""

    def __init__(self, executor: Any) -> None:
        self.executor = executor
        self.doubted: set[str] = set()

    async def __call__(self, active: list[Any]) -> AsyncIterator[Any]:
        executor = self.executor
        ours = [f"--name={executor.run_uuid}"]
        if executor._submitted_job_clusters:
            ours.append("--clusters=all")
        states = _states([job.external_jobid for job in active], ours) if active else {}
        waiting = [job for job in active if not self._has_ended(job, states.get(job.external_jobid), ours)]
        pause = executor.executor_settings.init_seconds_before_status_checks
        if waiting and len(waiting) == len(active) and not self.doubted:
            pause = min(executor.next_seconds_between_status_checks + 10, _LONGEST_PAUSE_S)
        executor.next_seconds_between_status_checks = pause
        for job in waiting:
            yield job

    def _has_ended(self, job: Any, state: str | None, ours: list[str]) -> bool:
        number, log = job.external_jobid, job.aux["slurm_logfile"]
        if state in _DOUBTFUL and number not in self.doubted:
            self.doubted.add(number)
            return False
        self.doubted.discard(number)
        # A job writes its receipt last, so that tells how a forgotten one ended.
        if state == "COMPLETED" or (state == _GONE and all(Path(one).exists() for one in job.job.output)):
            self.executor.report_job_success(job)
            if not self.executor.executor_settings.keep_successful_logs:
                with suppress(OSError):
                    log.unlink()
            return True
        if state in _FAILED | _DOUBTFUL:
            if state in _DOUBTFUL:  # It must not come back beside its retry.
                _ask("scancel", *ours, number)
            self.executor.report_job_error(job, msg=f"Slurm job {number} is {state}. ", aux_logs=[str(log)])
            return True
        return False


def _states(numbers: Collection[str], ours: list[str]) -> dict[str, str]:
    """`squeue` knows a job until some minutes after its end, and `sacct` from then on, where there is one.

    Empty while the controller does not answer, which says nothing about the jobs.
    """
    queue = _ask("squeue", "--noheader", "--all", "--array", "--states=all", "--format=%i|%T", *ours)
    if queue is None:
        return {}
    if missing := [number for number in numbers if number not in queue]:
        listing = ["--noheader", "--allocations", "--parsable2", "--format=JobID,State"]
        past = _ask("sacct", *listing, f"--jobs={','.join(missing)}", *ours) or {}
        # The database may still call a job running that the controller has lost.
        ends = {"COMPLETED", *_FAILED, *_DOUBTFUL}
        queue |= {number: past[number] if past.get(number) in ends else _GONE for number in missing}
    return queue


def _ask(*command: str) -> dict[str, str] | None:
    """The state of each job that the command lists, or None if it fails."""
    # A user's default filters would hide jobs.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        said = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=60, env=environment
        )
    except OSError, subprocess.SubprocessError:
        return None
    rows = (line.partition("|") for line in said.stdout.splitlines())
    return {number.strip(): state.split()[0] for number, _, state in rows if state.strip()}
