"""The methods, written from the settings and from what was really computed."""

from collections.abc import Iterator

from trigone import __version__
from trigone.core.records import About
from trigone.report.document import Document
from trigone.report.words import listed, number, percent
from trigone.risk.analysis import Analysis
from trigone.risk.groups import SEARCHED
from trigone.risk.prognosis import FOLDS


def add_methods(page: Document, analysis: Analysis, about: About) -> None:
    page.section("Methods")
    if analysis.cohort.methods:
        page.section("Patients and endpoints", "endpoints", level=3)
        page.text(*analysis.cohort.methods)
    if about.methods:
        page.section("Image analysis", "assay", level=3)
        for paragraph in about.methods:
            page.text(paragraph)
    page.section("Statistics", "statistics", level=3)
    study = _Study(analysis)
    for paragraph in (study.outcomes(), study.effects(), study.groups(), study.scores(), study.models(about.seed)):
        page.text(*paragraph)
    page.text(
        "Intervals are 95% and tests are two-sided. No missing value was imputed: each analysis uses the patients who",
        f"have its variables. An effect is called not estimable with fewer than {analysis.settings.min_events} events,",
        f"with no more events than terms, or under separation. Analyses were run with Trigone {__version__}.",
    )


class _Study:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.settings, self.cohort = analysis, analysis.settings, analysis.cohort
        self.timed = any(endpoint.timed for endpoint in analysis.endpoints)
        self.labelled = any(not endpoint.timed for endpoint in analysis.endpoints)
        self.competing = [endpoint.name for endpoint in analysis.endpoints if endpoint.competing]
        self.roles = {patients.role for endpoint in analysis.endpoints for patients in endpoint.cohorts}
        self.tables = {name for endpoint in analysis.endpoints for name in endpoint.tables}

    def _regression(self) -> str:
        return " or ".join(
            ["Cox regression (Efron's method for ties)"] * self.timed + ["logistic regression"] * self.labelled
        )

    def outcomes(self) -> Iterator[str]:
        if self.timed:
            yield "Survival was estimated by the Kaplan-Meier method with intervals on the log scale, and follow-up by its reverse."
        if self.competing:
            yield (
                f"For {listed(self.competing)}, which has competing events, risk is the Aalen-Johansen cumulative incidence. "
                "Hazard ratios, log-rank tests and C-indices are cause-specific, with competing events censored; "
                "in the AUC those patients are controls; and predicted risk combines a Cox model for each cause."
            )
        if "validation" in self.roles:
            yield f"Every scale, cut-off and prediction model was fixed in the development cohort ({self.cohort.development}) and applied unchanged to the others."
        if "pooled" in self.roles:
            yield "Validation cohorts were also pooled, with Cox models, log-rank tests and C-indices stratified by cohort and logistic models adjusted for it; pooled curves and AUCs are not stratified."

    def effects(self) -> Iterator[str]:
        if "associations" in self.tables:
            yield f"Each of the {len(self.analysis.scales):,} biomarkers entered {self._regression()} as a linear term, per standard deviation of the development cohort or between its only two values, with Wald intervals."
            yield from self._adjustment()
            yield (
                "Proportional hazards were tested by the Grambsch-Therneau score test on Kaplan-Meier time."
                * self.timed
            )
            yield f"The Benjamini-Hochberg false discovery rate ran over all biomarkers that could be tested, separately for each endpoint, cohort and analysis, with a threshold of {percent(self.settings.fdr)}."
            yield f"The detectable ratio is for 80% power at the 5% level, by {listed([*['Schoenfeld'] * self.timed, *['Hsieh'] * self.labelled])}'s approximation."
        if "subgroups" in self.tables:
            yield f"Effects were estimated again within levels of {listed(self.cohort.subgroups, 20)} (a number being split at its development median), with a Wald test of interaction."
        if "comparisons" in self.tables or self.analysis.groupings:
            yield "Values were compared between groups by Wilcoxon's rank-sum test (exact without ties under 50 a group) with the Hodges-Lehmann shift, or by Fisher's exact test where there are only two. With more than two groups, each was compared with the rest."

    def _adjustment(self) -> Iterator[str]:
        if not self.cohort.adjust:
            return
        yield f"Adjusted models added {listed(self.cohort.adjust, 50)}."
        if "validation" in self.roles and (away := self.settings.validation_adjust) is not None:
            yield f"In validation cohorts they added {listed(away, 50) or 'nothing'}."
        if self.settings.missing_covariates == "category":
            yield "A missing categorical covariate was kept as a category of its own."

    def groups(self) -> Iterator[str]:
        methods = {m for e in self.analysis.endpoints if "groups" in e.tables for m in e.tables["groups"]["method"]}
        if SEARCHED in methods:
            share = self.settings.min_group_fraction
            yield (
                f"Cut-offs maximised the standardised rank statistic between the {share:.0%} and {1 - share:.0%} points of each biomarker. "
                "Where a cut-off was chosen, p is corrected for the search (Lausen and Schumacher, 1992) and the ratio is optimistic."
            )
        if "median" in methods:
            yield "Cut-offs were the median of the development patients with a known outcome, or the next value up where nobody lay below it."
        for name, given in self.settings.cutoffs.items() if methods else ():
            yield f"The cut-off of {number(given.value, 6)} for {name} was given in advance ({given.source.rstrip('.')})."
        if methods:
            tests = " or ".join(["the log-rank test"] * self.timed + ["Fisher's exact test"] * self.labelled)
            yield f"High is at or above the cut-off. Groups under a fixed cut-off were compared by {tests}."

    def scores(self) -> Iterator[str]:
        if "performance" not in self.tables:
            return
        if self.timed:
            horizons = listed(f"{horizon:g}" for horizon in sorted(set(self.settings.horizons_months)))
            yield (
                f"Discrimination is Harrell's C, with the infinitesimal jackknife's interval, and the cumulative/dynamic AUC at {horizons} months, "
                f"weighted for censoring. A horizon needs {self.settings.min_events} events before it and as many patients followed beyond it."
            )
        if self.labelled:
            yield "The AUC of a yes/no endpoint has DeLong's interval, or Newcombe's at 0 or 1."

    def models(self, seed: int) -> Iterator[str]:
        if any(endpoint.featured for endpoint in self.analysis.endpoints):
            named = f"those named in the settings ({listed(self.settings.featured, 50)}), then " * bool(
                self.settings.featured
            )
            yield f"The featured biomarkers were {named}those with the smallest unadjusted p in development, up to {max(self.settings.max_featured, len(self.settings.featured))} in all."
        if any(endpoint.model and not endpoint.model_note for endpoint in self.analysis.endpoints):
            yield (
                "Prediction models were unpenalised regressions on the covariates and at most one featured biomarker. "
                f"In development they were assessed by {FOLDS}-fold cross-validation of patients, stratified by event (seed {seed})"
                f"{', with C counted within folds' * self.timed}. Intervals take the fitted models as fixed."
            )
        if "calibration" in self.tables:
            yield "Calibration compares predicted with observed risk in thirds of patients, and net benefit follows Vickers and Elkin (2006)."
