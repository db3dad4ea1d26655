import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from trigone import rna
from trigone.core.errors import InputError
from trigone.rna.samples import LATER, NORMAL, REASONS, choose_samples, tissue_of


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_one_stratum_gives_wilcoxon_and_spearman(seed):
    random = np.random.default_rng(seed)
    estimates = pd.DataFrame({"cells": random.normal(size=70).round(1).clip(0)})
    groups, marker = pd.Series(random.permutation(["low"] * 40 + ["high"] * 30)), pd.Series(random.normal(size=70))
    marker[:5] = np.nan
    ours = rna.compare_estimates(estimates, groups).iloc[0]
    theirs = stats.mannwhitneyu(*(estimates["cells"][groups == side] for side in ("high", "low")))
    assert (ours["p"], ours["higher"]) == pytest.approx((theirs.pvalue, theirs.statistic / 1200))
    ours = rna.correlate_estimates(estimates, marker.to_frame("marker")).iloc[0]
    assert (ours["rho"], ours["p"]) == pytest.approx(tuple(stats.spearmanr(estimates["cells"][5:], marker[5:])))


def test_a_difference_between_hospitals_is_not_taken_for_one_between_groups():
    random, hospital = np.random.default_rng(0), pd.Series(np.repeat([0, 1], 60))
    marker = 2 * hospital + random.normal(size=120)
    groups = (marker > 1).map({False: "low", True: "high"})
    estimates = pd.DataFrame(
        {"shifted": 3 * hospital + random.normal(size=120), "real": marker + random.normal(size=120)}
    )
    for test in (
        lambda strata: rna.compare_estimates(estimates, groups, strata),
        lambda strata: rna.correlate_estimates(estimates, marker.to_frame("marker"), strata),
    ):
        assert list(test(None)["fdr"] < 0.01) == [True, True]
        assert list(test(hospital)["fdr"] < 0.05) == [False, True]


def test_the_stratified_p_is_that_of_shuffling_within_strata():
    random, strata = np.random.default_rng(1), pd.Series(np.repeat([0, 1], [30, 50]))
    high = np.r_[np.arange(30) < 8, np.arange(50) < 30]
    values = pd.Series(random.normal(0.4 * high + strata).round(1))
    scores = (values.groupby(strata).rank() / strata.map({0: 31, 1: 51}) - 0.5).to_numpy()
    shuffled = sum(
        random.permuted(np.tile(scores[strata == s], (20_000, 1)), axis=1) @ high[strata == s] for s in (0, 1)
    )
    found = rna.compare_estimates(values.to_frame("cells"), pd.Series(np.where(high, "high", "low")), strata)
    assert found["p"][0] == pytest.approx(np.mean(abs(shuffled) >= abs(scores @ high)), abs=0.01)


def test_what_cannot_be_tested_spoils_no_other_fdr():
    estimates = pd.DataFrame({"absent": 0.0, "present": np.arange(12.0)})
    groups = pd.Series(["low"] * 6 + ["high"] * 6)
    found = rna.compare_estimates(estimates, groups)
    assert "do not vary" in found["note"][0] and found["fdr"][1] == found["p"][1] < 0.01
    assert "no cohort or batch has both groups" in rna.compare_estimates(estimates, groups, groups)["note"][1]
    rare = pd.DataFrame({"rare": [1.0, 2, 3], "same": 1.0})
    assert rna.correlate_estimates(estimates, rare)["note"].str.contains("too few patients").all()


@pytest.mark.parametrize(
    ("sample", "patient", "stated", "reason"),
    [
        ("TCGA-BT-A20N-01A-11R-A14Y-07", "TCGA-BT-A20N", "", ""),
        ("TCGA.BT.A20N.11A", "TCGA-BT-A20N", "", NORMAL),
        ("TCGA-BT-A20N-06A", "TCGA-BT-A20N", "Tumor", LATER),
        ("P7N", "P7", "", NORMAL),
        ("N7", "N7", "", ""),
        ("N7_N", "N7", "", NORMAL),
        ("P7_non-tumour", "P7", "", NORMAL),
        ("P7_recurrence", "P7", "", LATER),
        ("P7_N", "P7", "Non-muscle-invasive tumour", ""),
        ("x", "P7", "Solid Tissue Normal", NORMAL),
        ("x", "P7", "Tumor Metastatic", LATER),
    ],
)
def test_only_primary_tumours_are_kept(sample, patient, stated, reason):
    assert REASONS[tissue_of(sample, patient, stated)] == reason


def test_one_aliquot_stands_for_each_patient():
    rows = [
        ("a_T1", "a", True, 900),
        ("a_T2", "a", False, 500),
        ("a_T3", "a", False, 600),
        ("TCGA-AA-0001-01B", "b", False, 900),
        ("TCGA-AA-0001-01A", "b", False, 400),
        ("c1", "c", False, 2),
    ]
    samples = pd.DataFrame(rows, columns=["name", "patient", "fixed", "reads"]).assign(reason="", tumour=True)
    reasons = choose_samples(samples)
    assert list(samples["name"][reasons == ""]) == ["a_T2", "TCGA-AA-0001-01A"] and "failed" in reasons[5]


def test_a_third_group_is_refused_and_not_counted_as_low():
    groups = pd.Series(["low", "mid", "high"] * 10)
    with pytest.raises(InputError, match='but have "mid"'):
        rna.compare_estimates(pd.DataFrame({"T cells": range(30)}), groups)
