"""Patients with the same covariates stay tied, whatever their position in the table."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from trigone import stats


@given(st.integers(0, 1000), st.integers(80, 400), st.integers(3, 9))
def test_equal_covariates_give_equal_scores(seed, patients, levels):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "stage": random.integers(levels, size=patients).astype(str),
            "sex": random.integers(2, size=patients),
            "time": random.exponential(size=patients),
            "event": random.random(patients) < 0.6,
        }
    )
    fit = stats.cox(table, time="time", event="event", covariates=["stage", "sex"])
    scores = table.assign(score=fit.linear_predictor(table)).groupby(["stage", "sex"])["score"]
    assert scores.nunique().max() == 1
