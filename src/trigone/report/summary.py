"""What was found and how sure it is, in plain sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from trigone.core.records import ImageRecord, StudyDescription
from trigone.core.text import counted, listed
from trigone.render.formatting import CI, Row, interval, p_is, percent
from trigone.report.views import EXTREME_SD, few_events, measure, metric, pick, shown_cohorts, validation_cohort
from trigone.risk.analysis import Analysis
from trigone.risk.endpoint import SELECTED, EndpointAnalysis


def findings(analysis: Analysis, images: Sequence[ImageRecord], about: StudyDescription) -> list[list[str]]:
    """Paragraphs of sentences, each led by its main finding: the study, each endpoint, and each grouping."""
    study = [*_study(analysis, about), *tissue_models(images)]
    endpoints = [list(_endpoint(endpoint, analysis)) for endpoint in analysis.endpoints]
    return [study, *endpoints, *([sentence] for sentence in _groupings(analysis))]


def tissue_models(images: Sequence[ImageRecord]) -> Iterator[str]:
    used = ((image.model_kind, image.model, image.trained_on.rstrip(". ")) for image in images if image.model_kind)
    for (kind, model, source), count in Counter(used).items():
        name = f"the {kind} “{model}”" if model else f"a {kind} that is not named"
        trained = f"trained on: {source}" if source else "whose training data are not recorded"
        yield f"{counted(count, 'image')} {'was' if count == 1 else 'were'} measured with {name}, {trained}."


def _study(analysis: Analysis, about: StudyDescription) -> Iterator[str]:
    cohort, size = analysis.cohort, len(analysis.cohort.membership)
    development = int((cohort.membership == cohort.development).sum())
    split = (
        f" ({development:,} for development and {size - development:,} for validation)" if development < size else ""
    )
    patients = counted(size, "simulated patient" if about.simulated else "patient")
    yield f"The study has {patients}{split} and {counted(len(analysis.scales), 'biomarker')}."
    if analysis.unmeasured:
        yield f"No patient has a value for {listed(analysis.unmeasured)}."
    if not analysis.endpoints:
        yield "No endpoint is defined, so nothing was tested against outcomes."


def _endpoint(endpoint: EndpointAnalysis, analysis: Analysis) -> Iterator[str]:
    development, level = endpoint.cohorts[0].cohort, analysis.settings.fdr
    (size,) = pick(endpoint.tables["outcomes"], cohort=development)
    rows = pick(endpoint.tables.get("associations"), cohort=development, model="unadjusted")
    n, events = (size["with_biomarker"], size["events_with_biomarker"]) if rows else (size["n"], size["events"])
    patients = counted(n, "development patient" if len(endpoint.cohorts) > 1 else "patient")
    opening = f"For {endpoint.name} ({counted(events, 'event')} in {patients})"
    ranks = pick(endpoint.tables.get("comparisons"), cohort=development)
    if not ((tested := [row for row in rows if not row["note"]]) or _passing(ranks, level)):
        reason = Counter(row["note"] for row in rows).most_common(1)
        yield f"{opening}, effects are {reason[0][0]}." if reason else f"{opening}, there is no biomarker to test."
        return
    hits = _passing(tested, level)
    if missed := [row for row in _passing(ranks, level) if row["biomarker"] not in _names(hits)]:
        # Wald's test loses its power as a biomarker comes near to separating the outcomes.
        compared = sum(row["p"] >= 0 for row in ranks)
        yield f"{opening}, {_tally(_passing(ranks, level), compared, 'differed by outcome', level)}"
        opening = "That is by Wilcoxon's or Fisher's test. By Wald's test in logistic regression"
    yield f"{opening}, {_tally(hits, len(tested), 'showed an association', level)}"
    if hits or not missed:
        yield _strongest(endpoint, hits) if hits else _power(endpoint, size)
    if hits and hits[0]["farthest_sd"] > EXTREME_SD:
        yield f"{hits[0]['biomarker']} has extreme values, so a few patients may account for that."
    if untested := [row for row in rows if row["note"]]:
        yield f"No effect could be estimated for {listed(_names(untested), 5)}; the tables say why."
    yield from _adjusted(endpoint, analysis, hits)
    if hits:
        yield from _validation(endpoint, hits)
        yield from _added(endpoint, hits[0]["biomarker"])
        yield from few_events(hits[0]["events"])


def _passing(rows: Sequence[Row], level: float) -> list[Row]:
    return sorted((row for row in rows if row["fdr"] <= level), key=lambda row: row["p"])


def _names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(row["biomarker"] for row in rows))


def _tally(hits: Sequence[Row], tested: int, verb: str, level: float) -> str:
    names = _names(hits)
    result = f"{len(names) or 'none'} of {counted(tested, 'biomarker')} tested {verb}"
    return f"{result} at a false discovery rate of {percent(level)}{': ' if names else ''}{listed(names, 5)}."


def _power(endpoint: EndpointAnalysis, size: Row) -> str:
    ratio = size["detectable_ratio"]
    return (
        f"That does not rule out an effect: even a single test in these patients could easily miss "
        f"{measure(endpoint)}s between {1 / ratio:.2f} and {ratio:.2f} per standard deviation."
    )


def _strongest(endpoint: EndpointAnalysis, hits: list[Row]) -> str:
    row = hits[0]
    which = f"{row['biomarker']}, which has the strongest evidence," if len(hits) > 1 else row["biomarker"]
    scale = {"per SD": "per standard deviation"}.get(row["contrast"], f"for {row['contrast']}")
    caution = " That is an average, as the effect appears to change with time." if row["proportional_p"] < 0.05 else ""
    return (
        f"Higher {which} went with a {'higher' if row['ratio'] > 1 else 'lower'} risk: "
        f"{measure(endpoint)} {interval(row, 'ratio', lead=CI)} {scale}.{caution}"
    )


def _adjusted(endpoint: EndpointAnalysis, analysis: Analysis, hits: list[Row]) -> Iterator[str]:
    rows = pick(endpoint.tables["associations"], cohort=endpoint.cohorts[0].cohort, model="adjusted")
    passed, covariates = _passing(rows, analysis.settings.fdr), listed(analysis.cohort.adjust)
    if rows and all(row["note"] for row in rows):
        yield f"Effects adjusted for {covariates} are {rows[0]['note']}."
    elif passed or (rows and hits):
        names = listed(_names(passed), 5) or "no biomarker"
        yield f"After adjustment for {covariates}, that false discovery rate was met by {names}."
    elif hits:
        yield "Nothing is adjusted for clinical factors such as stage."


def _validation(endpoint: EndpointAnalysis, hits: list[Row]) -> Iterator[str]:
    pooled = [patients.cohort for patients in endpoint.cohorts if patients.role == "pooled"]
    if not (cohorts := pooled or [patients.cohort for patients in endpoint.cohorts[1:] if len(patients.ids)]):
        yield "There is no validation cohort, so this needs confirming in other patients."
    for cohort in cohorts:
        rows = {r["biomarker"]: r for r in pick(endpoint.tables["associations"], cohort=cohort, model="unadjusted")}
        verdicts = [_verdict(rows[hit["biomarker"]], hit) for hit in hits]
        row = rows[hits[0]["biomarker"]]
        numbers = "" if row["note"] else f": {interval(row, 'ratio', lead=CI)}, {p_is(row['p'])}"
        yield f"In {validation_cohort(cohort)}, the unadjusted effect of {row['biomarker']} {verdicts[0]}{numbers}."
        if len(hits) > 1:
            held = verdicts.count("was confirmed")
            yield f"That cohort confirmed {held or 'none'} of the {len(hits)} (same direction, and p < 0.05)."


def _verdict(row: Row, original: Row) -> str:
    if row["note"]:
        return f"is {row['note']}"
    if (row["ratio"] > 1) == (original["ratio"] > 1):
        return "was confirmed" if row["p"] < 0.05 else "pointed the same way but was not confirmed"
    return "was reversed" if row["p"] < 0.05 else "was not confirmed"


def _added(endpoint: EndpointAnalysis, marker: str) -> Iterator[str]:
    """The change from the clinical model: in the largest validation cohort, or else out of fold."""
    table = endpoint.tables.get("added_value")
    rows = [row for cohort in shown_cohorts(endpoint, 2) for row in pick(table, biomarker=marker, cohort=cohort)]
    for row in [row for row in rows if not row["note"]][-1:]:
        where = validation_cohort(row["cohort"]) if row["basis"] == "validation" else "cross-validation"
        caution = " That is optimistic, as the same outcomes chose the biomarker." if row["basis"] == SELECTED else ""
        yield (
            f"In {where}, adding {marker} to the clinical model took the {metric(endpoint)} from "
            f"{row['clinical_estimate']:.3f} to {row['combined_estimate']:.3f}, "
            f"a change of {interval(row, 'change', decimals=3, lead=CI)}.{caution}"
        )


def _groupings(analysis: Analysis) -> Iterator[str]:
    for name, table in analysis.groupings.items():
        if rows := pick(table.dropna(subset="p"), cohort=analysis.cohort.development):
            where, level = " in development" if table["cohort"].nunique() > 1 else "", analysis.settings.fdr
            yield f"By {name}{where}, {_tally(_passing(rows, level), len(_names(rows)), 'differed', level)}"
