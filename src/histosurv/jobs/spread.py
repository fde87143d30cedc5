"""Tasks through Dask: on an existing scheduler if the project names one, else on this machine."""

from collections.abc import Callable, Sequence
from typing import Literal

from histosurv.jobs.start import collect_less


def spread[T](
    tasks: Sequence[Callable[[], T]],
    address: str | None,
    workers: int,
    local: Literal["threads", "processes"] = "threads",
) -> list[T]:
    """Their results, in order."""
    if not address and workers <= 1:
        return [task() for task in tasks]
    import dask

    delayed = [dask.delayed(task)() for task in tasks]
    if address:
        from distributed import Client

        with Client(address) as client:
            return list(client.gather(client.compute(delayed)))
    return list(
        dask.compute(*delayed, scheduler=local, num_workers=workers, chunksize=1, initializer=collect_less)
    )
