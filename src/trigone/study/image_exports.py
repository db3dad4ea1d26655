"""The formats of `trigone export` that have a folder or a store for each image."""

from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from trigone.core.errors import ImageError
from trigone.core.progress import Progress
from trigone.core.words import counted, listed
from trigone.io.table import write_table
from trigone.study.modality import Measurements
from trigone.study.plan import Plan
from trigone.study.results import results_of


def export_images(name: str, plan: Plan, measured: Iterable[Measurements], out: Path, progress: Progress) -> list[str]:
    """Write each measured image in the format `name`, and `images.csv`. Returns notes on those that are left out."""
    write, done = resolve_name(f"trigone.workflows.export_{name}:export_{name}"), []
    usable = {record.image for part in measured for record in part.images}
    left = {"failed": [image for image in plan.images if image not in usable]}
    rows = [row for row in plan.images.values() if row.name in usable]
    for place, row in enumerate(rows, 1):
        try:
            write(out, results_of(plan.folder, row), progress)
            done.append((row.name, row.patient, row.modality, row.path.name, row.region))
        except ImageError as error:
            left.setdefault(str(error), []).append(row.name)
        progress("Exporting", place, len(rows))
    write_table(pd.DataFrame(done, columns=["image", "patient", "modality", "source", "region"]), out / "images.csv")
    return [
        f"Left out of {name} ({why}): {counted(len(images), 'image')}, {listed(images)}."
        for why, images in left.items()
        if images
    ]
