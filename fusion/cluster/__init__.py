"""Runs tasks on a dask.distributed cluster."""

from fusion.tasks import Progress, Runner


def runner_for(jobs: int | None, progress: Progress | None, scheduler: str | None) -> Runner:
    """On this machine, or on the scheduler's workers once they have proved fit."""
    if scheduler is None:
        return Runner(jobs, progress)
    from fusion.cluster.client import Cluster  # distributed is slow to import.

    return Runner(jobs, progress, Cluster.at(scheduler))
