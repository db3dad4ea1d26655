import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from trigone import rna
from trigone.core.errors import InputError
from trigone.io.gene_sets import GeneSet, read_gmt
from trigone.io.matrix import read_matrix
from trigone.rna import differential

edger = pytest.importorskip("edgepython")


def halves(level):
    return (level > level.median()).map({False: "low", True: "high"})


@pytest.mark.parametrize(
    ("name", "file", "order"),
    [("panel", "counts_panel.csv", ("normal", "tumour")), ("genome", "counts_genome.csv.gz", ("BLCA", "COAD"))],
)
def test_it_matches_edger_in_r(shared, name, file, order):
    folder = shared / "reference/statistics"
    groups = pd.read_csv(folder / f"samples_{name}.csv", index_col=0)["group"]
    found = rna.differential_expression(read_matrix(folder / file).values, groups, levels=order)
    theirs = pd.read_csv(folder / f"edger_{name}.csv.gz", index_col=0)
    summary = json.loads((folder / f"edger_{name}.json").read_text())
    assert list(found.genes.index) == list(theirs.index)
    np.testing.assert_allclose(found.samples["factor"], summary["norm_factors"], rtol=1e-10)
    np.testing.assert_allclose(found.genes["log2_fold"], theirs["ql_logFC"], atol=1e-6)
    np.testing.assert_allclose(
        found.genes[["dispersion", "p", "fdr"]], theirs[["trended_dispersion", "ql_p", "ql_fdr"]], rtol=1e-6
    )
    assert (differential.directions(found.genes) != "").sum() == summary["ql_de"]


def test_covariates_zeros_and_blocks_give_what_edgepython_does_in_one_piece(made, levels, monkeypatch):
    monkeypatch.setattr(differential, "_FITTED_VALUES", 10_000)
    groups, counts = halves(levels["planted"]), made.counts.copy()
    site = pd.Series(np.resize(list("aaaaabbbbc"), 60), levels.index)
    counts.iloc[:30, (site == "c").to_numpy()] = 0
    counts.iloc[30:40, (groups == "low").to_numpy()] = 0
    counts.iloc[40:45, 7] *= 2000
    found = rna.differential_expression(counts, groups, pd.DataFrame({"site": site, "age": levels["immune"]}))
    design = np.c_[np.ones(60), site == "b", site == "c", levels["immune"], groups == "high"]
    data = edger.calc_norm_factors(edger.make_dgelist(counts.loc[found.genes.index].to_numpy(float)))
    data = edger.estimate_disp(data, design=design, legacy_span=True)
    data["AveLogCPM"] = edger.ave_log_cpm(data, dispersion=data["common.dispersion"])
    theirs = edger.glm_ql_ftest(edger.glm_ql_fit(data, design=design, legacy=True))["table"]
    np.testing.assert_allclose(found.genes["dispersion"], data["trended.dispersion"], rtol=1e-3)
    np.testing.assert_allclose(np.log(found.genes["p"]), np.log(theirs["PValue"]), rtol=1e-3, atol=1e-3)


def test_large_groups_need_a_gene_in_most_of_the_smaller_one():
    counts = pd.DataFrame(np.random.default_rng(0).negative_binomial(9, 0.05, (30, 200)))
    counts.iloc[0, 72:], counts.iloc[1, 73:] = 0, 0  # edgeR asks for 10 + 0.7 (100 - 10) samples
    found = rna.differential_expression(counts, pd.Series(["low", "high"] * 100))
    assert list(found.genes.index) == list(range(1, 30))


def test_planted_genes_are_called_in_their_direction(made, levels):
    found = rna.differential_expression(made.counts, halves(levels["planted"]))
    called, truth = differential.directions(found.genes, min_log2_fold=0.5), made.log2_fold[found.genes.index]
    assert (called[truth > 0] == "up").mean() > 0.9 and (called[truth < 0] == "down").mean() > 0.9
    assert (called[truth == 0] != "").mean() < 0.03


def test_a_hospital_that_confounds_the_groups_is_adjusted_away(made, levels):
    hospital = halves(levels["planted"])
    groups = hospital.where(np.arange(60) % 5 > 0, hospital.map({"low": "high", "high": "low"}))
    crude, adjusted = (
        (rna.differential_expression(made.counts, groups, covariates).genes["fdr"] < 0.05).sum()
        for covariates in (None, hospital.to_frame("hospital"))
    )
    assert crude > 60 and adjusted < 5


def test_what_cannot_be_estimated_says_why(made, levels):
    groups = halves(levels["planted"])
    same = rna.differential_expression(made.counts, groups, groups.to_frame("site"))
    assert same.genes.empty and "cannot be told apart from site" in same.note
    two = groups[groups == "low"].copy()
    two.iloc[:2] = "high"
    assert "too few patients in one group (2)" in rna.differential_expression(made.counts, two).note


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda counts: np.log2(counts + 1), "log-scale"),
        (lambda counts: np.log2(counts + 1).round(), "log-scale"),
        (lambda counts: counts - counts.mean(), "log-scale or centred"),
        (lambda counts: (counts / counts.sum() * 1e6).round(), "TPM or CPM"),
        (lambda counts: counts / 1.7, "normalised"),
    ],
)
def test_values_that_are_not_counts_are_named(made, levels, spoil, cause):
    with pytest.raises(InputError, match=cause):
        rna.differential_expression(spoil(made.counts), halves(levels["planted"]))


@pytest.mark.parametrize("ontology", ["bp", "cc", "mf"])
def test_enrichment_matches_r(shared, ontology):
    reference = json.loads((shared / "reference/statistics/go.json").read_text())
    (sets,) = read_gmt(shared / f"data/rna/go/go_{ontology}_symbols.gmt.gz").values()
    found, theirs = rna.enrichment(reference["query"], sets), reference[ontology]
    assert (found.universe, found.chosen) == (theirs["universe"], theirs["query_annotated"])
    assert (found.terms["hits"] > 0).sum() == theirs["terms_tested"]
    top = found.terms.set_index("term").loc[theirs["top"]["id"]]
    np.testing.assert_allclose(top[["p", "fdr_hit_terms"]].T, [theirs["top"]["p"], theirs["top"]["fdr"]], rtol=1e-9)


@given(st.sets(st.integers(0, 59), max_size=30), st.integers(12, 40))
def test_enrichment_is_fishers_test_within_the_tested_genes(chosen, size):
    sets = [
        GeneSet("a", "", tuple(f"g{n}" for n in range(size))),
        GeneSet("b", "", tuple(f"G{n}" for n in range(5, 99))),
    ]
    found = rna.enrichment([f"G{n}" for n in chosen], sets, [f"G{n}" for n in range(60)])
    hits = sum(n < size for n in chosen)
    table = [[hits, len(chosen) - hits], [size - hits, 60 - size - len(chosen) + hits]]
    assert found.universe == 60
    assert found.terms.set_index("term").loc["a", "p"] == pytest.approx(stats.fisher_exact(table, "greater").pvalue)
    assert found.terms["fdr"].to_numpy() == pytest.approx(stats.false_discovery_control(found.terms["p"]))
