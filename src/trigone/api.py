"""`trigone.Study`: the commands on a study, for Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from trigone.core.layout import SETTINGS
from trigone.core.progress import TIMEOUT_S, Progress, silent
from trigone.study.check import CheckResult, check_study
from trigone.study.models.predict import PredictionResult, predict
from trigone.study.run import RunResult, run_study, study_status

if TYPE_CHECKING:
    from trigone.study.export import ExportResult
    from trigone.viewer.server import Viewer


class Study:
    """The study in a folder. Every verb reads its files afresh."""

    def __init__(self, path: str | Path) -> None:
        path = Path(path).resolve()
        self.path = path.parent if path.name == SETTINGS else path

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    def init(self) -> list[str]:
        """Draft `study.toml` and `images.csv` from the files in the folder, unless they exist. Returns notes."""
        from trigone.study.init import draft_study

        return draft_study(self.path)

    def check(self, *, timeout_s: float = TIMEOUT_S, progress: Progress = silent) -> CheckResult:
        """Every problem in the settings, tables, images and model. It writes nothing."""
        return check_study(self.path, timeout_s, progress)

    def run(
        self,
        *,
        device: str = "auto",
        scheduler: str | None = None,
        timeout_s: float = TIMEOUT_S,
        progress: Progress = silent,
    ) -> RunResult:
        """Do whatever is out of date, through to the report. An image that fails is excluded, and the rest go on.

        `scheduler` is the address of a Dask scheduler, or "local" for this machine in spite of `[cluster]`.
        """
        return run_study(self.path, device, scheduler, timeout_s, progress)

    def predict(
        self,
        model: str | Path,
        *,
        device: str = "auto",
        scheduler: str | None = None,
        timeout_s: float = TIMEOUT_S,
        progress: Progress = silent,
    ) -> PredictionResult:
        """Measure the patients as the frozen `model` was measured, predict them, and validate it on their outcomes."""
        return predict(self.path, Path(model).resolve(), device, scheduler, timeout_s, progress)

    def view(
        self, *, port: int = 0, browser: bool = True, sam: str | Path | None = None, device: str = "auto"
    ) -> "Viewer":
        """Start the viewer in the background. It has `.address`, `.wait()` and `.close()`, and is a context manager.

        Port 0 is any free one. `sam` names the model that outlines what is clicked, in place of the default.
        """
        from trigone.viewer.server import Viewer

        viewer = Viewer(self.path, port, sam, device)
        if browser:
            viewer.open_browser()
        return viewer

    def export(
        self, out: str | Path | None = None, formats: Sequence[str] = (), *, progress: Progress = silent
    ) -> "ExportResult":
        """Write each of `formats`, or all that suit the study, into a new folder under `out` (`results/export`)."""
        from trigone.study.export import export_study

        return export_study(self.path, out, formats, progress=progress)

    def status(self) -> pd.DataFrame:
        """A row for each image, then for each step on the cohort, with columns `item`, `patient`, `state` and `why`.

        A state is done, to do, stale, failed or excluded. The last row is the report's. It writes nothing, and hashes
        no slide.
        """
        return study_status(self.path)
