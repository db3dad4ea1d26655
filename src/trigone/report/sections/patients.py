"""Who was studied: the flow of patients, Table 1, outcomes and the biomarkers' distributions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from trigone.core.records import About, Exclusion, ImageRecord
from trigone.report.document import Document
from trigone.report.figures.flow import Stage, flow_figure
from trigone.report.views import MOST_COHORTS, grouped, in_cohorts, labelled, pick
from trigone.report.words import DASH, Row, counted, months, number, p_value
from trigone.risk.analysis import Analysis
from trigone.risk.describe import MISSING
from trigone.risk.patients import cohort_names

MODALITIES = {"he": "H&E", "mif": "mIF", "imc": "IMC"}


def add_patients(page: Document, analysis: Analysis, images: Sequence[ImageRecord], left: Sequence[Exclusion]) -> None:
    page.section("Patients", "flow", *["characteristics"] * ("characteristics" in analysis.described))
    _flow(page, analysis, images, left)
    if "characteristics" in analysis.described:
        characteristics_table(
            page, "Patients' characteristics.", analysis.described["characteristics"], "characteristics"
        )
    else:
        page.text("The settings name no clinical variables, so there is no table of characteristics.")
    if analysis.endpoints:
        _outcomes(page, analysis)
    for note in analysis.cohort.notes:
        page.text(note, style="note")


def add_biomarkers(page: Document, analysis: Analysis, about: About) -> None:
    if not analysis.scales:
        return
    page.section("Biomarkers", "distributions")
    characteristics_table(
        page, "Distribution of each biomarker.", analysis.described["distributions"], "distributions", 24
    )
    if defined := [(name, about.definitions[name]) for name in analysis.scales if name in about.definitions]:
        page.csv("definitions", pd.DataFrame(defined, columns=["biomarker", "definition"]))
        page.table("Definitions.", ["Biomarker", "Definition"], [[row] for row in defined], csv="definitions", labels=2)


def characteristics_table(page: Document, title: str, table: pd.DataFrame, csv: str, open_rows: int = 200) -> None:
    """Variables down and groups across, with each variable's p where the table has one."""
    sizes = dict(zip(table["group"], table["of"], strict=True))
    first, *others = sizes
    groups = [first, *(g for g in others if g in sorted(others, key=lambda g: -sizes[g])[: MOST_COHORTS - 1])]
    header = ["Variable", "", *(f"{group} (n = {sizes[group]:,})" for group in groups), *["p"] * ("p" in table)]
    rows = (list(_variable(name, found, groups)) for name, found in grouped(pick(table), "variable").items())
    note = "Values are median (quartiles) or number (% of the column)."
    note += " p is from Fisher's exact test, or Wilcoxon's for a number." * ("p" in table)
    note += " Only the largest cohorts are shown." * (len(groups) < len(sizes))
    page.table(title, header, rows, csv=csv, note=note, labels=2, open_rows=open_rows)


def _variable(name: str, rows: list[Row], groups: Sequence[str]) -> Iterator[list[str]]:
    for i, (level, found) in enumerate(grouped(rows, "level").items()):
        by_group = {row["group"]: _value(row) for row in found}
        test = ["" if i else p_value(found[0]["p"])] if "p" in found[0] else []
        yield ["" if i else name, "Missing" if level == MISSING else level, *(by_group[g] for g in groups), *test]


def _value(row: Row) -> str:
    if row["level"]:
        return f"{row['n']:,} ({row['percent']:.0f}%)" if row["of"] else DASH
    between = " to " if row["q1"] < 0 else DASH
    return f"{number(row['median'])} ({number(row['q1'])}{between}{number(row['q3'])})" if row["n"] else DASH


def _outcomes(page: Document, analysis: Analysis) -> None:
    timed = {endpoint.name for endpoint in analysis.endpoints if endpoint.timed}
    competing = any(endpoint.competing for endpoint in analysis.endpoints)

    def cells(row: Row) -> list[str]:
        counts = [f"{row[key]:,}" for key in ("n", "events", *["competing"] * competing)]
        known = row["endpoint"] in timed and row["n"]
        return [
            row["cohort"],
            *counts,
            *(months(row, p) if known else DASH for p in ("follow_up_", "median_") if timed),
        ]

    header = ["Endpoint", "Cohort", "Patients", "Events", *["Competing events"] * competing]
    header += ["Median follow-up, months", "Median time to event, months"] if timed else []
    rows = {endpoint.name: in_cohorts(endpoint, "outcomes") for endpoint in analysis.endpoints}
    note = "Medians have 95% confidence intervals; follow-up is by reverse Kaplan-Meier. NR, not reached." * bool(timed)
    page.table("Outcomes.", header, labelled(rows, cells), csv="outcomes", note=note, labels=2, open_rows=60)


def _flow(page: Document, analysis: Analysis, images: Sequence[ImageRecord], exclusions: Sequence[Exclusion]) -> None:
    member, reasons = analysis.cohort.membership, _reasons(exclusions, set(analysis.cohort.membership.index))
    sizes, gone = Counter(member), reasons.pop("all", Counter())
    cohorts = [f"{name}: {sizes[name]:,}" for name in cohort_names(analysis.cohort)] if len(sizes) > 1 else []
    cohorts = cohorts if len(cohorts) <= 6 else [*cohorts[:5], f"and {len(cohorts) - 5} more cohorts"]
    steps = [("Considered", len(member) + gone.total(), [], gone), ("Included", len(member), cohorts, Counter[str]())]
    outcomes = analysis.cohort.outcomes
    for name in sorted({*reasons, *(image.modality for image in images)} - outcomes.keys()):
        lost, own = (
            reasons.get(name, Counter()),
            [i for i in images if i.modality == name and i.patient in member.index],
        )
        title = f"With a usable {MODALITIES[name]} image" if name in MODALITIES else f"With {name}"
        steps.append((title, len(member) - lost.total(), [f"{counted(len(own), 'image')} measured"] * bool(own), lost))
    for endpoint in analysis.endpoints:
        rows = [row for row in pick(endpoint.tables["outcomes"]) if row["role"] != "pooled"]
        n, events, measured = (sum(row[key] for row in rows) for key in ("n", "events", "with_biomarker"))
        details = [counted(events, "event"), *[f"{measured:,} with any biomarker"] * (0 < measured < n)]
        steps.append((f"With known {endpoint.name}", n, details, reasons.get(endpoint.name, Counter())))
    stages = [
        Stage([f"{t}: {counted(n, 'patient')}", *more], _left_out(lost), i > 1)
        for i, (t, n, more, lost) in enumerate(steps)
    ]
    table = [(t, reason, count) for t, n, _, lost in steps for reason, count in [("", n), *lost.items()]]
    page.csv("flow", pd.DataFrame(table, columns=["stage", "left_out_because", "patients"]))
    note = "Each branch starts from all included patients. exclusions.csv names every patient left out."
    page.figure(flow_figure(stages), "flow", "Flow of patients.", note)


def _reasons(exclusions: Sequence[Exclusion], included: set[str]) -> dict[str, Counter[str]]:
    """By analysis, how many patients each reason removed. A patient counts once, under their first reason."""
    first: dict[str, dict[str, str]] = {}
    for row in exclusions:
        if not row.image and (row.analysis == "all") != (row.patient in included):
            first.setdefault(row.analysis, {}).setdefault(row.patient, row.reason)
    return {analysis: Counter(reasons.values()) for analysis, reasons in first.items()}


def _left_out(reasons: Mapping[str, int]) -> list[str]:
    ranked = Counter(reasons).most_common()
    ranked = ranked if len(ranked) <= 5 else [*ranked[:4], ("Other reasons", sum(n for _, n in ranked[4:]))]
    lines = [f"{reason.rstrip('.')}: {count:,}" for reason, count in ranked]
    return [f"Left out: {sum(reasons.values()):,}", *lines] if lines else []
