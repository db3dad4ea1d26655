"""Whom a model scores, whom it imputes, and which cohorts cannot validate it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from modelling import folds_of, outcome_of, recipe
from risk.planted import study

from trigone.risk.analysis import analyse
from trigone.risk.models.fitting import Fitter
from trigone.risk.models.inputs import Inputs
from trigone.risk.models.scoring import Scorer
from trigone.risk.settings import AnalysisSettings


@pytest.fixture(scope="module")
def stacked():
    """A model on features and on another model's risk, which takes stage. `noise` gets no weight."""
    random = np.random.default_rng(0)
    level, stage = random.normal(size=90), random.integers(2, size=90)
    outcome = outcome_of(level + stage)
    ids = outcome.event.index
    clinical = pd.DataFrame({"stage": pd.Categorical.from_codes(stage, ["II", "III"]), "age": np.arange(90.0)}, ids)
    features = pd.DataFrame({"signal": level, "noise": random.normal(size=90)}, ids)
    first = recipe(outcome, "cox", "first", inputs=["clinical"], strength=0.01)
    spec = recipe(
        outcome, "cox", upstream={"first": first}, inputs=["first", "features"], penalty="lasso", strength=0.2
    )
    inputs = {"first": Inputs({"clinical": clinical}), "m": Inputs({"features": features})}
    fitted = Fitter(inputs).fit(spec, folds_of(outcome)).fitted
    assert fitted.model.used_variables == ["signal", "first risk"]
    return fitted


def scorer_of(**columns):
    table = pd.DataFrame({"stage": ["II", "III"], "age": 50.0, "signal": 0.0, "noise": 0.0} | columns, ["a", "b"])
    return Scorer(
        {"first": Inputs({"clinical": table[["stage", "age"]]}), "m": Inputs({"features": table.iloc[:, 2:]})}
    )


def test_a_category_unseen_upstream_gives_no_score_but_is_imputed_within_a_fold(stacked):
    ids = np.array(["a", "b"], object)
    scorer = scorer_of(stage=["II", "IV"], signal=np.nan)
    assert list(scorer.new(stacked, ids).index) == ["a"]
    review = scorer.review()
    assert (review.refused, review.imputed) == (["b"], ["a"])
    assert review.flags["b"] == ["a category of stage that no training patient had"]
    scorer = scorer_of(stage=["II", "IV"])
    assert list(scorer.held_out(stacked, ids, []).index) == ["a", "b"]
    assert (scorer.review().refused, scorer.review().imputed) == ([], ["b"])


@pytest.mark.parametrize(
    ("blank", "lacking"),
    [
        ({"signal": np.nan, "noise": np.nan}, ["any of the model's features"]),
        ({"signal": np.nan}, ["a value for signal"]),
        ({"stage": None}, ["a value for stage"]),
        ({"noise": np.nan}, None),
        ({"signal": [np.nan, 1.0], "stage": ["II", None]}, None),
    ],
)
def test_a_cohort_lacks_an_input_if_nobody_has_it_and_it_matters(stacked, blank, lacking):
    scorer, cohorts = scorer_of(**blank), pd.Series("B", ["a", "b"])
    scorer.check_cohorts(stacked, cohorts, scorer.new(stacked, cohorts.index.to_numpy()).index)
    assert scorer.review().lacking.get("B") == lacking


def test_a_category_for_missing_values_does_not_validate_a_cohort_without_the_covariate():
    cohort, markers = study(300, cohorts="ABC")
    blank = (cohort.membership == "B") | (np.arange(300) % 10 == 0)
    cohort = replace(cohort, clinical=cohort.clinical.assign(stage=cohort.clinical["stage"].mask(blank)))
    analysis = analyse(cohort, markers[[]], AnalysisSettings(missing_covariates="category"))
    rows = analysis.tables()["performance"].query("metric == 'c_index'").set_index("cohort")
    assert rows["n"].to_dict() == {"A": 100, "B": 0, "C": 100, "Pooled validation": 100}
    assert rows["note"]["B"] == "not estimable: no patient of this cohort has a value for stage"
    assert [row.patient for row in analysis.exclusions()] == list(cohort.membership.index[cohort.membership == "B"])
