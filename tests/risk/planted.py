"""Simulated studies with known truth, for the tests of the analysis and the report."""

import numpy as np
import pandas as pd

from trigone.cohort.cohort import Cohort
from trigone.core.outcome import Label, Survival


def study(n=400, *, seed=0, noise=1, cohorts=("A", "B"), endpoints=("os",), effect=0.6):
    """A cohort and its biomarkers.

    The log hazard (and log odds) rises by `effect` per SD of `harmful` and falls as much with `protective`. `proxy`
    follows stage and has no effect of its own. `dss` is `os` with a competing cause of death; `response` is yes/no.
    """
    rng, ids = np.random.default_rng(seed), pd.Index([f"P{i:05}" for i in range(n)], name="patient")
    stage, subtype = rng.integers(3, size=n), rng.integers(3, size=n)
    clinical = pd.DataFrame(
        {
            "age": rng.normal(68, 9, n).round(),
            "sex": pd.Categorical.from_codes(rng.integers(2, size=n), ["female", "male"]),
            "stage": pd.Categorical.from_codes(stage, ["II", "III", "IV"]),
            "subtype": pd.Categorical.from_codes(subtype, ["basal", "luminal", "neuronal"]),
        },
        index=ids,
    )
    z = rng.normal(size=(3, n))
    markers = {"harmful": 10 + 2 * z[0], "protective": z[1] / 100, "proxy": stage + z[2] / 2}
    markers |= {f"noise{i}": rng.normal(size=n) + (subtype == 0) * (i == 0) for i in range(noise)}
    predictor = effect * (z[0] - z[1] + (stage - 1))
    death, other, lost = rng.exponential(45 / np.exp(predictor)), rng.exponential(70, n), rng.uniform(5, 120, n)
    first, sooner = np.minimum(death, lost), np.minimum.reduce([death, other, lost])
    outcomes = {
        "os": Survival(pd.Series(first, ids), pd.Series(death == first, ids)),
        "dss": Survival(pd.Series(sooner, ids), pd.Series(death == sooner, ids), pd.Series(other == sooner, ids)),
        "response": Label(pd.Series(rng.logistic(size=n) < predictor, ids)),
    }
    membership = pd.Series([cohorts[i % len(cohorts)] for i in range(n)], ids)
    chosen = {name: outcomes[name] for name in endpoints}
    roles = {"adjust": ("age", "stage"), "subgroups": ("sex", "age"), "groupings": ("subtype",)}
    return Cohort(clinical, membership, cohorts[0], chosen, pd.DataFrame(index=ids), **roles), pd.DataFrame(
        markers, ids
    )
