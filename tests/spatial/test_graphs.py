import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from trigone.cells.measure import shapes
from trigone.spatial import graphs

POINTS = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=25).map(np.array)


def edges(graph, names):
    return {(names[a], names[b]) for a, b in zip(*graph.nonzero(), strict=True)}


@given(POINTS, st.integers(1, 30))
def test_nearest_cells_with_ties_and_cells_that_coincide(xy, k):
    graph, distance = graphs.nearest_graph(xy.astype(float), k).toarray() > 0, cdist(xy, xy)
    np.fill_diagonal(distance, np.inf)
    for own, chosen in zip(distance, graph, strict=True):
        assert np.allclose(np.sort(own[chosen]), np.sort(own)[: min(k, len(xy) - 1)])


@given(POINTS, st.randoms(use_true_random=False))
def test_graphs_do_not_depend_on_the_order_of_cells(xy, random):
    xy = np.unique(xy, axis=0).astype(float)
    order = np.array(random.sample(range(len(xy)), len(xy)))
    for build in (lambda xy: graphs.nearest_graph(xy, 3), lambda xy: graphs.radius_graph(xy, 2), graphs.delaunay_graph):
        assert edges(build(xy[order]), order) == edges(build(xy), range(len(xy)))


def test_delaunay_joins_the_short_diagonal_and_cells_on_a_line():
    kite = graphs.delaunay_graph(np.array([[0, 0], [10, 0], [5, 1], [5, -1.0]])).toarray()
    assert kite[2, 3] and not kite[0, 1] and kite.sum() == 10
    assert edges(graphs.delaunay_graph(np.array([[0, 0], [2, 2], [1, 1.0]])), "abc") == {
        *map(tuple, ["ac", "ca", "bc", "cb"])
    }


@given(arrays(np.uint16, (7, 9), elements=st.sampled_from([0, 0, 0, 0, 2, 5, 9])))
def test_border_distances_are_the_least_between_pixels(labels):
    pixels = [np.argwhere(labels == label) for label in np.unique(labels[labels > 0])]
    expected = np.array([cdist(a, b).min() for a in pixels for b in pixels])
    assert np.allclose(graphs.border_distances(labels, 3).toarray().ravel(), np.where(expected <= 3, expected, 0))


def test_expansion_needs_a_shared_side():
    labels = np.zeros((12, 12), int)
    labels[0, 0], labels[1, 1], labels[1, 6] = 7, 8, 9
    assert not graphs.expansion_graph(labels, 0).nnz
    assert edges(graphs.expansion_graph(labels, 2), [7, 8, 9]) == {(7, 8), (8, 7), (8, 9), (9, 8)}


@pytest.mark.parametrize("image", ["E34", "G01", "J02"])
def test_against_steinbock(shared, image):
    labels = tifffile.imread(shared / f"data/imc/pancreas_imc/{image}_mask.tiff")
    xy, names = (found := shapes(labels))[["centroid-1", "centroid-0"]].to_numpy(), found.index
    built = {
        "knn5": graphs.nearest_graph(xy, 5),
        "centroids15": graphs.radius_graph(xy, 15),
        "borders4": graphs.border_distances(labels, 4),
        "expansion4": graphs.expansion_graph(labels, 4),
    }
    for kind, graph in built.items():
        expected = pd.read_csv(shared / f"reference/imc/steinbock/pancreas_neighbors_{kind}.csv", index_col=0).loc[
            image
        ]
        assert edges(graph, names) == {*zip(expected["Object"], expected["Neighbor"], strict=True)}
        if kind != "expansion4":
            at = tuple(names.get_indexer(expected[column]) for column in ("Object", "Neighbor"))
            assert np.allclose((graph.toarray() if kind == "borders4" else cdist(xy, xy))[at], expected["Distance"])


def test_expansion_against_the_labs_own_run(shared):
    folder = shared / "data/imc/bodenmiller_testdata/steinbock"
    for path in folder.glob("masks/*.tiff"):
        labels, expected = tifffile.imread(path), pd.read_csv(folder / "neighbors" / f"{path.stem}.csv")
        found = edges(graphs.expansion_graph(labels, 4), shapes(labels).index)
        assert found == {*zip(expected["Object"], expected["Neighbor"], strict=True)}


def test_against_imcrtools(shared):
    expected = pd.read_csv(shared / "reference/imc/imcrtools/pancreas_graphs.csv.gz").groupby(["graph", "image"])
    builders = {
        "knn20": lambda xy: graphs.nearest_graph(xy, 20),
        "knn5": lambda xy: graphs.nearest_graph(xy, 5),
        "expansion10": lambda xy: graphs.radius_graph(xy, 10),
    }
    cells = pd.read_csv(shared / "data/imc/pancreas_imc/cells.csv").groupby("image")
    assert len(expected) == 12
    for (kind, image), rows in expected:
        build = builders.get(kind, lambda xy: graphs.undirected(graphs.nearest_graph(xy, 5, reach=12)))
        own = cells.get_group(image)
        assert edges(build(own[["x", "y"]].to_numpy()), list(own["cell_id"])) == {
            *zip(rows["from"], rows["to"], strict=True)
        }
