"""Memory, time and GPUs for each job, from the size of its work. Each retry gets twice as much."""

from math import ceil

from histosurv.plan import Plan


def _megabytes(plan: Plan, stage: str, number: int) -> list[float]:
    slides = {"tile": [number], "dearray": [number], "measure": plan.measure}.get(stage) or []
    return [
        plan.inputs.slides[index].megabytes for index in (plan.shards[number] if stage == "infer" else slides)
    ]


def gpus(plan: Plan, stage: str) -> int:
    inputs = plan.inputs
    if inputs.device != "cuda":
        return 0
    if stage == "infer":
        return int(any(model.runs_on("cuda") == "cuda" for model in inputs.models.values()))
    if stage == "signature":  # a frozen one may hold a fine-tuned network too
        return int(bool(inputs.signature_recipe or inputs.config.survival.frozen_model))
    return int(stage == "train")


def memory_mb(plan: Plan, stage: str, number: int, attempt: int, threads: int) -> int:
    largest = max(_megabytes(plan, stage, number), default=0)
    tables = len(plan.inputs.slides) / 2
    need = {
        "tile": 2000 + min(largest, 1500),
        "infer": (4000 if plan.inputs.device == "cuda" else 1000) + 250 * threads + min(largest, 2000),
        "train": 12_000,
        "dearray": 4000,
        "signature": 8000 + 8 * len(plan.inputs.slides),
        "measure": 1000 + tables + threads * (400 + min(largest, 1200)),
    }.get(stage, 2000 + tables)
    return ceil(need) * 2 ** (attempt - 1)


def minutes(plan: Plan, stage: str, number: int, attempt: int, threads: int) -> int:
    """Several times what the benchmarks take, for slow disks and older processors."""
    sizes, tables = _megabytes(plan, stage, number), len(plan.inputs.slides) / 100
    need = {
        "tile": sum(sizes) / 50,
        "infer": sum(sizes) / (300 if plan.inputs.device == "cuda" else 8 * threads),
        "train": _training_minutes(plan, number, threads) if stage == "train" else 0,
        "signature": 30 + len(plan.inputs.slides) * (3 if plan.inputs.signature_recipe else 0.2),
        "measure": (len(sizes) / 30 + sum(sizes) / 2000) / threads + tables,
    }.get(stage, 15 + tables)
    return ceil(15 + need) * 2 ** (attempt - 1)


def _training_minutes(plan: Plan, number: int, threads: int) -> float:
    """A guess, as networks differ tenfold. A job that runs out of time resumes in its retry."""
    training = plan.inputs.models[plan.inputs.trained[number]].training
    assert training
    recipe = training.planned.recipe
    megapixels = recipe.steps * recipe.batch * recipe.crop_px**2 / 1e6
    return 15 + megapixels / (200 if plan.inputs.device == "cuda" else 4 * threads)
