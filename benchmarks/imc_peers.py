"""The interaction test, Louvain and mask expansion against their peers: imc_peers.py PEER_PYTHON DATA [JOB...]

PEER_PYTHON has squidpy, scranpy and steinbock, and DATA holds `imc/keren_tnbc` and `imc/basel_imc_cells`. Both sides
are timed in processor seconds on one thread, after a first call that compiles whatever needs it.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")

import numpy as np

Arrays = dict[str, np.ndarray]


def inputs(job: str, data: Path) -> Arrays:
    import pandas as pd

    if job == "interactions":
        cells = pd.read_csv(data / "imc/keren_tnbc/cells.csv.gz").query("patient in (1, 3, 5)")
        types = pd.Categorical(cells["cell_type"]).codes
        return {"xy": cells[["x", "y"]].to_numpy(), "types": types, "image": cells["patient"].to_numpy()}
    if job == "louvain":  # real cells, each blended with one of its 50 nearest to make 50,000 different ones
        from trigone.imc.nearest import nearest

        real, random = (
            pd.read_csv(data / "imc/basel_imc_cells/cells.csv.gz", index_col=0).to_numpy(),
            np.random.default_rng(0),
        )
        rows, share = random.integers(len(real), size=50_000), random.random((50_000, real.shape[1]))
        others = nearest(real, real, 51)[rows, random.integers(1, 51, len(rows))]
        return {"points": share * real[rows] + (1 - share) * real[others]}
    from trigone.simulate.imc import simulate_core

    return {"mask": simulate_core(0.5, size_px=1000, markers=["DNA1"]).mask.astype(np.uint16)}


def trigone_interactions(xy: np.ndarray, types: np.ndarray, image: np.ndarray) -> Any:
    from trigone.spatial import interactions

    return sum(len(interactions(xy[image == each], types[image == each])) for each in np.unique(image))


def peer_interactions(xy: np.ndarray, types: np.ndarray, image: np.ndarray) -> Any:
    import anndata
    import pandas as pd
    import squidpy

    nhood = squidpy.gr._nhood
    if not hasattr(nhood._create_function, "cache_info"):  # or it would compile its count anew for each image
        nhood._create_function = cache(nhood._create_function)
    pairs = 0
    for own in (image == each for each in np.unique(image)):
        obs = pd.DataFrame({"type": pd.Categorical(types[own])}, np.arange(own.sum()).astype(str))
        cells = anndata.AnnData(obs=obs, obsm={"spatial": xy[own]})
        squidpy.gr.spatial_neighbors(cells, n_neighs=20, coord_type="generic")
        squidpy.gr.nhood_enrichment(cells, "type", n_perms=1000, seed=0, n_jobs=1, show_progress_bar=False)
        pairs += cells.uns["type_nhood_enrichment"]["count"].size
    return pairs


def trigone_louvain(points: np.ndarray) -> Any:
    from trigone.imc.louvain import louvain, shared_neighbour_graph

    return louvain(shared_neighbour_graph(points.astype(np.float32), 20))


def peer_louvain(points: np.ndarray) -> Any:
    import scranpy

    graph = scranpy.build_snn_graph(points.T, num_neighbors=20, weight_scheme="ranked", num_threads=1)
    return np.asarray(scranpy.cluster_graph(graph, method="multilevel")["membership"])


def trigone_expansion(mask: np.ndarray) -> Any:
    from trigone.spatial.graphs import expansion_graph

    return expansion_graph(mask, 4).nnz


def peer_expansion(mask: np.ndarray) -> Any:
    from steinbock.measurement.neighbors import NeighborhoodType, measure_neighbors

    return len(measure_neighbors(mask, NeighborhoodType.EUCLIDEAN_PIXEL_EXPANSION, dmax=4))


def stopwatch(function: Callable[..., Any], arrays: Arrays) -> tuple[float, Any]:
    function(**{name: array[:200] if name in ("mask", "points") else array for name, array in arrays.items()})
    began = time.process_time()
    result = function(**arrays)
    return time.process_time() - began, result


def main(python: str, data: Path, jobs: list[str]) -> None:
    peers = {"interactions": "squidpy", "louvain": "scranpy", "expansion": "steinbock"}
    for job in jobs or peers:
        with tempfile.TemporaryDirectory() as scratch:
            np.savez(path := Path(scratch) / "job.npz", **(arrays := inputs(job, data)))
            subprocess.run(
                [python, "-P", "-W", "ignore", __file__, "--peer", job, path], check=True, capture_output=True
            )
            with np.load(path) as answer:
                theirs, expected = float(answer["seconds"]), answer["result"]
        ours, found = stopwatch(globals()[f"trigone_{job}"], arrays)
        if job == "louvain":
            from trigone.imc.louvain import modularity, shared_neighbour_graph

            graph = shared_neighbour_graph(arrays["points"].astype(np.float32), 20)
            found, expected = (f"modularity {modularity(graph, each):.3f}" for each in (found, expected))
        print(f"{job:13} Trigone {ours:.2f} s ({found}); {peers[job]} {theirs:.2f} s ({expected})", end="; ")
        print(f"{theirs / ours:.1f} times")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    if sys.argv[1] == "--peer":
        seconds, result = stopwatch(globals()[f"peer_{sys.argv[2]}"], dict(np.load(sys.argv[3])))
        np.savez(sys.argv[3], seconds=seconds, result=result)
    else:
        main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
