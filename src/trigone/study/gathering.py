"""From each image's state to per-patient biomarkers, exclusions and the report's step."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from trigone import __version__
from trigone.core.records import About, Exclusion, ImageRecord
from trigone.he.composition import DEFINITIONS
from trigone.study import he_steps
from trigone.study.plan import Plan
from trigone.study.step import State, Step, fingerprint
from trigone.workflows.he_job import OVERVIEW


@dataclass(frozen=True)
class Gathered:
    biomarkers: pd.DataFrame  # indexed by patient, including those whom only `images.csv` knows
    exclusions: list[Exclusion]
    failed: dict[str, str]  # the reason, by image
    report: Step


def gather(plan: Plan, states: Mapping[str, list[State]]) -> Gathered:
    """`states` has every image of the plan, each done or failed."""
    failed = {name: states[name][-1].why for name in plan.images if states[name][-1].kind != "done"}
    summaries = {name: he_steps.summary_of(states[name]) for name in plan.images if name not in failed}
    by_patient: dict[str, list[dict]] = {}
    for name, summary in summaries.items():
        by_patient.setdefault(plan.images[name].patient, []).append(summary)
    compositions = {patient: he_steps.pooled(found) for patient, found in by_patient.items()}

    cohort = plan.cohort
    patients = pd.Index(
        sorted({*cohort.membership.index, *(row.patient for row in plan.images.values())}), name="patient"
    )
    measured = pd.DataFrame(
        [each.biomarkers for each in compositions.values()], list(compositions), list(DEFINITIONS), float
    )
    biomarkers = measured.reindex(patients, columns=list(DEFINITIONS) if plan.rows else []).join(cohort.features)
    with_tissue = {patient for patient, composition in compositions.items() if composition.tissue_cells}
    exclusions = [*cohort.exclusions, *_exclusions(plan, failed, with_tissue)]
    records = [
        ImageRecord(
            name,
            plan.images[name].patient,
            plan.images[name].modality,
            picture=f"images/{name}/{OVERVIEW}",
            digest=fingerprint([state.digest for state in states[name]]),
            **{key: summary[key] for key in ("model", "trained_on", "quality", "flags")},
        )
        for name, summary in summaries.items()
    ]
    arguments = {
        "cohort": cohort,
        "biomarkers": biomarkers.loc[cohort.membership.index],
        "images": records,
        "exclusions": exclusions,
        "settings": plan.settings.analysis,
        "about": _about(plan),
        "results": plan.results,
    }
    report = Step("report", __version__, "trigone.workflows.report:write_report", plan.results, {}, arguments)
    return Gathered(biomarkers, exclusions, failed, report)


def _exclusions(plan: Plan, failed: Mapping[str, str], with_tissue: set[str]) -> Iterator[Exclusion]:
    for row in plan.rows:
        if reason := row.left_out or failed.get(row.name):
            yield Exclusion(row.patient, row.name, row.modality, reason)
    listed = {row.patient for row in plan.rows if row.patient}
    for patient in sorted(listed - plan.cohort.recorded_patients):
        yield Exclusion(patient, "", "all", "Not in the clinical table")
    for patient in plan.cohort.membership.index if plan.rows else []:
        if patient not in with_tissue:
            yield Exclusion(patient, "", "he", "No usable H&E image" if patient in listed else "No H&E image")


def _about(plan: Plan) -> About:
    settings = plan.settings
    if not plan.rows:
        return About(settings.title, settings.seed, settings.simulated)
    outlines = any(row.mask or row.annotations for row in plan.images.values())
    methods = he_steps.methods(plan.model, tissue_mask=settings.he.tissue_mask, outlines=outlines, maps=len(plan.maps))
    return About(settings.title, settings.seed, settings.simulated, tuple(methods), DEFINITIONS)
