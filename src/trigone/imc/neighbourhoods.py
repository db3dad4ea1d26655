"""The spatial analysis of one image's typed cells: cells within tumour, neighbourhoods, contexts and interactions."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from trigone.core.arrays import Floats, Integers
from trigone.core.cell_table import CellTable
from trigone.imc.reference import transformed
from trigone.imc.settings import InteractionSettings, NeighbourhoodSettings
from trigone.io.imc.annotation import WITHIN_TUMOUR, Annotation
from trigone.spatial import graphs
from trigone.spatial.neighbourhoods import neighbour_counts, neighbour_means, neighbour_shares, spatial_contexts
from trigone.spatial.permutation import calls, interactions

TUMOUR_NEIGHBOURS = 20


def by_position(table: CellTable) -> CellTable:
    """Sort the cells by position, so that no sample or sum depends on their labels or their order in the file."""
    order = np.lexsort((table.intensities.sum(axis="columns"), *table.xy_um.T))
    return CellTable(table.cells.iloc[order], table.intensities.iloc[order], table.about)


def with_cells_within_tumour(xy: Floats, types: pd.Categorical, annotation: Annotation) -> pd.Categorical:
    """`types`, with a separate type for immune cells of which over half the nearest cells are tumour."""
    graph = graphs.nearest_graph(xy, TUMOUR_NEIGHBOURS)
    among = 2 * (graph @ types.isin(annotation.of("tumour")).astype(int)) > np.diff(graph.indptr)
    names = np.where(among & types.isin(annotation.of("immune")), WITHIN_TUMOUR, np.asarray(types, object))
    return pd.Categorical(names, annotation.with_within_tumour().types)


def neighbour_profiles(
    table: CellTable, types: pd.Categorical | None, markers: list[str], cofactor: float, neighbours: int
) -> Floats:
    """The proportions of `types` among each cell's neighbours, or without `types` their mean transformed `markers`."""
    graph = graphs.nearest_graph(table.xy_um, neighbours)
    if types is not None:
        return neighbour_shares(graph, types.codes, len(types.categories))
    return neighbour_means(graph, transformed(table.intensities, markers, cofactor))


def fit_centres(profiles: Floats, count: int, seed: int) -> Floats:
    """The k-means centres of the cellular neighbourhoods, largest first; fewer if the profiles are too alike."""
    from sklearn.cluster import KMeans

    count = min(count, len(np.unique(profiles.round(6), axis=0)))
    with threadpool_limits(1):  # so that sums round alike on any number of cores
        fitted = KMeans(count, n_init=4, random_state=seed % 2**32).fit(profiles)
    return fitted.cluster_centers_[np.argsort(-np.bincount(fitted.labels_, minlength=count), kind="stable")]


def assign_neighbourhoods(
    xy: Floats, profiles: Floats, centres: Floats, settings: NeighbourhoodSettings
) -> tuple[Integers, np.ndarray]:
    """Each cell's neighbourhood (its nearest centre, by the markers that have signal) and its spatial context."""
    live = ~np.isnan(profiles).any(axis=0)
    found = cdist(profiles[:, live], centres[:, live], "sqeuclidean").argmin(axis=1)
    counts = neighbour_counts(graphs.nearest_graph(xy, settings.context_neighbours), found, len(centres))
    return found, spatial_contexts(counts, [str(place + 1) for place in range(len(centres))], settings.context_share)


def contact_graph(table: CellTable, mask: Integers | None, settings: InteractionSettings) -> graphs.Graph:
    """The graph of the interaction test. The kinds "expansion" and "borders" need the mask."""
    xy = table.xy_um
    reach_um = settings.reach_um or np.inf
    if settings.graph == "nearest":
        return graphs.nearest_graph(xy, settings.neighbours, reach=reach_um)
    if settings.graph == "delaunay":
        return graphs.delaunay_graph(xy, reach=reach_um)
    if not settings.needs_masks or mask is None:
        return graphs.radius_graph(xy, reach_um)
    reach_px = reach_um / table.about["mpp"]
    rows = np.argsort(np.argsort(table.cells.index))
    touching = graphs.expansion_graph if settings.graph == "expansion" else graphs.border_distances
    return touching(mask, reach_px)[rows][:, rows]


def tested_pairs(
    xy: Floats, types: pd.Categorical, graph: graphs.Graph, settings: InteractionSettings, seed: int
) -> pd.DataFrame:
    """`spatial.interactions` of every pair of types, with a column `call`: 1 attraction, −1 avoidance, 0 neither."""
    options = settings.model_dump(include={"method", "patch_size", "permutations"})
    table = interactions(xy, types, graph=graph, seed=seed, **options)
    return table.assign(call=calls(table, settings.level))
