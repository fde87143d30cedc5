"""Which jobs wait for which."""

from histosurv.plan import Plan


def jobs_before(wanted: Plan, stage: str, number: int) -> list[tuple[str, int]]:
    """Only stale work has a job. Each job is its stage and its number."""

    def jobs(kind: str, among: list[int] | None = None) -> list[tuple[str, int]]:
        stale = getattr(wanted, kind)
        return [(kind, one) for one in (stale if among is None else sorted({*stale} & {*among}))]

    measure = [("measure", 0)] * bool(wanted.measure)
    cohort = measure if wanted.tables_with_measures else [("cohort", 0)] * wanted.cohort
    learned = wanted.inputs.config.pathomics.source == "outcome"
    match stage:
        case "dearray":
            return jobs("tile", [number])
        case "infer":
            return jobs("train") + jobs("tile", wanted.shards[number])
        case "measure":
            sharded = {slide for shard in wanted.shards for slide in shard}
            shards = [("infer", shard) for shard in range(len(wanted.shards))]
            return jobs("tile", [one for one in wanted.tile if one not in sharded]) + jobs("dearray") + shards
        case "signature":
            return measure + jobs("folds", [number] * learned)
        case "cohort":
            return measure + jobs("signature", [0])
        case "survival":
            return cohort + jobs("folds", [number]) + jobs("signature", [number] * learned)
        case "report":
            return cohort + jobs("train") + jobs("signature") + jobs("survival")
    return []
