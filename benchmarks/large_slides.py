"""Memory as slides grow, and the speed of reading alone."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import openslide
from harness import segment, show, write_model, write_slide

from trigone.core.threads import cores, map_ahead
from trigone.io import open_slide
from trigone.io.slides.blocks import Windows, read_blocks


def reading(path: Path) -> None:
    """Half-overlapping tiles of 256 px at 0.5 µm, on every core."""
    with open_slide(path) as slide, openslide.OpenSlide(path) as handle:
        windows = Windows(256, 128, 256)
        wanted = np.ones(windows.shape_within(slide), bool)
        began = time.perf_counter()
        ours = sum(block.ready.sum() for block in read_blocks(slide, windows, wanted)) / (time.perf_counter() - began)
        corners, began = (np.argwhere(wanted)[:1500, ::-1] * 256).tolist(), time.perf_counter()
        for _ in map_ahead(
            lambda at: handle.read_region(at, 0, (512, 512)).convert("RGB").reduce(2), corners, cores(), 64
        ):
            pass
        theirs = len(corners) / (time.perf_counter() - began)
    print(f"Reading: {ours:,.0f} tiles a second; OpenSlide, a read a tile, {theirs:,.0f}; {ours / theirs:.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", type=Path, help="a picture of H&E tissue at 20x, about 1,000 px square")
    field = parser.parse_args().field
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reading(write_slide(folder / "slide.svs", field, (30_000, 30_000)))
        paper, tiny = (
            write_model(folder / "paper"),
            write_model(folder / "tiny", "test_vit", img_size=256, patch_size=16, depth=0),
        )
        for side in (10_000, 100_000):
            # All of the larger slide would take ResNeXt-50 hours on a CPU, so a tiny network stands in for that.
            for model, tissue, what in (
                (paper, (3840, 3840), "ResNeXt-50, one piece"),
                (tiny, None, "tiny network, all tissue"),
            ):
                show(
                    f"{side:,} px, {what}",
                    *segment(write_slide(folder / "slide.svs", field, (side, side), tissue), model, "cpu"),
                )


if __name__ == "__main__":
    main()
