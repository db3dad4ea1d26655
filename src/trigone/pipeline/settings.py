"""`[cluster]`, and what running elsewhere needs."""

import shutil
from importlib.util import find_spec
from typing import Annotated

from pydantic import Field

from trigone.core.settings import Section

LOCAL = "local"  # as a scheduler: this machine, whatever `[cluster]` says

_Name = Annotated[str, Field(pattern=r"^[\w.,:&|*+@=\[\]()-]+$")]


class ClusterSettings(Section):
    """The Slurm jobs that a run may hold at once, and what each asks for."""

    jobs: int = Field(ge=1, le=1000)
    cores: int = Field(default=8, ge=1)
    memory_gb: int = Field(default=32, ge=1)
    gpus: int = Field(default=0, ge=0)
    hours: float = Field(default=12, gt=0, le=24 * 365)
    partition: _Name | None = None
    account: _Name | None = None
    qos: _Name | None = None
    constraint: _Name | None = None
    interface: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] | None = None

    @property
    def steps_at_once(self) -> int:
        return 2 * self.gpus or max(1, self.cores // 2)


def lacking(*, slurm: bool) -> list[str]:
    """What this machine lacks to use a cluster."""
    problems = []
    libraries = ["distributed", "dask_jobqueue", "cryptography"] if slurm else ["distributed"]
    if not all(map(find_spec, libraries)):
        problems.append("A cluster needs Trigone's `cluster` extra: pip install 'trigone[cluster]'.")
    if slurm and not shutil.which("sbatch"):
        problems.append(
            "study.toml has a [cluster] section, but Slurm's sbatch is not on this machine. Run where it is, or here "
            f"with --scheduler {LOCAL}."
        )
    return problems
