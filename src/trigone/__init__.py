"""Trigone: from bladder-cancer tissue images and a clinical table to biomarkers and a report."""

from typing import TYPE_CHECKING

from trigone.core.lazy import lazy_names

if TYPE_CHECKING:
    from trigone.core.errors import TrigoneError as TrigoneError
    from trigone.core.tissue_map import TissueMap as TissueMap
    from trigone.study.distilling import distill as distill
    from trigone.study.loose_cells import measure_cells as measure_cells
    from trigone.study.loose_slides import segment_slides as segment_slides
    from trigone.study.study import Study as Study

__version__ = "0.4.0"

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "Study": "study.study",
        "TissueMap": "core.tissue_map",
        "TrigoneError": "core.errors",
        "distill": "study.distilling",
        "measure_cells": "study.loose_cells",
        "segment_slides": "study.loose_slides",
    },
)
