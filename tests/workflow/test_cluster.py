"""What a run makes of Slurm's answers, faked here; and that the docs and environments fit the rules."""

import asyncio
import re
import tomllib
from types import SimpleNamespace

import pytest
import yaml

from histosurv import bundled
from histosurv.runs.slurm import JobCheck

FAILS = None


def outcomes(tmp_path, monkeypatch, answers, receipt=False):
    """What becomes of job 7 at each check, given what `squeue` and `sacct` then say of it."""
    monkeypatch.setenv("PATH", str(tmp_path))
    if receipt:
        (tmp_path / "receipt").touch()
    job = SimpleNamespace(
        external_jobid="7",
        aux={"slurm_logfile": tmp_path / "log"},
        job=SimpleNamespace(output=[tmp_path / "receipt"]),
    )
    found = []
    executor = SimpleNamespace(
        run_uuid="run",
        _submitted_job_clusters=set(),
        next_seconds_between_status_checks=10,
        executor_settings=SimpleNamespace(init_seconds_before_status_checks=10, keep_successful_logs=False),
        report_job_success=lambda job: found.append("done"),
        report_job_error=lambda job, **_: found.append("retry"),
    )
    check = JobCheck(executor)

    async def ask():
        found.extend(["wait" async for _ in check([job])])

    for states in answers:
        for program, state in zip(("squeue", "sacct"), states, strict=True):
            script = "exit 1" if state is FAILS else f"echo '{state and f'7|{state}'}'"
            (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / program).chmod(0o755)
        asyncio.run(ask())
    return " ".join(found)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([("PENDING", ""), ("RUNNING", ""), ("COMPLETED", "")], "wait wait done"),
        ([("CANCELLED", FAILS)], "retry"),
        ([("", "CANCELLED by 1000")], "retry"),
        ([("", "COMPLETED")], "done"),
        ([("PREEMPTED", FAILS)] * 2, "wait retry"),
        ([("", "PREEMPTED")] * 2, "wait retry"),
        ([("NODE_FAIL", "")] * 2, "wait retry"),
        (
            [("PREEMPTED", ""), ("PENDING", "PREEMPTED"), ("PREEMPTED", ""), ("RUNNING", "")],
            "wait wait wait wait",
        ),
        ([("", FAILS)] * 2, "wait retry"),
        ([("", "RUNNING")] * 2, "wait retry"),
        ([(FAILS, FAILS)] * 3 + [("COMPLETED", "")], "wait wait wait done"),
    ],
)
def test_a_job_that_will_not_finish_is_retried(tmp_path, monkeypatch, answers, expected):
    assert outcomes(tmp_path, monkeypatch, answers) == expected


def test_a_forgotten_job_that_wrote_its_receipt_is_done(tmp_path, monkeypatch):
    assert outcomes(tmp_path, monkeypatch, [("", FAILS)] * 2, receipt=True) == "wait done"


def test_the_examples_send_every_gpu_rule_to_the_gpu_partition():
    rules = "".join(path.read_text() for path in (bundled.ROOT / "workflow" / "rules").glob("*.smk"))
    on_gpu = {rule.partition(":")[0] for rule in re.split(r"(?m)^rule ", rules) if "gpu=" in rule}
    assert "infer" in on_gpu
    page = (bundled.ROOT / "docs" / "cluster.md").read_text()
    assert set(re.findall(r"(\w+):slurm_partition=gpu", page)) == on_gpu
    profile = (bundled.ROOT / "workflow" / "profiles" / "slurm" / "config.yaml").read_text()
    assert set(re.findall(r"(\w+):\n#\s+slurm_partition: gpu", profile)) == on_gpu


def test_the_jobs_conda_environment_has_the_projects_libraries():
    project = tomllib.loads((bundled.ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = {
        one for one in project["dependencies"] + extras["papers"] + extras["sam"] if "snakemake" not in one
    }
    python, _, libraries = yaml.safe_load((bundled.ROOT / "envs" / "jobs.yaml").read_text())["dependencies"]
    assert set(libraries["pip"]) == wanted
    assert python == f"python={(bundled.ROOT / '.python-version').read_text().strip()}"
