"""What the jobs that see the whole cohort start from."""

from histosurv.jobs.entry import Job
from histosurv.runs.ledger import Ledger
from histosurv.runs.steps import Steps


def open_project(job: Job) -> tuple[Steps, Ledger]:
    steps = Steps(job.run.plan.inputs)
    return steps, Ledger.without(job.run.plan.inputs.results, steps, job.run.unfinished())
