"""The viewer's tiles against OpenSlide's DeepZoomGenerator, and its memory as more and more slides are opened.

python benchmarks/viewer.py SLIDE

Times are processor time. A tile is read, scaled and encoded as JPEG; the last figure adds Trigone's whole server.
"""

import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np
import openslide
import pandas as pd
import psutil
from harness import TRIGONE
from openslide.deepzoom import DeepZoomGenerator

from trigone.io.slides.formats import open_slide
from trigone.viewer.cache import Cache
from trigone.viewer.slide_picture import SlidePicture

SCREEN_PX, SCREENS, SLIDES = (1920, 1080), 8, 60


def screens(size_px: tuple[int, int], tile_px: int, downsample: int) -> list[tuple[int, int]]:
    """The column and row of each tile under a few screens at random places."""
    random, tiles = np.random.default_rng(downsample), set()
    size = np.ceil(np.divide(size_px, downsample))
    for _ in range(SCREENS):
        corner = random.random(2) * np.maximum(size - SCREEN_PX, 0)
        (left, top), (right, bottom) = (np.array([corner, np.minimum(corner + SCREEN_PX, size) - 1]) // tile_px).astype(
            int
        )
        tiles |= {(x, y) for x in range(left, right + 1) for y in range(top, bottom + 1)}
    return sorted(tiles)


def peer_ms(path: Path, tile_px: int, downsample: int, tiles: list[tuple[int, int]]) -> float:
    with openslide.OpenSlide(path) as slide:
        generator, began = DeepZoomGenerator(slide, tile_px, overlap=0), time.process_time()
        for tile in tiles:
            pixels = generator.get_tile(generator.level_count - downsample.bit_length(), tile)
            pixels.save(io.BytesIO(), "jpeg", quality=88)
        return (time.process_time() - began) * 1000 / len(tiles)


def own_ms(path: Path, downsample: int, tiles: list[tuple[int, int]]) -> float:
    picture, began = SlidePicture(open_slide(path), Cache(64)), time.process_time()
    for tile in tiles:
        picture.jpeg(downsample, *tile)
    return (time.process_time() - began) * 1000 / len(tiles)


def compare(path: Path, client: httpx.Client, server: psutil.Process) -> Iterator[str]:
    picture = client.get("image", params={"image": "0"}).json()["picture"]
    for downsample in (1, 2, 4, 8, 16, 32):
        tiles, began = screens(picture["size_px"], picture["tile_px"], downsample), sum(server.cpu_times()[:2])
        for column, row in tiles:
            query = {"image": "0", "downsample": downsample, "column": column, "row": row}
            client.get("tile", params=query).raise_for_status()
        served = (sum(server.cpu_times()[:2]) - began) * 1000 / len(tiles)
        ours, peer = own_ms(path, downsample, tiles), peer_ms(path, picture["tile_px"], downsample, tiles)
        yield (
            f"1/{downsample:<3} {len(tiles):4} tiles of {picture['tile_px']} px: DeepZoomGenerator {peer:5.1f} ms, "
            f"Trigone {ours:4.1f} ms ({peer / ours:4.1f} times), "
            f"over HTTP {served:4.1f} ms ({peer / served:4.1f} times)"
        )
    for number in range(1, SLIDES + 1):
        client.get("tile", params={"image": number, "downsample": 8, "column": 0, "row": 0}).raise_for_status()
        if number % (SLIDES // 3) == 0:
            yield f"After {number} slides the server holds {server.memory_info().rss / 1e6:.0f} MB"


def main(path: Path) -> None:
    with tempfile.TemporaryDirectory() as study:
        Path(study, "study.toml").touch()
        rows = {"patient": range(SLIDES + 1), "image": range(SLIDES + 1), "modality": "he", "path": path.resolve()}
        pd.DataFrame(rows).to_csv(Path(study, "images.csv"), index=False)
        with psutil.Popen([*TRIGONE, "view", study, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
            try:
                with httpx.Client(trust_env=False, timeout=300) as client:
                    client.base_url = client.get(server.stdout.readline().strip()).url.copy_with(
                        path="/api/", query=None
                    )
                    for line in compare(path, client, server):
                        print(line, flush=True)
            finally:
                server.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
