"""The methods, written from the settings and from what was really computed."""

from collections.abc import Iterator

from trigone import __version__
from trigone.core.records import StudyDescription
from trigone.core.text import counted, listed
from trigone.render.document import Document
from trigone.render.formatting import percent, when
from trigone.risk.analysis import Analysis
from trigone.risk.folds import FOLDS
from trigone.risk.groups import SEARCHED


def add_methods(page: Document, analysis: Analysis, about: StudyDescription) -> None:
    page.section("Methods")
    if analysis.cohort.methods:
        page.section("Patients and endpoints", "endpoints", level=3)
        page.text(*analysis.cohort.methods)
    if about.methods:
        page.section("Image analysis", "assay", level=3)
        for text in about.methods:
            page.text(text)
    page.section("Statistics", "statistics", level=3)
    study = _Study(analysis)
    for paragraph in (study.outcomes(), study.effects(), study.groups(), study.scores(), study.models(about.seed)):
        page.text(*paragraph)
    page.text(*study.risk_models())
    page.text(*study.out_of_fold())
    outside = "Outside the risk models, no" if analysis.models else "No"
    page.text(
        f"Intervals are 95% and tests are two-sided. {outside} missing value was imputed: each analysis uses the",
        "patients who have its variables. An effect is called not estimable with fewer than",
        f"{analysis.settings.min_events} events, with no more events than terms, or under separation.",
        f"Analyses were run with Trigone {__version__}.",
    )


class _Study:
    """Each public method yields one paragraph's sentences."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.settings, self.cohort = analysis, analysis.settings, analysis.cohort
        self.endpoints = analysis.endpoints
        self.timed = any(endpoint.timed for endpoint in self.endpoints)
        self.labelled = any(not endpoint.timed for endpoint in self.endpoints)
        self.roles = {patients.role for endpoint in self.endpoints for patients in endpoint.cohorts}
        self.tables = {name for endpoint in self.endpoints for name in endpoint.tables}
        self.predicting = any(endpoint.model and not endpoint.model_note for endpoint in self.endpoints)

    def _by_kind(self, timed: str, labelled: str) -> str:
        return " or ".join([*when(self.timed, timed), *when(self.labelled, labelled)])

    def outcomes(self) -> Iterator[str]:
        if self.timed:
            yield "Survival was estimated by the Kaplan-Meier method, with intervals on the log scale."
        if competing := [endpoint.name for endpoint in self.endpoints if endpoint.competing]:
            yield f"For {listed(competing)}, with competing events, risk is the Aalen-Johansen cumulative incidence."
            yield "Its hazard ratios, log-rank tests and C-indices are cause-specific, with competing events censored."
            yield "In its AUCs those patients are controls, and its predicted risks combine a Cox model for each cause."
        if "validation" in self.roles:
            yield f"Every scale, cut-off and prediction model was fixed in the cohort “{self.cohort.development}”"
            yield "and applied unchanged to the others."
        if "pooled" in self.roles:
            yield "Validation cohorts were also pooled: Cox models, log-rank tests and C-indices were then stratified"
            yield "by cohort and logistic models adjusted for it, while curves and AUCs were not."

    def effects(self) -> Iterator[str]:
        if "associations" in self.tables:
            regression = self._by_kind("Cox regression (Efron's method for ties)", "logistic regression")
            yield f"Each of {counted(len(self.analysis.scales), 'biomarker')} entered {regression} as a linear term,"
            yield "with Wald intervals, per standard deviation in development or between its only two values."
            yield from self._adjustment()
            yield from when(self.timed, "Proportional hazards were checked by the score test on Kaplan-Meier time.")
            yield "The Benjamini-Hochberg false discovery rate ran over all biomarkers that could be tested, separately"
            yield f"for each endpoint, cohort and analysis, with a threshold of {percent(self.settings.fdr)}."
            formula = self._by_kind("Schoenfeld's", "Hsieh's")
            yield f"The smallest detectable ratio is for 80% power at the 5% level, by {formula} approximation."
        if "subgroups" in self.tables:
            yield f"Effects were estimated again within levels of {listed(self.cohort.subgroups, 50)}, with a Wald test"
            yield "of interaction; a numeric variable was split at its development median."
        if "comparisons" in self.tables or self.analysis.groupings:
            yield "Values were compared between groups by Wilcoxon's rank-sum test (exact without ties under 50 a"
            yield "group) with the Hodges-Lehmann shift, or by Fisher's exact test for a biomarker with two values."
            yield "With more than two groups, each was compared with the rest."

    def _adjustment(self) -> Iterator[str]:
        if not self.cohort.adjust:
            return
        yield f"Adjusted models added {listed(self.cohort.adjust, 50)}."
        if "validation" in self.roles and (away := self.settings.validation_adjust) is not None:
            yield f"In validation cohorts they added {listed(away, 50) or 'nothing'}."
        if self.settings.missing_covariates == "category":
            yield "A missing value of a categorical variable was kept as a category of its own."

    def groups(self) -> Iterator[str]:
        if "groups" not in self.tables:
            return
        methods = {method for endpoint in self.endpoints for method in endpoint.tables["groups"]["method"]}
        if SEARCHED in methods:
            low, high = percent(self.settings.min_group_fraction), percent(1 - self.settings.min_group_fraction)
            yield f"Cut-offs maximised the standardised rank statistic between each biomarker's {low} and {high}"
            yield "points. In the cohort where a cut-off was chosen, p is corrected for the search (Lausen and"
            yield "Schumacher, 1992) and the ratio is optimistic."
        if "median" in methods:
            yield "Cut-offs were the median of the development patients with a known outcome, or the next value up"
            yield "where nobody lay below it."
        for name, given in self.settings.cutoffs.items():
            yield f"The cut-off of {given.value:.10g} for {name} was given in advance ({given.source.rstrip('.')})."
        tests = self._by_kind("the log-rank test", "Fisher's exact test")
        yield f"High is at or above the cut-off. Groups under a fixed cut-off were compared by {tests}."

    def scores(self) -> Iterator[str]:
        if self.timed and "performance" in self.tables:
            horizons = listed(f"{horizon:g}" for horizon in sorted(set(self.settings.horizons_months)))
            yield "Discrimination is Harrell's C, with the infinitesimal jackknife's interval, and the"
            yield f"cumulative/dynamic AUC at {horizons} months, weighted for censoring. A horizon needs"
            yield f"{self.settings.min_events} events before it and as many patients followed beyond it."
        if self.labelled and "performance" in self.tables:
            yield "The AUC of a yes/no endpoint has DeLong's interval, or Newcombe's at 0 or 1."

    def models(self, seed: int) -> Iterator[str]:
        named, places = self.settings.featured, self.settings.max_featured - len(self.settings.featured)
        if self.endpoints and named:
            yield f"The settings named {listed(named, 50)} to be featured."
        if places > 0 and "associations" in self.tables:
            yield f"The biomarkers with the smallest unadjusted p in development were featured, up to {places}."
        if self.predicting:
            yield "Prediction models were unpenalised regressions on the covariates and at most one featured biomarker."
            yield f"In development they were assessed by {FOLDS}-fold cross-validation of patients, stratified by event"
            yield f"(seed {seed}){', with C counted within folds' if self.timed else ''}."
        if "calibration" in self.tables:
            yield "Calibration compares predicted with observed risk in thirds of patients. Net benefit is the share of"
            yield "true positives less that of false positives times the odds of the threshold."

    def risk_models(self) -> Iterator[str]:
        if not self.analysis.models:
            return
        yield "Risk models were cross-validated in the development cohort, in the folds of patients in splits.csv."
        yield "Imputation, scaling, tuning, the choice of an epoch, the cut-off and the calibration were all repeated"
        yield "within each training part. A model that is another's input was cross-fitted within each training part."
        yield "Risks are in standard deviations of the training patients' scores, so a metric or a log ratio per"
        yield "standard deviation is taken over all folds together, and then averaged over repeats, as is its variance."
        yield "Groups and curves use each patient's commonest group and mean risk. Probabilities come from a regression"
        yield "on risk whose slope was fitted to training patients who had no part in their own scores. Validation"
        yield "cohorts got the model that was fitted to the whole development cohort, with its cut-off. The clinical"
        yield "model beside it is an unpenalised regression on the covariates, in the same patients and folds."

    def out_of_fold(self) -> Iterator[str]:
        if self.analysis.models or self.predicting:
            yield "Each patient also helps to fit the other folds' models, which can double the variance of an"
            yield "out-of-fold figure. So the usual intervals of out-of-fold scores, their differences, ratios and"
            yield "sensitivity and its kin were widened by √2, and the z of their tests, such as the log-rank test, was"
            yield "divided by √2. That is cautious where a model is strong and stable. Survival curves, calibration and"
            yield "tests of interaction were left as they are."
