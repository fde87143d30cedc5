"""What a run spares itself."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
from snakemake.scheduling.job_scheduler import JobRateLimiter
from snakemake.settings.types import MaxJobsPerTimespan

from histosurv.runs.scheduling import drop_idle_rate_limit


@pytest.mark.parametrize(("limit", "kept"), [("100/1s", False), ("10/1s", True), ("100/1m", True)])
def test_a_rate_limit_that_could_be_reached_is_kept(limit, kept):
    scheduler = SimpleNamespace(job_rate_limiter=JobRateLimiter(MaxJobsPerTimespan.parse_choice(limit)))
    drop_idle_rate_limit(scheduler)
    assert bool(scheduler.job_rate_limiter) == kept


def test_measuring_and_the_report_start_without_the_slow_libraries():
    code = "import sys, histosurv.jobs.measure, histosurv.report.cohort; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "sklearn", "scipy.stats", "dask", "snakemake"} & {*loaded.split()}
