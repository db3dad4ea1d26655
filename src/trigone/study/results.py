"""Where a study keeps one image's results."""

from pathlib import Path

from trigone.study.images import ImageRow
from trigone.study.imc_annotation import annotation_path
from trigone.study.settings import RESULTS
from trigone.workflows.image_results import ImageResults


def results_of(study: Path, row: ImageRow) -> ImageResults:
    folder = study / RESULTS / "images" / row.name
    given = row.path, row.mpp, row.region, row.mask, row.artefacts
    return ImageResults(row.name, row.modality, folder, *given, annotation_path(study))
