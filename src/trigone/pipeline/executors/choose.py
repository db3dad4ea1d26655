"""Choosing where a run's steps are executed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from trigone.core.errors import raise_if_problems
from trigone.core.layout import RUNS
from trigone.core.progress import Progress
from trigone.pipeline.executors.local import Machine, Workers, light_pool
from trigone.pipeline.settings import LOCAL, ClusterSettings, lacking


@dataclass(frozen=True)
class ExecutorConfig:
    """The scheduler at an address, or else Slurm if the study has a `cluster`, or else this machine."""

    scheduler: str | None = None
    cluster: ClusterSettings | None = None

    @contextmanager
    def workers(self, results: Path, timeout_s: float, progress: Progress) -> Iterator[Workers]:
        if self.scheduler and self.scheduler != LOCAL:
            raise_if_problems(lacking(slurm=False))
            from trigone.pipeline.executors.dask_client import at_address

            with at_address(self.scheduler, timeout_s, progress) as cluster:
                yield cluster
        elif self.cluster and not self.scheduler:
            raise_if_problems(lacking(slurm=True))
            from trigone.pipeline.executors.slurm import on_slurm

            with on_slurm(self.cluster, results / RUNS / "slurm", timeout_s, progress) as cluster:
                yield cluster
        else:
            with light_pool(timeout_s) as pool:
                yield Machine(pool, timeout_s)


HERE = ExecutorConfig()
