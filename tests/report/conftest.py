from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from risk.planted import study

from trigone.core.progress import silent
from trigone.core.records import Exclusion, ImageRecord, StudyDescription
from trigone.risk.settings import AnalysisSettings
from trigone.study.report_step import write_report


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """Writes a report into a new folder, and returns that with the summary."""

    def write(cohort, biomarkers, settings=(), **given):
        out = tmp_path_factory.mktemp("report")
        usual = {
            "progress": silent,
            "results": out,
            "images": [],
            "exclusions": cohort.exclusions,
            "about": StudyDescription("A"),
        }
        chosen = AnalysisSettings(**{"max_featured": 1, **dict(settings)})
        return out, write_report(out=out, cohort=cohort, biomarkers=biomarkers, settings=chosen, **usual | given)

    return write


@pytest.fixture(scope="session")
def hostile():
    """Text that would run in a browser, a spreadsheet or matplotlib, or leave the folder as a file's name."""
    return "=1+1 <script>alert(1)</script> $x_{$ ../../膀胱"


@pytest.fixture(scope="session")
def full(report, hostile, tmp_path_factory):
    """A report with every section, in which each kind of name that a user gives is `hostile`."""
    cohort, markers = study(noise=30, cohorts=("A", hostile), endpoints=("os", "response"))
    markers = markers.rename(columns={"harmful": hostile}).drop(columns="protective")
    stage = cohort.clinical.stage.cat.rename_categories({"IV": hostile})
    outcomes = {hostile: cohort.outcomes["os"], "response": cohort.outcomes["response"]}
    cohort = replace(cohort, clinical=cohort.clinical.assign(stage=stage), outcomes=outcomes, methods=(hostile,))
    results = tmp_path_factory.mktemp("results")
    Image.fromarray(np.full((900, 1400, 3), (200, 30, 90), np.uint8)).save(results / "overview.png")
    images = [
        ImageRecord(f"slide{i}", f"P{i:05}", "he", "overview.png", "", "tissue-v1", "mice", {"tissue_mm2": 10.0 + i})
        for i in range(12)
    ]
    images = [replace(image, model_kind="tissue model") for image in images]
    images[5] = replace(images[5], image=hostile, flags=(hostile,))
    images[6] = replace(images[6], picture="gone.png")
    exclusions = [
        Exclusion("P00020", "broken", "he", hostile),
        *(Exclusion(patient, "", "he", "No usable H&E image") for patient in cohort.membership.index[12:]),
        *(
            Exclusion(patient, "", "all", reason)
            for patient, reason in [("X", hostile), ("X", "twice"), ("Y", hostile)]
        ),
    ]
    about, calls = StudyDescription(hostile, simulated=True, methods=(hostile,), definitions={hostile: hostile}), []
    given = {"images": images, "exclusions": exclusions, "results": results, "about": about}
    out, summary = report(cohort, markers, {"featured": [hostile]}, progress=lambda *call: calls.append(call), **given)
    return out, summary, calls
