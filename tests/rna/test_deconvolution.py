import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.svm import NuSVR

from trigone import rna
from trigone.core.errors import InputError
from trigone.io.gene_sets import read_gene_list, read_scaling
from trigone.io.matrix import read_matrix
from trigone.rna.combat import combat
from trigone.rna.quantiseq_method import _constrained_fit
from trigone.rna.svr import nu_svr

seeds = st.integers(0, 10_000)


@settings(max_examples=15)
@given(seeds, st.sampled_from([0.25, 0.5, 0.75]), st.booleans())
def test_the_solver_reaches_libsvms_optimum(seed, nu, ties):
    random = np.random.default_rng(seed)
    features, target = random.normal(size=(40, 4)), random.lognormal(size=40)
    target *= random.random(40) > 0.6 * ties
    theirs = NuSVR(kernel="linear", nu=nu, tol=1e-5).fit(features, target).coef_
    np.testing.assert_allclose(nu_svr(features, target[None], np.array([nu])), theirs, atol=1e-3)


def test_cibersort_matches_r_as_closely_as_r_converged(shared):
    reference = json.loads((shared / "reference/statistics/nu_svr.json").read_text())
    signature = read_matrix(shared / "data/rna/quantiseq_til10/TIL10_signature.txt").values
    mixtures = read_matrix(shared / "reference/statistics/mixture_tpm.tsv").values
    found = rna.cibersort(mixtures, signature, permutations=0)
    profiles = signature[signature.index.isin(mixtures.index)]
    assert found.genes_used == reference["genes"]
    for sample, theirs in reference["samples"].items():
        assert found.fit.loc[sample, "nu"] == theirs["nu"]
        assert list(found.estimates.loc[sample]) == pytest.approx(theirs["fractions"], abs=2.5e-3)
        assert list(found.fit.loc[sample, ["rmse", "correlation"]]) == pytest.approx(
            [theirs["rmse"], theirs["correlation"]], abs=1e-3
        )
        target = stats.zscore(mixtures.loc[profiles.index, sample].to_numpy(), ddof=1)
        model = NuSVR(kernel="linear", nu=theirs["nu"], tol=1e-7).fit(
            stats.zscore(profiles.to_numpy(), None, 1), target
        )
        weights = model.coef_[0].clip(0)
        assert list(found.estimates.loc[sample]) == pytest.approx(weights / weights.sum(), abs=1e-4)


def test_cibersort_recovers_mixtures_and_tells_them_from_noise(made):
    random, tpm = np.random.default_rng(1), made.tpm.iloc[:, :20].copy()
    tpm.iloc[:120, 0], tpm.iloc[:120, 1] = random.permutation(tpm.iloc[:120, 0]), 0
    found = rna.cibersort(tpm, made.signature, permutations=40)
    truth = (made.fractions * made.scaling).iloc[2:20]
    assert (found.estimates.iloc[2:] - truth.div(truth.sum(axis=1), axis=0)).abs().max(axis=None) < 0.08
    assert found.fit["p"].iloc[0] > 0.05 and (found.fit["p"].iloc[2:] == 0).all()
    assert found.estimates.iloc[1].isna().all() and found.fit.iloc[1].isna().all()


def test_quantiseq_matches_its_authors(shared):
    folder = shared / "data/rna/quantiseq_til10"
    found = rna.quantiseq(
        read_matrix(folder / "example_quanTIseq_gene_tpm.txt").values,
        read_matrix(folder / "TIL10_signature.txt").values,
        read_scaling(folder / "TIL10_mRNA_scaling.txt"),
        drop=read_gene_list(folder / "TIL10_rmgenes.txt"),
    )
    theirs = pd.read_csv(folder / "example_quanTIseq_cell_fractions.txt", sep="\t", index_col=0)
    np.testing.assert_allclose(found.estimates[theirs.columns], theirs, atol=2e-4)


def test_quantiseq_recovers_shares_of_all_cells(made):
    found = rna.quantiseq(made.tpm, made.signature, made.scaling).estimates
    assert (found[made.fractions.columns] - made.fractions).abs().mean(axis=None) < 0.003
    assert found.sum(axis=1).to_numpy() == pytest.approx(1)


@given(seeds, st.floats(0.1, 4))
def test_the_constrained_fit_is_the_optimum(seed, size):
    random = np.random.default_rng(seed)
    profiles, mixture = random.random((12, 4)), size * random.random(12)

    def loss(weights):
        return np.sum((profiles @ weights - mixture) ** 2)

    limit = optimize.LinearConstraint(np.ones(4), 0, 1)
    slow = optimize.minimize(loss, np.full(4, 0.1), bounds=[(0, 1)] * 4, constraints=limit, tol=1e-12)
    np.testing.assert_allclose(_constrained_fit(profiles, mixture), slow.x, atol=1e-4)


def test_timer_recovers_simulated_mixtures_across_platforms(made):
    reference = made.reference(np.random.default_rng(2))
    found = rna.timer(made.tpm, reference, made.signature.index).estimates
    agreement = found.corrwith(made.fractions, method="spearman")
    assert agreement.min() > 0.75 and agreement["CD8 T cells"] > 0.9 and found.min(axis=None) == 0
    assert "NK cells" not in rna.timer(made.tpm, reference, made.signature.index, ignore=["NK cells"]).estimates


def test_combat_matches_sva(tmp_path):
    if not shutil.which("Rscript"):
        pytest.skip("Rscript is not installed")
    random = np.random.default_rng(3)
    batches = [random.lognormal(3, 1, (50, 1)) * random.lognormal(shift, 0.5, (50, n)) for shift, n in ((0, 9), (1, 5))]
    batches[0][4] = 0
    np.savetxt(tmp_path / "in", np.hstack(batches))
    script = (
        'if (!nzchar(system.file(package = "sva"))) quit(status = 7);'
        'write.table(sva::ComBat(as.matrix(read.table("in")), rep(1:2, c(9, 5))), "out", row.names = F, col.names = F)'
    )
    if subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True).returncode == 7:
        pytest.skip("R's sva is not installed")
    np.testing.assert_allclose(np.hstack(combat(batches)), np.loadtxt(tmp_path / "out"), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda made: made.tpm.iloc[70:], 'Only 50 of the 120 genes .* It lacks "SIM001"'),
        (
            lambda made: made.tpm.rename(lambda gene: f"ENSG00000000{gene[3:]}.4"),
            "has Ensembl identifiers .* `symbols`",
        ),
        (lambda made: np.log2(made.tpm + 1), "log-scale"),
        (lambda made: made.counts, "read counts"),
    ],
)
def test_unfit_input_is_named_by_every_method(made, spoil, cause):
    tpm, reference = spoil(made), made.reference(np.random.default_rng(0))
    for method, arguments in {
        rna.cibersort: [made.signature],
        rna.timer: [reference, made.signature.index],
        rna.quantiseq: [made.signature, made.scaling],
    }.items():
        with pytest.raises(InputError, match=cause):
            method(tpm, *arguments)


def test_quantiseq_does_not_scale_a_panel_up_to_a_million(made):
    with pytest.raises(InputError, match="whole transcriptome"):
        rna.quantiseq(made.tpm.iloc[:200], made.signature, made.scaling)
