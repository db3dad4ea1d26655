"""Copies of an outcome among the features and covariates are refused, and strong predictors are not."""

import numpy as np
import pandas as pd
import pytest

from trigone.cohort.findings import Findings
from trigone.cohort.leaks import find_outcome_copies, refuse_outcome_copies
from trigone.core.outcome import Label, Survival

OS = '\n[endpoints.os]\ntime = "t"\nunit = "months"\nevent = "e"\n'
FEATURES = '[features]\ntable = "clinical.csv"\n'


def simulate(count, rng, effect=0.0):
    """A biomarker, and a survival outcome with this log hazard ratio for each of its standard deviations."""
    marker = rng.normal(size=count)
    death, lost = rng.exponential(30, count) * np.exp(-effect * marker), rng.uniform(5, 90, count)
    return pd.Series(marker), Survival(pd.Series(np.minimum(death, lost).round(1) + 0.1), pd.Series(death < lost))


def with_errors(values, wrong):
    return values.mask(values.index % 25 == 3, wrong)


COPIES = {
    "days": lambda time, event: (time * 30.44).round(),
    "whole years": lambda time, event: time // 12,
    "reversed logarithm": lambda time, event: -np.log(time),
    "a few other times": lambda time, event: with_errors(np.sqrt(time), 4.0),
    "progression-free time": lambda time, event: time.mask(time.index % 3 == 0, time / 20),
    "time to death": lambda time, event: time.where(event),
    "time to death or 0": lambda time, event: time.where(event, 0),
    "time to last contact": lambda time, event: time.mask(event),
    "survived two years": lambda time, event: (time > 24).astype(float),
    "alive": lambda time, event: 1.0 - event,
    "1 and 2": lambda time, event: 1.0 + event,
    "a few other statuses": lambda time, event: with_errors(event.astype(float), 1.0 - event),
    "three codes": lambda time, event: event * (time.index % 2 * 2 - 1.0),
    "words": lambda time, event: event.map({True: "dead", False: "alive"}).astype("category"),
    "age at death": lambda time, event: pd.Series(time.index % 37 + 50.0).where(event),
    "age at death or 0": lambda time, event: pd.Series(time.index % 37 + 50.0).where(event, 0),
}


@pytest.mark.parametrize("count", [60, 1500])
def test_copies_are_found(count):
    _, outcome = simulate(count, np.random.default_rng(count))
    inputs = pd.DataFrame({name: copy(outcome.time_months, outcome.event) for name, copy in COPIES.items()})
    assert list(dict(find_outcome_copies(inputs, outcome))) == list(COPIES)


def test_death_from_the_cancer_is_a_copy_of_death():
    _, outcome = simulate(200, np.random.default_rng(0))
    of_cancer = outcome.event & (outcome.event.index % 3 > 0)
    assert list(find_outcome_copies(of_cancer.astype(float).to_frame("dss"), outcome))


def test_copies_of_a_label_and_of_any_death_are_found():
    rng = np.random.default_rng(0)
    _, outcome = simulate(120, rng)
    inputs = pd.DataFrame({"exact": outcome.event.astype(float), "jittered": outcome.event + rng.normal(0, 0.05, 120)})
    assert list(dict(find_outcome_copies(inputs, Label(outcome.event)))) == ["exact", "jittered"]
    other = outcome.event & (outcome.event.index % 2 == 0)
    assert "exact" in dict(find_outcome_copies(inputs, Survival(outcome.time_months, outcome.event & ~other, other)))


@pytest.mark.parametrize("count", [12, 20, 40, 200])
def test_strong_predictors_are_seldom_taken_for_copies(count):
    rng, alarms = np.random.default_rng(count), 0
    for _ in range(50):
        marker, outcome = simulate(count, rng, effect=1.5)  # a C-index of about 0.8
        inputs = pd.DataFrame({"marker": marker, "high": (marker > 0).astype(float)})
        alarms += len(list(find_outcome_copies(inputs, outcome)))
    assert alarms <= 3


def test_many_columns_of_noise_in_a_small_cohort_raise_no_alarm():
    rng = np.random.default_rng(1)
    inputs = pd.DataFrame(np.hstack([rng.normal(size=(10, 500)), rng.integers(0, 2, (10, 500))]))
    assert not list(find_outcome_copies(inputs, simulate(10, rng)[1]))


def test_the_year_of_surgery_is_not_the_time_where_events_are_rare():
    rng = np.random.default_rng(2)
    followed, event = pd.Series(rng.uniform(12, 120, 300)), pd.Series(rng.random(300) < 0.08)
    outcome = Survival(followed.mask(event, followed * rng.random(300)), event)
    assert not list(find_outcome_copies(pd.DataFrame({"year": 2025 - followed // 12}), outcome))


@pytest.fixture
def table():
    marker, outcome = simulate(40, np.random.default_rng(0))
    columns = {"t": outcome.time_months, "e": outcome.event.astype(int), "x": marker}
    return pd.DataFrame(columns).assign(days=lambda frame: (frame["t"] * 30.44).round()).to_csv(index_label="id")


def test_a_copy_is_refused_until_it_is_ignored_or_confirmed(load, problems, table):
    (problem,) = problems(table, OS + FEATURES)
    assert problem.startswith('clinical.csv: "days" nearly equals the time of the endpoint os')
    assert list(load(table, OS + FEATURES + 'ignore = "days"').features) == ["x"]
    cohort = load(table, OS + FEATURES + 'confirmed = "Days"')
    assert list(cohort.features) == ["x", "days"] and "the investigators confirmed" in cohort.methods[-1]


def test_a_covariate_is_checked_too(load, problems, table):
    assert "Remove it from adjust" in problems(table, 'adjust = ["x", "days"]' + OS)[0]
    assert load(table, 'adjust = ["x", "days"]\nconfirmed = "days"' + OS).adjust == ("x", "days")
    assert list(load(table, 'describe = "days"' + OS).clinical) == ["days"]


def test_patients_who_are_only_predicted_are_not_checked(load, table):
    assert list(load(table, OS + FEATURES, fitting=False).features) == ["x", "days"]


def test_a_copy_in_the_development_cohort_alone_is_refused():
    marker, outcome = simulate(200, np.random.default_rng(0))
    development = marker.index[:80]
    inputs = pd.DataFrame({"score": marker.mask(marker.index < 80, outcome.time_months * 30.44), "noise": marker})
    assert not list(find_outcome_copies(inputs, outcome))
    findings = Findings()
    refuse_outcome_copies("a.csv", inputs, {"os": outcome}, development, (), "", findings)
    (problem,) = findings.problems
    assert '"score" nearly equals the time of the endpoint os in the development cohort' in problem
