from collections import Counter

import numpy as np
import pandas as pd
import pytest

from trigone.imc.biomarkers import Counts, Selection
from trigone.imc.settings import ImcSettings
from trigone.io.imc.annotation import Annotation
from trigone.spatial.graphs import nearest_graph, radius_graph
from trigone.spatial.neighbourhoods import (
    neighbour_counts,
    neighbour_means,
    neighbour_shares,
    patches,
    spatial_contexts,
)


def test_a_cell_is_not_its_own_neighbour_and_may_have_none():
    graph = radius_graph(np.array([[0, 0], [1, 0], [2, 0], [9, 9.0]]), 1)
    assert neighbour_shares(graph, np.array([0, 1, 1, 0]), 2).tolist() == [[0, 1], [0.5, 0.5], [0, 1], [0, 0]]
    means = neighbour_means(graph, np.array([[1], [2], [5], [7.0]]))
    assert np.array_equal(means.ravel(), [2, 3, 2, np.nan], equal_nan=True)
    assert patches(graph, np.array([True, False, True, True])).tolist() == [1, 0, 2, 3]


def test_contexts_count_exactly_and_sort_as_text():
    counts = np.array([[12, 12, 12, 4], [0, 35, 5, 0], [0, 0, 0, 0], [30, 5, 5, 0], [18, 18, 2, 2]])
    assert list(spatial_contexts(counts, ["1", "8", "10", "2"])) == ["1_10_8", "10_8", "", "1_10_8", "1_8"]


@pytest.mark.parametrize("kind", ["knn20", "expansion10"])
def test_aggregates_against_imcrtools(shared, kind):
    cells, folder = pd.read_csv(shared / "data/imc/pancreas_imc/cells.csv"), shared / "reference/imc/imcrtools"
    codes = pd.Categorical(cells["cell_type"]).codes
    means, shares = (pd.read_csv(folder / f"pancreas_aggregate_{what}_{kind}.csv") for what in ("expression", "types"))
    for rows in cells.groupby("image").indices.values():
        xy = cells.loc[rows, ["x", "y"]].to_numpy()
        graph = nearest_graph(xy, 20) if kind == "knn20" else radius_graph(xy, 10)
        found = neighbour_means(graph, np.arcsinh(cells.iloc[rows, 6:].to_numpy()))
        assert np.allclose(found, means.iloc[rows, 2:], rtol=1e-12, equal_nan=True)
        assert np.allclose(neighbour_shares(graph, codes[rows], 3), shares.iloc[rows, 2:], rtol=1e-12)


def test_patches_against_imcrtools(shared):
    cells = pd.read_csv(shared / "data/imc/pancreas_imc/cells.csv")
    xy = cells[["x", "y"]].to_numpy() + 1e4 * pd.Categorical(cells["image"]).codes[:, None]
    found = patches(radius_graph(xy, 10), (cells["cell_type"] == "celltype_B").to_numpy(), 3)
    assert list(found) == list(
        pd.read_csv(shared / "reference/imc/imcrtools/pancreas_patches.csv")["patch_id"].fillna(0)
    )


def test_contexts_against_imcrtools(shared):
    expected = pd.read_csv(shared / "reference/imc/imcrtools/keren_spatial_contexts.csv.gz", dtype={"cn": int})
    cells = expected.merge(pd.read_csv(shared / "data/imc/keren_tnbc/cells.csv.gz"), on=["patient", "cell_id"])
    names, patients = [str(number) for number in range(1, 11)], []
    for _, own in cells.groupby("patient"):
        counts = neighbour_counts(nearest_graph(own[["x", "y"]].to_numpy(), 40), own["cn"].to_numpy() - 1, 10)
        found = spatial_contexts(counts, names)
        assert list(found) == list(own["spatial_context_exact_arithmetic"])
        on_the_edge = (np.sort(counts)[:, ::-1].cumsum(axis=1) == 36).any(axis=1)  # where R's floats may fall short
        assert (found == own["spatial_context"])[~on_the_edge].all()
        patients.append(Counts(Counter(), Counter(), Counter(own["spatial_context"]), []))
    settings = ImcSettings(neighbourhoods={"context_patients": 2})
    kept = Selection.of(patients, Annotation({}, {}), 10, settings).contexts
    assert set(kept) == set(expected["spatial_context_filtered"].dropna())
