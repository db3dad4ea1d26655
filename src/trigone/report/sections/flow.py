"""The flow of patients, from the recorded exclusions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from trigone.core.records import Exclusion, ImageRecord
from trigone.core.text import counted
from trigone.modality.registry import MODALITIES, label_of
from trigone.render.document import Document
from trigone.render.formatting import when
from trigone.report.figures.flow import Stage, flow_figure
from trigone.report.views import pick
from trigone.risk.analysis import Analysis
from trigone.risk.flags import VALIDATION
from trigone.risk.patients import cohort_names

_TITLES = {name: f"With a usable {label_of(name)} image" for name in MODALITIES} | {"rna": "With gene expression"}
_CONSIDERED = "Considered"  # the first stage's name in flow.csv


@dataclass(frozen=True)
class _Step:
    title: str
    patients: int
    details: list[str]
    excluded: Counter[str] = field(default_factory=Counter)  # patients, by reason


def add_flow(
    page: Document, analysis: Analysis, images: Sequence[ImageRecord], exclusions: Sequence[Exclusion]
) -> None:
    steps = list(_steps(analysis, images, _reasons(exclusions, set(analysis.cohort.membership.index))))
    rows, stages = [], []
    for i, step in enumerate(steps):
        rows.append((step.title, "", step.patients))
        rows += [(step.title, reason, count) for reason, count in step.excluded.items()]
        title = "Assessed for eligibility" if step.title == _CONSIDERED else step.title
        lines = [f"{title}: {counted(step.patients, 'patient')}", *step.details]
        stages.append(Stage(lines, _exclusion_lines(step.excluded), branch=i > 1))
    page.csv("flow", pd.DataFrame(rows, columns=["stage", "left_out_because", "patients"]))
    note = "Each branch starts from all included patients. Every excluded patient is listed in exclusions.csv."
    page.figure(flow_figure(stages), "flow", "Flow of patients.", note)


def _steps(analysis: Analysis, images: Sequence[ImageRecord], reasons: dict[str, Counter[str]]) -> Iterator[_Step]:
    member = analysis.cohort.membership
    ineligible = reasons.pop("all", Counter())
    sizes = Counter(member)
    names = cohort_names(analysis.cohort) if len(sizes) > 1 else []
    cohorts = [
        f"{_with_role(name, 'validation' if i else 'development')}: {sizes[name]:,}" for i, name in enumerate(names)
    ]
    yield _Step(_CONSIDERED, len(member) + ineligible.total(), [], ineligible)
    yield _Step("Included", len(member), cohorts if len(cohorts) <= 6 else [*cohorts[:5], "and other cohorts"])
    for name in sorted({*reasons, *(image.modality for image in images)} - analysis.cohort.outcomes.keys()):
        excluded = reasons.get(name, Counter())
        measured = sum(image.modality == name and image.patient in member.index for image in images)
        title = _TITLES.get(name, f"Scored by the {name}" if name.startswith("model ") else f"With {name}")
        details = when(measured, f"{counted(measured, 'image')} measured")
        yield _Step(title, len(member) - excluded.total(), details, excluded)
    for endpoint in analysis.endpoints:
        rows = [row for row in pick(endpoint.tables["outcomes"]) if row["role"] != "pooled"]
        n, events = sum(row["n"] for row in rows), sum(row["events"] for row in rows)
        measured, cases = sum(r["with_biomarker"] for r in rows), sum(r["events_with_biomarker"] for r in rows)
        among = when(0 < measured < n, f"{measured:,} with any biomarker ({counted(cases, 'event')})")
        excluded = reasons.get(endpoint.name, Counter())
        yield _Step(f"With known {endpoint.name}", n, [counted(events, "event"), *among], excluded)
        if unscored := Counter(endpoint.unscored.get(analysis.clinical, {}).values()):
            yield _Step(f"Clinical model for {endpoint.name}", n - unscored.total(), [], excluded + unscored)


def _with_role(cohort: str, role: str) -> str:
    return cohort.capitalize() if cohort == role else f"{cohort} ({role})"


def _reasons(exclusions: Sequence[Exclusion], included: set[str]) -> dict[str, Counter[str]]:
    """For each analysis, the patients excluded for each reason. A patient counts once, under their first reason."""
    first: dict[str, dict[str, str]] = {}
    for row in exclusions:
        if row.analysis.startswith(VALIDATION):  # these patients are scored, and the model's section speaks of them
            continue
        if not row.image and (row.analysis == "all") != (row.patient in included):
            first.setdefault(row.analysis, {}).setdefault(row.patient, row.reason)
    return {analysis: Counter(reasons.values()) for analysis, reasons in first.items()}


def _exclusion_lines(reasons: Counter[str]) -> list[str]:
    ranked = reasons.most_common()
    if len(ranked) > 5:
        ranked = [*ranked[:4], ("Other reasons", sum(n for _, n in ranked[4:]))]
    lines = [f"{reason[:1].upper()}{reason[1:].rstrip('.')}: {count:,}" for reason, count in ranked]
    return when(lines, f"Excluded: {reasons.total():,}", *lines)
