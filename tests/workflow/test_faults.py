"""Real runs that are killed, starved or doubled. Each ends with the results of an undisturbed run."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from projects import (
    HISTOSURV,
    add_clinical,
    configure,
    histosurv,
    make_project,
    run_here,
    run_to_tables,
    slide_table,
    stored,
)


def sabotaged(fault):
    modules = filter(None, [str(Path(__file__).parent / "sabotage"), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(modules), "SABOTAGE": fault}
    return {"env": environment, "start_new_session": True}


def wait_for(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path / "project", "ab")


def undisturbed(root):
    twin = shutil.copytree(
        root, root.with_name("twin"), ignore=shutil.ignore_patterns("results", ".*", "logs")
    )
    run_here(twin)
    return stored(twin)


def assert_nothing_wrong_or_partial(root, expected):
    found = stored(root)
    assert found == {folder: expected[folder] for folder in found}
    results = root / "results"
    visible = [path for path in results.rglob("*") if path.is_file() and ".partial" not in path.parts]
    assert len(visible) == sum(map(len, found.values())) + (results / "device.json").exists()


def assert_one_run_finishes(root, expected):
    finished = histosurv("run", root, **sabotaged(":offline"))
    assert finished.returncode == 0, finished.stderr
    assert stored(root) == expected
    assert not list((root / "results").rglob(".partial"))
    assert not (root / "network-was-used").exists()


def test_a_run_killed_in_each_stage(project):
    add_clinical(project)
    expected = undisturbed(project)
    for stage in ("tile", "infer", "measure", "cohort", "folds", "survival", "report"):
        # The tables have a job of their own only if no slide is left to measure.
        if stage == "cohort":
            run_to_tables(project)
            for made in ("cohort", "survival"):
                shutil.rmtree(project / "results" / made)
        # The folds wait for no slide, so an earlier run may have made them.
        if stage == "folds":
            shutil.rmtree(project / "results" / "folds", ignore_errors=True)
        assert histosurv("run", project, **sabotaged(f"{stage}:kill")).returncode == -signal.SIGKILL
        assert_nothing_wrong_or_partial(project, expected)
    assert_one_run_finishes(project, expected)


def test_a_second_run_is_refused_and_a_job_that_outlives_its_run_stores_nothing(project):
    configure(project, til={"margin_um": 30})
    first = subprocess.Popen(
        [*HISTOSURV, "run", project], stdout=subprocess.DEVNULL, **sabotaged("measure:pause")
    )
    try:
        wait_for(lambda: (project / "paused").exists() and (project / "paused").read_text())
        second = histosurv("run", project)
        assert second.returncode == 1
        assert "Another run is working" in second.stderr

        first.kill()
        first.wait()
        orphan = psutil.Process(int((project / "paused").read_text()))
        configure(project, til={"margin_um": 200})
        expected = undisturbed(project)
        assert_one_run_finishes(project, expected)
        assert orphan.is_running()
    finally:
        (project / "go-on").touch()
    wait_for(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)
    assert stored(project) == expected


def test_a_full_disk_fails_the_job_and_blames_no_slide(project):
    expected = undisturbed(project)
    for stage in ("tile", "measure"):
        stopped = histosurv("run", project, **sabotaged(f"{stage}:fill-disk"))
        assert stopped.returncode == 1
        assert "File too large" in stopped.stderr
        assert_nothing_wrong_or_partial(project, expected)
    assert_one_run_finishes(project, expected)


def test_a_slide_folder_that_vanishes(project):
    expected = undisturbed(project)
    stopped = histosurv("run", project, **sabotaged("tile:unmount"))
    assert stopped.returncode == 1
    assert "tiling b: FileNotFoundError" in stopped.stderr
    refused = histosurv("run", project)
    assert refused.returncode == 1
    assert "Mount or mend the path of slide `b`" in refused.stderr
    assert_nothing_wrong_or_partial(project, expected)
    (project / "unmounted").rename(project / "scans")
    assert_one_run_finishes(project, expected)


def test_a_slide_that_crashes_its_decoder_holds_up_no_other(project):
    crashed = histosurv("run", project, **sabotaged("tile:crash"))
    assert crashed.returncode == 1
    for said in (crashed.stdout, histosurv("status", project).stdout):
        assert "unfinished: b: The decoder crashed (SIGSEGV)" in said
    assert slide_table(project)["status"].tolist() == ["ok", "unfinished"]
    assert (project / "results" / "report" / "index.html").exists()
    assert_one_run_finishes(project, undisturbed(project))
