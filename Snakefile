# histosurv: slides -> tiles -> predictions -> measures -> survival -> report.
#
# Results are folders under results/, each with a done.json that holds its key. histosurv.plan compares
# wanted and stored keys, and only the stale work reaches these rules. What they declare as output is a
# receipt in .histosurv/runs/<run>/, so that a failed job deletes no finished result. docs/reruns.md has more.

import sys
from pathlib import Path

from snakemake.utils import min_version

from histosurv.jobs.entry import ATTEMPTS
from histosurv.runs.scheduling import Schedule, log_file, receipt

min_version("9.10")

schedule = Schedule(Path.cwd(), config, workflow.is_main_process)
PYTHON = sys.executable
SCRIPTS = Path(workflow.basedir) / "workflow" / "scripts"


wildcard_constraints:
    run=r"[0-9a-f-]+",
    number=r"\d+",


rule all:
    input:
        schedule.targets,
    localrule: True


include: "workflow/rules/tile.smk"
include: "workflow/rules/infer.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/survival.smk"
include: "workflow/rules/report.smk"


onstart:
    schedule.start()


onsuccess:
    schedule.finish(succeeded=True)


onerror:
    schedule.finish(succeeded=False)
