"""Memory of `trigone cells` as a simulated five-channel slide grows to 40,000 px square and a million cells."""

import argparse
import resource
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import tifffile
from harness import TRIGONE, timed

from trigone.simulate.mif import GLASS_UM, simulate_section

MPP, TILE_PX, REPEAT = 0.42, 512, 2  # a pattern is REPEAT tiles across


def write_slide(path: Path, side_px: int) -> Path:
    """16-bit tiles with no pyramid: a disc of tumour, in stroma with buds. Each is one small pattern, repeated."""
    start, across = round(GLASS_UM / MPP), -(-side_px // TILE_PX)
    size_um = (REPEAT * TILE_PX * MPP + 2 * GLASS_UM,) * 2
    coded = {}
    for is_tumour in (False, True):
        section = simulate_section(size_um, border_um=size_um[0] - GLASS_UM if is_tumour else GLASS_UM, buds=4)
        pixels = section.pixels(MPP)[:, start:, start:].astype(np.uint16) * 16
        for channel, row, column in np.ndindex(len(pixels), REPEAT, REPEAT):
            tile = pixels[channel, row * TILE_PX :, column * TILE_PX :][:TILE_PX, :TILE_PX]
            coded[is_tumour, channel, row, column] = imagecodecs.zstd_encode(tile.tobytes())
    middles = (np.indices((across, across)) // REPEAT + 0.5) * REPEAT / across - 0.5
    tumour = np.hypot(*middles) < 0.49
    places = np.ndindex(len(pixels), across, across)
    names = {"Name": ["Hoechst", *section.markers]}
    tifffile.imwrite(
        path,
        (coded[tumour[row, column], channel, row % REPEAT, column % REPEAT] for channel, row, column in places),
        shape=(len(pixels), side_px, side_px),
        dtype="uint16",
        tile=(TILE_PX, TILE_PX),
        compression="zstd",
        bigtiff=True,
        photometric="minisblack",
        metadata={"axes": "CYX", "PhysicalSizeX": MPP, "PhysicalSizeY": MPP, "Channel": names},
    )
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sides", type=int, nargs="*", default=[5_000, 40_000], help="in pixels; 40,000 needs 7 GB of disk"
    )
    for side in parser.parse_args().sides:
        with tempfile.TemporaryDirectory() as name:
            slide, out = write_slide(Path(name) / "slide.ome.tif", side), Path(name) / "out"
            for what, options in (("all steps", ()), ("another CD8 threshold", ("--threshold", "CD8=600"))):
                before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                run = timed(*TRIGONE, "cells", slide, "--out", out, "--device", "cpu", *options)
                seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
                found = pd.read_csv(out / "summary.csv").iloc[0]
                print(
                    f"{side:,} px, {found['cells']:,} cells, {found['buds']:,} buds, {what}: "
                    f"{seconds:.0f} processor seconds, {run.peak_gb:.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
