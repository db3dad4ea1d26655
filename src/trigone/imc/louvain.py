"""Clusters of cells: Louvain communities of a shared-neighbour graph, as in bluster."""

from typing import Literal

import numpy as np
from numba import njit
from scipy import sparse

from trigone.core.arrays import Floats, Integers
from trigone.imc.nearest import nearest
from trigone.spatial.graphs import without_self


def shared_neighbour_graph(
    points: Floats, k: int = 20, weights: Literal["rank", "number", "jaccard"] = "rank"
) -> sparse.csr_array:
    """The shared-nearest-neighbour graph: two cells are joined if their lists of neighbours share a member.

    A cell's list is itself and its `k` nearest. With "rank" weights, an edge weighs k − r/2, where r is the least sum
    of a shared member's ranks in the two lists.
    """
    cells = len(points)
    k = min(k, len(points) - 1)
    lists = np.column_stack([np.arange(cells, dtype=np.int32), without_self(nearest(points, points, k + 1))])
    hosts, places = np.divmod(np.argsort(lists.ravel(), kind="stable").astype(np.int32), np.int32(k + 1))
    bounds = np.concatenate([[0], np.bincount(lists.ravel(), minlength=cells).cumsum()])
    starts, others, ranks, shared = _shared(lists, bounds, hosts, places)
    if weights == "rank":
        values = np.maximum(k - ranks / np.float32(2), np.float32(1e-6))
    else:
        values = shared.astype(np.float32) if weights == "number" else shared / (np.float32(2 * k + 2) - shared)
    return sparse.csr_array((values, others, starts), shape=(cells, cells))


def louvain(graph: sparse.csr_array, *, resolution: float = 1.0, seed: int = 0) -> Integers:
    """Each node's community (Blondel et al. 2008), numbered from 0 by decreasing size."""
    random = np.random.default_rng(seed)
    membership = np.arange(graph.shape[0])
    while True:
        nodes = graph.shape[0]
        moved = _move_nodes(graph.indptr, graph.indices, graph.data, random.permutation(nodes), resolution)
        found, community = np.unique(moved, return_inverse=True)
        if len(found) == nodes:
            return np.argsort(np.argsort(-np.bincount(membership), kind="stable"))[membership]
        membership = community[membership]
        rows = np.arange(nodes + 1, dtype=np.int32)
        joining = sparse.csr_array((np.ones(nodes, np.float32), community.astype(np.int32), rows))
        graph = (joining.T @ (graph @ joining)).tocsr()


def modularity(graph: sparse.csr_array, membership: Integers) -> float:
    joining = sparse.csr_array((np.ones(len(membership)), membership, np.arange(len(membership) + 1)))
    between = (joining.T @ (graph @ joining)).toarray()
    return float(np.trace(between) / between.sum() - ((between.sum(axis=0) / between.sum()) ** 2).sum())


@njit(cache=True, nogil=True)
def _shared(lists: Integers, bounds: Integers, hosts: Integers, places: Integers) -> tuple[Integers, ...]:
    """The graph's rows, in two passes: one counts the edges, and one fills them in.

    `hosts` are the cells whose lists hold each member, and `places` are the member's ranks in those lists.
    """
    cells, width = lists.shape
    starts = np.zeros(cells + 1, np.int32)
    for filling in (False, True):
        others, edge_of = np.empty(starts[cells], np.int32), np.full(cells, -1, np.int32)
        ranks, shared = np.full(len(others), 255, np.uint8), np.zeros(len(others), np.uint8)
        for cell in range(cells):
            end = starts[cell]
            for own_place in range(width):
                member = lists[cell, own_place]
                for entry in range(bounds[member], bounds[member + 1]):
                    other = hosts[entry]
                    if other == cell:
                        continue
                    if edge_of[other] < starts[cell]:
                        edge_of[other] = end
                        end += 1
                    if filling:
                        edge = edge_of[other]
                        others[edge], ranks[edge] = other, min(ranks[edge], own_place + places[entry])
                        shared[edge] += 1
            starts[cell + 1] = end
    return starts, others, ranks, shared


@njit(cache=True, nogil=True)
def _move_nodes(starts: Integers, others: Integers, weights: Floats, queue: Integers, resolution: float) -> Integers:
    """Move each node to the community that gains most modularity, until none gains. A move requeues its neighbours."""
    nodes = len(queue)
    strength = np.zeros(nodes)
    for node in range(nodes):
        for edge in range(starts[node], starts[node + 1]):
            strength[node] += weights[edge]
    scale = resolution / max(strength.sum(), 1e-300)
    community = np.arange(nodes)
    total = strength.copy()  # of each community
    pull = np.zeros(nodes)  # the weight of the current node's edges to each community
    touched = np.empty(nodes, np.int64)
    queued = np.ones(nodes, np.bool_)
    head, waiting = 0, nodes
    while waiting:
        node = queue[head]
        head = (head + 1) % nodes
        waiting -= 1
        queued[node] = False
        count = 0
        for edge in range(starts[node], starts[node + 1]):
            if others[edge] != node:
                target = community[others[edge]]
                if pull[target] == 0:
                    touched[count] = target
                    count += 1
                pull[target] += weights[edge]
        best = old = community[node]
        total[old] -= strength[node]
        most = pull[old] - scale * strength[node] * total[old] + 1e-9 * strength[node]
        for place in range(count):
            target = touched[place]
            gain = pull[target] - scale * strength[node] * total[target]
            if gain > most:
                best, most = target, gain
            pull[target] = 0
        community[node] = best
        total[best] += strength[node]
        if best == old:
            continue
        for other in others[starts[node] : starts[node + 1]]:
            if not queued[other] and community[other] != best:
                queue[(head + waiting) % nodes], queued[other] = other, True
                waiting += 1
    return community
