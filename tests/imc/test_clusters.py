import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from trigone.cells.measure import intensities
from trigone.imc.louvain import louvain, modularity, shared_neighbour_graph
from trigone.imc.mnn import fast_mnn
from trigone.imc.nearest import nearest
from trigone.imc.reference import Reference, distinct_sample, fit_reference, transformed
from trigone.imc.separation import purity, silhouette
from trigone.imc.settings import ClusterSettings
from trigone.simulate.imc import FEW_MARKERS, simulate_core


@pytest.fixture(scope="module")
def pancreas(shared):
    cells = pd.read_csv(shared / "data/imc/pancreas_imc/cells.csv")
    return cells, np.arcsinh(cells.iloc[:, 6:].to_numpy())


@given(st.sampled_from([1, 31, 33, 1100]), st.sampled_from([1, 300]), st.integers(1, 40))
def test_nearest_points_are_exact(points, queries, k):
    a, b = (np.random.default_rng(size).normal(size=(size, 5)) for size in (points, queries))
    assert np.array_equal(nearest(a, b, k), cdist(b, a).argsort(axis=1)[:, :k])


@pytest.mark.parametrize("name", ["default", "automerge"])
def test_fast_mnn_against_batchelor(shared, pancreas, name):
    (cells, values), folder = pancreas, shared / "reference/imc/fastmnn"
    rows = cells.groupby("image").indices
    corrected = fast_mnn([values[own] for own in rows.values()], auto_merge=name == "automerge")
    expected = pd.read_csv(folder / f"pancreas_{name}.csv.gz").iloc[np.concatenate(list(rows.values())), 2:]
    assert np.allclose(np.vstack(corrected.scores) @ corrected.projection.rotation.T, expected, atol=1e-7)
    info, images = json.loads((folder / "merge_info.json").read_text())[f"pancreas_{name}"], np.array(list(rows))
    for step, merge in enumerate(corrected.merges):
        for side in ("left", "right"):
            assert list(images[list(getattr(merge, side))]) == list(np.ravel(info[side][step]))
        assert (merge.pairs, merge.batch_size) == (info["n_pairs"][step], pytest.approx(info["batch_size"][step]))
        assert np.allclose(merge.lost_variance, info["lost_var"][step])


def test_equal_batches_lose_no_direction_and_tiny_ones_do_no_harm():
    values = np.random.default_rng(0).random((15, 4))
    same = fast_mnn([values, values])
    assert np.allclose(same.scores[0], same.projection(values)) and np.isfinite(same.scores[1]).all()
    assert np.isfinite(np.vstack(fast_mnn([values, values[:1], np.zeros((2, 4))]).scores)).all()


@pytest.mark.parametrize("weights", ["rank", "number", "jaccard"])
def test_shared_neighbours_against_bluster(shared, pancreas, weights):
    expected = pd.read_csv(shared / "reference/imc/bluster/pancreas_snn_k10.csv.gz")
    graph = shared_neighbour_graph(pancreas[1], 10, weights)
    assert graph.nnz == 2 * len(expected) and not (graph != graph.T).nnz
    assert np.allclose(graph.toarray()[expected["i"], expected["j"]], expected[weights], rtol=1e-6, atol=0)


def test_louvain_against_igraph(shared):
    expected = json.loads((shared / "reference/imc/bluster/basel_snn_k20_louvain.json").read_text())
    graph = shared_neighbour_graph(
        pd.read_csv(shared / "data/imc/basel_imc_cells/cells.csv.gz", index_col=0).to_numpy()
    )
    assert (graph.nnz, graph.data.sum(dtype=float)) == (
        2 * expected["edges"],
        pytest.approx(2 * expected["weight_sum"]),
    )
    found = [modularity(graph, louvain(graph, seed=seed)) for seed in range(3)]
    assert np.mean(found) == pytest.approx(np.mean(expected["louvain_modularity"]), abs=0.01)


def test_louvain_finds_a_ring_of_cliques():
    cliques = np.repeat(np.arange(4), [7, 6, 5, 4])
    dense = (cliques[:, None] == cliques) - np.eye(22)
    dense[[0, 7, 13, 18], [8, 14, 19, 1]] = dense[[8, 14, 19, 1], [0, 7, 13, 18]] = 1
    found = louvain(graph := sparse.csr_array(dense.astype(np.float32)))
    assert list(found) == list(cliques)
    chance = np.outer(dense.sum(axis=0), dense.sum(axis=0)) / dense.sum()
    assert modularity(graph, found) == pytest.approx((dense - chance)[cliques[:, None] == cliques].sum() / dense.sum())


def test_separation_against_bluster(shared, pancreas):
    expected = pd.read_csv(shared / "reference/imc/bluster/pancreas_silhouette_purity.csv")
    types, values = pd.Categorical(pancreas[0]["cell_type"]), pancreas[1]
    for measure, names in ((silhouette, ["sil_width", "sil_other"]), (purity, ["purity", "purity_maximum"])):
        found, other = measure(values, types.codes)
        assert np.allclose(found, expected[names[0]]) and list(types.categories[other]) == list(expected[names[1]])
    assert np.allclose(purity(values, types.codes, weighted=False)[0], expected["purity_unweighted"])
    assert np.isnan(silhouette(values, np.zeros(len(values), int))[0]).all()


def test_new_patients_are_typed_despite_their_staining_their_make_up_and_a_dead_marker(tmp_path):
    cores = [simulate_core(0.5, size_px=220, markers=FEW_MARKERS[:-1], seed=seed) for seed in range(5)]
    *home, new = (
        pd.DataFrame(intensities(core.image.pixels, core.mask), columns=core.image.channels) for core in cores
    )
    markers, truth = list(new), cores[-1].cells["type"].to_numpy()
    reference = fit_reference([transformed(each, markers, 1) for each in home], markers, ClusterSettings(), seed=0)[0]
    reference.write(tmp_path / "reference")
    reference = Reference.read(tmp_path / "reference")
    names = pd.crosstab(reference.clusters, np.concatenate([core.cells["type"] for core in cores[:-1]])).idxmax(axis=1)
    stroma = ~np.char.endswith(truth.astype(str), "umour cells")
    for cells, expected in (
        (new + 1.5 * (new.columns == "CD20"), truth),  # a high background in one channel
        (new[stroma], truth[stroma]),
        (new.drop(columns="CD45"), truth),
    ):
        assert (names[reference.type_cells(cells, 0)].to_numpy() == expected).mean() > 0.95


def test_denoised_cells_form_no_cluster_for_each_patient_and_blank_ones_get_no_lineage():
    random, markers = np.random.default_rng(0), ["CK", "CD45", "CD3", "VIM"]
    kinds = np.repeat([0, 1, 3, 4], [300, 60, 60, 30])  # the last have no marker
    patients = [
        pd.DataFrame(np.eye(5, 4)[kinds] * 5 + random.exponential(0.5, (450, 4)) * stray, columns=markers)
        for stray in (random.random((8, 450, 1)) < 0.3) & (kinds < 4)[:, None]
    ]
    values = [transformed(each, markers, 1) for each in patients]
    samples = [each[distinct_sample(each, 1000, 0)] for each in values]
    reference = fit_reference(samples, markers, ClusterSettings(), seed=0)[0]
    found = np.array([reference.type_cells(each + 0.001, 0) for each in patients])
    assert reference.clusters.max() < 16
    assert ((found == reference.clusters.max()) == (kinds == 4)).all()
    assert (pd.crosstab(found.ravel(), np.tile(kinds, 8)).max(axis=1).sum()) > 0.99 * found.size
