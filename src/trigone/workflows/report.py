"""From per-patient biomarkers and a cohort to the report, its tables and its figures."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from trigone.cohort.cohort import Cohort
from trigone.core.progress import Progress
from trigone.core.records import About, Exclusion, Exhibit, ImageRecord
from trigone.report.page import write_page
from trigone.risk.analysis import analyse
from trigone.risk.settings import AnalysisSettings


def write_report(
    *,
    out: Path,
    progress: Progress,
    results: Path,
    cohort: Cohort,
    biomarkers: pd.DataFrame,
    images: Sequence[ImageRecord],
    exclusions: Sequence[Exclusion],
    settings: AnalysisSettings,
    about: About,
    exhibits: Sequence[Exhibit] = (),
) -> dict:
    """Write `report.html`, `tables/` and `figures/` into `out`. The same inputs give the same bytes.

    `biomarkers` is indexed by patient, and each image's picture is under `results`. Returns the summary's sentences
    as "findings", and the names of the "tables" and "figures".
    """
    with threadpool_limits(1):  # sums then round alike on any number of cores, and these are too small to share
        analysis = analyse(cohort, biomarkers, settings, seed=about.seed, progress=progress)
    return write_page(
        out,
        analysis,
        about=about,
        images=images,
        exclusions=exclusions,
        exhibits=exhibits,
        results=results,
        progress=progress,
    )
