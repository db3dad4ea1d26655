"""Checking a multiplex image or a cell table for the faults that can be found without measuring it."""

from trigone.core.progress import Progress
from trigone.core.tissue_map import PixelFrame
from trigone.mif.panel import Panel
from trigone.mif.steps.job import CellJob, available_channels, nuclear_channel


def check_image(*, progress: Progress, job: CellJob, panel: Panel | None) -> list[str]:
    if job.is_table:
        table = job.table()
        if panel:
            panel.locate(job.path.name, available_channels(table).channels, is_table=True)
        mpp = table.about.get("mpp")
        drawn = job.drawn(PixelFrame(mpp, (0, 0)) if mpp else None)
    else:
        with job.opened() as image:
            drawn = job.drawn(image.frame)
            if not job.labels:
                nuclear_channel(image, panel)
            elif panel:
                panel.locate(job.path.name, image.channels)
        if job.labels:
            with job.opened(labels=True):
                pass
    return [f'have outlines of the class "{name}", which is not used' for name in drawn.unused]
