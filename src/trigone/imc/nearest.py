"""Exact nearest neighbours in marker space, which has too many dimensions for a k-d tree."""

import numpy as np
from numba import njit

from trigone.core.arrays import Floats, Integers
from trigone.core.threads import cores, map_ahead

_QUERIES, _POINTS, _RUN = 256, 1024, 32  # a block of distances stays in the processor's cache


def nearest(points: Floats, queries: Floats, k: int) -> Integers:
    """The rows of each query's `k` nearest points (all if there are fewer), nearest first. Ties go to the earlier row.

    The blocks, and so the result, do not depend on the number of threads.
    """
    k = min(k, len(points))
    centre = points.mean(axis=0)
    points, queries = points - centre, (queries - centre).astype(points.dtype)
    # |p|² − 2 p·q ranks the points as their distance from q does, and is one product of matrices.
    augmented = np.column_stack([-2 * points, np.einsum("ij,ij->i", points, points)])
    parts = [np.ascontiguousarray(augmented[start : start + _POINTS].T) for start in range(0, len(points), _POINTS)]

    def search(start: int) -> Integers:
        block = np.pad(queries[start : start + _QUERIES], ((0, 0), (0, 1)), constant_values=1)
        best, rows = np.full((len(block), k), np.inf, points.dtype), np.zeros((len(block), k), np.int32)
        for place, part in enumerate(parts):
            _keep_nearest(block @ part, place * _POINTS, best, rows)
        return rows

    starts = range(0, len(queries), _QUERIES)
    threads = min(cores(), 8) if len(points) * len(queries) > 1e7 else 1
    return np.vstack(list(map_ahead(search, starts, threads, 2 * threads) if threads > 1 else map(search, starts)))


@njit(cache=True, nogil=True)
def _keep_nearest(distances: Floats, first: int, best: Floats, rows: Integers) -> None:
    last = best.shape[1] - 1
    for query in range(len(distances)):
        line, worst = distances[query], best[query, last]
        for start in range(0, len(line), _RUN):
            if start + _RUN <= len(line):
                closer = False
                for step in range(_RUN):  # without a branch, so that it is vectorised
                    closer |= line[np.uint64(start + step)] < worst
                if not closer:
                    continue
            for column in range(start, min(start + _RUN, len(line))):
                distance = line[column]
                if distance < worst:
                    place = last
                    while place > 0 and best[query, place - 1] > distance:
                        best[query, place], rows[query, place] = best[query, place - 1], rows[query, place - 1]
                        place -= 1
                    best[query, place], rows[query, place] = distance, first + column
                    worst = best[query, last]
