"""Whole segmentation against the networks alone of InstanSeg and StarDist, on the same pixels.

    python benchmarks/nuclei.py DAPI.tif --peer instanseg=PYTHON --peer stardist=PYTHON

DAPI.tif is a 2-D nuclear stain of real tissue, which is mirrored to each size. Times are processor seconds on one
thread, with the model loaded. The peers have untrained weights, and their post-processing is not counted.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

THREADS = "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"
TILE_PX = 512  # the peers get tiles with no overlap, which is faster for them than a whole image

Work = Callable[[np.ndarray], Any]


def tiled(network: Work) -> Work:
    def work(image: np.ndarray) -> None:
        for y, x in np.ndindex(*(-(-side // TILE_PX) for side in image.shape)):
            network(np.float32(image[y * TILE_PX : (y + 1) * TILE_PX, x * TILE_PX : (x + 1) * TILE_PX] / image.max()))

    return work


def trigone() -> Work:
    from trigone.cells import segment

    return lambda image: segment(image, device="cpu")


def instanseg() -> Work:
    """The network that its training script builds by default, for nuclei alone, laid out as torch runs it fastest."""
    import torch
    from instanseg.utils.models.InstanSeg_UNet import InstanSeg_UNet

    torch.set_grad_enabled(False)
    network = InstanSeg_UNet(1, [[2, 2, 1]], layers=[256, 128, 64, 32]).eval().to(memory_format=torch.channels_last)
    return tiled(lambda tile: network(torch.from_numpy(tile)[None, None]))


def stardist() -> Work:
    """The default network on a grid of 2, which is the faster of its usual settings, as a TensorFlow graph."""
    import tensorflow
    from stardist.models import Config2D, StarDist2D

    network = tensorflow.function(StarDist2D(Config2D(grid=(2, 2)), basedir=None).keras_model)
    return tiled(lambda tile: network(tile[None, ..., None]))


def time_tool(tool: str, images: str) -> None:
    """Run in the tool's own environment. Small images are timed five times, and the best counts."""
    work = {"trigone": trigone, "instanseg": instanseg, "stardist": stardist}[tool]()
    seconds = {}
    for name, image in np.load(images).items():
        work(image[:TILE_PX, :TILE_PX])
        for _ in range(5 if len(image) < TILE_PX else 1):
            began = time.process_time()
            work(image)
            seconds[name] = min(time.process_time() - began, seconds.get(name, np.inf))
    print(json.dumps(seconds))


def main() -> None:
    import tifffile

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field")
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=PYTHON")
    parser.add_argument("--sides", type=int, nargs="+", default=[256, 1024, 2048])
    arguments = parser.parse_args()
    field = tifffile.imread(arguments.field)
    images = {str(side): np.pad(field, (0, side), "symmetric")[:side, :side] for side in arguments.sides}
    ours: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/images.npz", **images)
        for tool, python in [("trigone", sys.executable), *(peer.split("=", 1) for peer in arguments.peer)]:
            command = python, __file__, "--time", tool, f"{folder}/images.npz"
            environment = os.environ | dict.fromkeys(THREADS, "1")
            said = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
            seconds = json.loads(said.splitlines()[-1])
            ours = ours or seconds
            for side, taken in seconds.items():
                rate = int(side) ** 2 / taken / 1e6
                print(f"{tool:10} {side:>6} px {taken:8.3f} s {rate:6.2f} Mpx/s {taken / ours[side]:6.1f} times ours")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        time_tool(*sys.argv[2:])
    else:
        main()
