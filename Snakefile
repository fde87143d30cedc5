# histosurv: slides -> tiles -> predictions -> measures -> survival -> report.
#
# Results are folders under results/, each with a done.json that holds its key. histosurv.plan compares
# wanted and stored keys, and only the stale work reaches these rules. What they declare as output is a
# receipt in .histosurv/runs/<run>/, so that a failed job deletes no finished result. docs/reruns.md has more.

import os
from pathlib import Path

from snakemake.settings.types import DeploymentMethod
from snakemake.utils import min_version

from histosurv.jobs.entry import ATTEMPTS
from histosurv.runs.scheduling import Schedule, drop_idle_rate_limit, log_file, receipt
from histosurv.runs.slurm import watch_slurm_jobs

min_version("9.27")

# Jobs split their work over threads themselves; OpenCV's own would only fight them for the cores.
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
# --quiet still prints several lines a job, which would bury the progress.
if workflow.output_settings.quiet and not workflow.output_settings.dryrun:
    logger.setLevel("WARNING")

in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
schedule = Schedule(Path.cwd(), config, workflow.is_main_process, in_conda)
CORES = workflow.resource_settings.cores
SCRIPTS = Path(workflow.basedir) / "workflow" / "scripts"


wildcard_constraints:
    run=r"[0-9a-f-]+",
    number=r"\d+",


rule all:
    input:
        schedule.targets,
    localrule: True


include: "workflow/rules/tile.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/dearray.smk"
include: "workflow/rules/infer.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/signature.smk"
include: "workflow/rules/survival.smk"
include: "workflow/rules/report.smk"


onstart:
    drop_idle_rate_limit(workflow.scheduler)
    watch_slurm_jobs(workflow.scheduler._executor)
    schedule.start(jobs_run_here=workflow.local_exec)


onsuccess:
    schedule.finish(succeeded=True)


onerror:
    schedule.finish(succeeded=False)
