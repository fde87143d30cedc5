"""Which GPU a job gets, and what is said of one that cannot be used. PyTorch's view of the cards is faked."""

import json
import os
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from patch_models import colour_model
from projects import configure, histosurv, make_project, run_here

from histosurv.errors import HistosurvError
from histosurv.jobs import entry, gpu
from histosurv.models import device
from histosurv.models.engine import require_device
from histosurv.models.supplied import supplied_precision
from histosurv.runs import resources
from histosurv.runs.scheduling import Schedule

VISIBLE = "CUDA_VISIBLE_DEVICES"


@pytest.fixture
def cards(monkeypatch, tmp_path):
    """Call it with each card's compute capability."""

    def install(*capabilities, builds=("sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120")):
        monkeypatch.setattr(device, "_DRIVER_FILES", [tmp_path])
        monkeypatch.setattr(torch.version, "cuda", "13.2")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(capabilities))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: f"Card {index}")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(builds))

    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k != VISIBLE})
    return install


@pytest.mark.parametrize("capability", [(7, 5), (8, 0), (8, 9), (9, 0), (10, 3), (12, 1)])
def test_a_card_that_pytorch_was_built_for_is_used(cards, capsys, capability):
    cards(capability)
    require_device("cuda")
    assert (device.find_device(), capsys.readouterr().err) == ("cuda", "")


@pytest.mark.parametrize("capability", [(6, 1), (7, 0), (13, 0)])
def test_any_other_card_is_named(cards, capsys, capability):
    cards((8, 0), capability)
    said = "not built for the Card 1 (compute capability {}.{})".format(*capability)
    with pytest.raises(HistosurvError, match="device: cpu") as raised:
        require_device("cuda")
    assert said in str(raised.value)
    assert device.find_device() == "cpu"
    assert said in capsys.readouterr().err


def test_ptx_serves_later_generations(cards):
    cards((13, 0), builds=["sm_90a", "compute_120"])
    assert device.find_device() == "cuda"


def test_an_old_driver_is_named_unless_the_cards_are_hidden(cards, capsys, monkeypatch):
    def start_cuda():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020). Please update")

    cards()
    monkeypatch.setattr(torch.cuda, "init", start_cuda)
    assert device.find_device() == "cpu"
    assert "too old (found version 12020)" in capsys.readouterr().err
    os.environ[VISIBLE] = ""
    assert (device.find_device(), capsys.readouterr().err) == ("cpu", "")


def test_a_run_without_its_gpu_stops_before_any_job(tmp_path):
    configure(make_project(tmp_path, "a"), device="cuda")
    stopped = histosurv("run", tmp_path, env=os.environ | {VISIBLE: ""})
    assert stopped.returncode == 1
    assert "has no GPU" in stopped.stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("listed", "expected"),
    [(None, ["0", "1"]), ("3, 1", ["3", "1"]), ("GPU-a1,MIG-b2/1/0,-1,2", ["GPU-a1", "MIG-b2/1/0"])],
)
def test_each_job_gets_its_own_gpu_and_a_third_waits(cards, tmp_path, monkeypatch, listed, expected):
    cards((8, 0), (8, 0))

    def start_job():
        os.environ.pop(VISIBLE, None)
        os.environ.update({VISIBLE: listed} if listed else {})
        job = gpu.own_gpu(tmp_path)
        job.__enter__()
        return job, os.environ[VISIBLE]

    jobs, given = zip(start_job(), start_job(), strict=True)
    assert list(given) == expected
    # The second job ends while the third waits.
    monkeypatch.setattr(gpu, "time", SimpleNamespace(sleep=lambda _: jobs[1].__exit__(None, None, None)))
    third, name = start_job()
    assert name == expected[1]
    for job in (jobs[0], third):
        job.__exit__(None, None, None)


def test_slurm_jobs_that_each_see_a_card_0_do_not_wait_for_each_other(cards, tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "time", SimpleNamespace(sleep=lambda _: pytest.fail("it waits")))
    os.environ |= {VISIBLE: "0", "SLURM_JOB_ID": "7"}
    with gpu.own_gpu(tmp_path):
        os.environ["SLURM_JOB_ID"] = "8"
        with gpu.own_gpu(tmp_path):
            assert os.environ[VISIBLE] == "0"


def test_two_shards_share_the_cores_and_the_job_sees_one_card(cards, tmp_path, monkeypatch):
    cards((8, 0), (8, 0))
    configure(make_project(tmp_path, "ab"), device="cuda", shards=2)
    schedule, seen = Schedule(tmp_path, {}, True), []
    assert [schedule.threads("infer", 16, cores)(None) for cores in (1, 12, 64)] == [1, 6, 16]

    def infer(job):
        seen.append(os.environ.pop(VISIBLE))
        if len(seen) == 1:
            entry.enter(infer)

    schedule.start(jobs_run_here=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["infer.py", schedule.run.name, "0", "6"])
    entry.enter(infer)
    schedule.finish(succeeded=True)
    assert seen == ["0", "1"]


def test_a_supplied_onnx_model_is_recorded_as_it_ran(tmp_path, capsys):
    colour_model(
        make_project(tmp_path, "a") / "own", roles={"red": "tumor", "green": "immune", "blue": "stroma"}
    )
    configure(tmp_path, device="cuda", analyses=["ratios"], models={"patches": "own"})
    assert resources.gpus(Schedule(tmp_path, {}, True).plan, "infer") == 0
    run_here(tmp_path)
    assert "cpu for the ONNX file of `patches`" in capsys.readouterr().out
    record = json.loads((tmp_path / "results/provenance/provenance.json").read_text())
    truth = {"device": "cpu", "precision": "float32"}
    assert record["models"]["patches"]["ran"] == {key: record[key] for key in truth} == truth
    assert "float16" not in (tmp_path / "results/report/index.html").read_text()


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_the_precision_of_an_onnx_file_is_that_of_most_weights(tmp_path, dtype):
    model = onnx.load(path := colour_model(tmp_path) / "net.onnx")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((5, 5), dtype), "more"))
    onnx.save(model, path)
    assert supplied_precision(path) == dtype
