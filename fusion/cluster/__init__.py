"""Runs tasks on a dask.distributed cluster."""

from fusion.tasks import Progress, Runner


def runner_for(jobs: int | None, progress: Progress | None, scheduler: str | None) -> Runner:
    """Return a runner for this machine, or for a scheduler whose workers have been checked."""
    if scheduler is None:
        return Runner(jobs, progress)
    from fusion.cluster.client import Cluster  # distributed is slow to import.

    return Runner(jobs, progress, Cluster.at(scheduler))
