"""Tissue maps with ResNeXt-50 at 256 px, whole command against whole command."""

import argparse
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

import torch
from harness import segment, show, timed, write_model, write_slide
from peers import network

from trigone import he
from trigone.io import open_slide


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("field", type=Path, help="a picture of H&E tissue at 20x, about 1,000 px square")
    parser.add_argument("--side", type=int, default=6_720, help="of the tissue, in pixels; 81,500 gives 100,000 tiles")
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--peer", action="append", default=[], metavar="NAME=PYTHON", help="tiatoolbox, lazyslide or wsinfer"
    )
    parser.add_argument("--peer-batch", type=int, help="in place of each peer's default")
    options = parser.parse_args()
    peers = dict(peer.split("=") for peer in options.peer)

    with tempfile.TemporaryDirectory() as name:
        folder, side = Path(name), options.side
        model = write_model(folder / "model")
        with warnings.catch_warnings(action="ignore"):
            torch.jit.script(network(model)).save(model / "script.pt")
        # Peers find tissue by its contrast with glass, so their slide has some.
        slide = write_slide(folder / "slide.svs", options.field, (side + 3840 * bool(peers), side), (side, side))
        tiles, ours = segment(slide, model, options.device)
        show("trigone segment", tiles, ours)
        for peer, python in (peers or {"openslide": sys.executable}).items():
            (folder / peer).mkdir()
            batch = [options.peer_batch] if options.peer_batch else []
            run = timed(
                python, Path(__file__).with_name("peers.py"), peer, slide, model, folder / peer, options.device, *batch
            )
            count = int(re.findall(r"^tiles: (\d+)", run.output, re.MULTILINE)[-1])
            show(peer, count, run, f"Trigone is {tiles / ours.seconds / (count / run.seconds):.2f} times as fast")

        classifier = he.Classifier(he.find_model(model), options.device)
        with open_slide(write_slide(folder / "full.svs", options.field, (side, side))) as opened:
            for state in ("first", "second"):
                began = time.perf_counter()
                cells = he.segment(opened, classifier).labels.size
                print(f"he.segment, {state} call: {cells / (time.perf_counter() - began):,.1f} tiles a second")


if __name__ == "__main__":
    main()
