"""What was found and how sure it is, in plain sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from trigone.core.records import About, ImageRecord
from trigone.report.views import measure, metric, pick, shown_cohorts
from trigone.report.words import Row, counted, interval, listed, p_is, percent
from trigone.risk.analysis import Analysis
from trigone.risk.endpoint import SELECTED, EndpointAnalysis

CI = "95% CI "


def findings(analysis: Analysis, images: Sequence[ImageRecord], about: About) -> list[list[str]]:
    """Paragraphs of sentences: the study, each endpoint, and the groupings."""
    paragraphs = [[*_study(analysis, about), *tissue_models(images)]]
    paragraphs += [list(_endpoint(endpoint, analysis)) for endpoint in analysis.endpoints]
    return [*paragraphs, list(_groupings(analysis))]


def tissue_models(images: Sequence[ImageRecord]) -> Iterator[str]:
    for (model, source), count in Counter((image.model, image.trained_on.rstrip(". ")) for image in images).items():
        name = f"the tissue model {model}" if model else "a tissue model that is not named"
        trained = f"trained on: {source}" if source else "whose training data are not recorded"
        yield f"{counted(count, 'image')} {'was' if count == 1 else 'were'} measured with {name}, {trained}."


def _study(analysis: Analysis, about: About) -> Iterator[str]:
    cohort, size = analysis.cohort, len(analysis.cohort.membership)
    home = int((cohort.membership == cohort.development).sum())
    if about.simulated:
        yield "The data are simulated."
    split = f" ({home:,} for development and {size - home:,} for validation)" if home < size else ""
    yield f"The study has {counted(size, 'patient')}{split} and {counted(len(analysis.scales), 'biomarker')}."
    if analysis.unmeasured:
        yield f"No patient has a value for {listed(analysis.unmeasured)}."
    if not analysis.endpoints:
        yield "No endpoint is defined, so nothing was tested against outcomes."


def _endpoint(endpoint: EndpointAnalysis, analysis: Analysis) -> Iterator[str]:
    home, level = endpoint.cohorts[0].cohort, analysis.settings.fdr
    (size,) = pick(endpoint.tables["outcomes"], cohort=home)
    rows = pick(endpoint.tables.get("associations"), cohort=home, model="unadjusted")
    tested = sorted((row for row in rows if not row["note"]), key=lambda row: row["p"])
    n, events = (size["with_biomarker"], size["events_with_biomarker"]) if rows else (size["n"], size["events"])
    who = "development patient" if len(endpoint.cohorts) > 1 else "patient"
    opening = (
        f"For {endpoint.name} ({counted(events, 'event')} in {counted(n, who)}{' with a biomarker' * (n < size['n'])})"
    )
    if not tested:
        why = Counter(row["note"] for row in rows).most_common(1)
        yield f"{opening}, {f'the effects of biomarkers are {why[0][0]}' if why else 'there is no biomarker to test'}."
        return
    hits, of = [row for row in tested if row["fdr"] <= level], counted(len(tested), "biomarker")
    names = f": {listed((row['biomarker'] for row in hits), 5)}" if hits else ""
    yield f"{opening}, {len(hits) or 'none'} of {of} tested showed an association at a false discovery rate of {percent(level)}{names}."
    if hits:
        yield _strongest(endpoint, hits[0], len(hits))
    else:
        yield f"That does not rule out an effect: one test in these patients is likely to detect only {measure(endpoint)}s of at least {size['detectable_ratio']:.2f} per SD (or its inverse)."
    yield from _adjusted(endpoint, analysis, hits)
    yield from _validation(endpoint, hits)
    yield from _added(endpoint, hits)
    if hits and hits[0]["events"] < 30:
        yield f"With only {counted(hits[0]['events'], 'event')}, these estimates are unstable."


def _effect(row: Row) -> str:
    return interval(row, "ratio", lead=CI)


def _strongest(endpoint: EndpointAnalysis, row: Row, count: int) -> str:
    which = f"{row['biomarker']}{', which has the strongest evidence,' * (count > 1)}"
    caution = ", an average over time, as the effect appears to change" if row["proportional_p"] < 0.05 else ""
    return (
        f"Higher {which} went with a {'higher' if row['ratio'] > 1 else 'lower'} risk: "
        f"{measure(endpoint)} {_effect(row)} {_contrast(row)}{caution}."
    )


def _contrast(row: Row) -> str:
    return row["contrast"] if row["contrast"].startswith("per") else f"for {row['contrast']}"


def _adjusted(endpoint: EndpointAnalysis, analysis: Analysis, hits: list[Row]) -> Iterator[str]:
    rows = pick(endpoint.tables["associations"], cohort=endpoint.cohorts[0].cohort, model="adjusted")
    passed = sorted((row for row in rows if row["fdr"] <= analysis.settings.fdr), key=lambda row: row["p"])
    covariates = listed(analysis.cohort.adjust)
    if rows and all(row["note"] for row in rows):
        yield f"Effects adjusted for {covariates} are {rows[0]['note']}."
    elif passed or (rows and hits):
        names = listed((row["biomarker"] for row in passed), 5) or "none"
        yield f"After adjustment for {covariates}, {names} passed that threshold."
    elif hits:
        yield "Nothing is adjusted for clinical factors such as stage."


def _validation(endpoint: EndpointAnalysis, hits: list[Row]) -> Iterator[str]:
    pooled = [patients.cohort for patients in endpoint.cohorts if patients.role == "pooled"]
    cohorts = pooled or [patients.cohort for patients in endpoint.cohorts[1:] if len(patients.ids)]
    if hits and not cohorts:
        yield "There is no validation cohort, so this needs confirming in other patients."
    for cohort in cohorts if hits else []:
        again = {r["biomarker"]: r for r in pick(endpoint.tables["associations"], cohort=cohort, model="unadjusted")}
        held = [hit["biomarker"] for hit in hits if _confirms(again[hit["biomarker"]], hit)]
        first = again[hits[0]["biomarker"]]
        if first["note"]:
            yield f"In {_named(cohort)}, the effect of {first['biomarker']} is {first['note']}."
        else:
            verdict = "was confirmed" if _confirms(first, hits[0]) else "was not confirmed"
            verdict = "was reversed" if first["p"] < 0.05 and not _confirms(first, hits[0]) else verdict
            yield f"In {_named(cohort)}, the effect of {first['biomarker']} {verdict}: {_effect(first)}, {p_is(first['p'])}, unadjusted."
        if len(hits) > 1:
            yield f"Of the {len(hits)}, {len(held) or 'none'} had the same direction there with p < 0.05."


def _confirms(row: Row, original: Row) -> bool:
    return row["p"] < 0.05 and (row["ratio"] > 1) == (original["ratio"] > 1)


def _named(cohort: str) -> str:
    if "validation" in cohort.lower() and cohort.lower().endswith("validation"):
        return f"the {cohort.lower()} cohort"
    return f"validation cohort {cohort}"


def _added(endpoint: EndpointAnalysis, hits: list[Row]) -> Iterator[str]:
    if not hits:
        return
    marker, cohorts = hits[0]["biomarker"], shown_cohorts(endpoint, 2)
    rows = [r for c in cohorts for r in pick(endpoint.tables.get("added_value"), biomarker=marker, cohort=c)]
    if rows := [row for row in rows if not row["note"]]:
        row = rows[-1]
        where = f"in {_named(row['cohort'])}" if row["basis"] == "validation" else "in cross-validation"
        caution = "; this is optimistic, as the same outcomes chose the biomarker" if row["basis"] == SELECTED else ""
        yield (
            f"Adding it to the clinical model changed the {metric(endpoint)} {where} from {row['clinical_estimate']:.3f} to "
            f"{row['combined_estimate']:.3f}, by {interval(row, 'change', decimals=3, lead=CI)}{caution}."
        ).replace("Adding it", f"Adding {marker}", 1)


def _groupings(analysis: Analysis) -> Iterator[str]:
    for name, table in analysis.groupings.items():
        rows = [row for row in pick(table, cohort=analysis.cohort.development) if row["p"] >= 0]
        hits = dict.fromkeys(
            r["biomarker"] for r in sorted(rows, key=lambda r: r["p"]) if r["fdr"] <= analysis.settings.fdr
        )
        if tested := len({row["biomarker"] for row in rows}):
            where = " in the development cohort" * (table["cohort"].nunique() > 1)
            yield (
                f"By {name}{where}, {len(hits) or 'none'} of {counted(tested, 'biomarker')} differed at a false "
                f"discovery rate of {percent(analysis.settings.fdr)}{': ' * bool(hits)}{listed(hits, 5)}."
            )
