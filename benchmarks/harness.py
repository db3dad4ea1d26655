"""Slides, models and a stopwatch for the H&E benchmarks."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import imagecodecs
import numpy as np
import psutil
import tifffile

from trigone.core.tissue import CLASSES

TRIGONE = (sys.executable, "-m", "trigone")
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_TILE_PX, _REPEAT_PX = 240, 3840


class Timed(NamedTuple):
    seconds: float
    peak_gb: float  # of the command and all its children at once
    output: str


def timed(*command: object) -> Timed:
    with tempfile.TemporaryFile("w+") as output:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - began
        output.seek(0)
        text = output.read()
    if process.wait():
        sys.exit(text)
    return Timed(seconds, peak / 1e9, text)


def write_slide(path: Path, field: Path, size_px: Sequence[int], tissue_px: Sequence[int] | None = None) -> Path:
    """A 40x Aperio-style slide: `field`, a picture of real tissue at 20x, mirrored over `tissue_px`, then glass."""
    quarter = cv2.resize(cv2.imread(str(field))[..., ::-1], (_REPEAT_PX // 2,) * 2, interpolation=cv2.INTER_CUBIC)
    pattern = np.pad(quarter, [(0, _REPEAT_PX // 2)] * 2 + [(0, 0)], "symmetric")
    glass = imagecodecs.jpeg8_encode(np.full((_TILE_PX, _TILE_PX, 3), 243, np.uint8), subsampling=(2, 2))
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for step in (1, 4, 16):
            count = _REPEAT_PX // step // _TILE_PX
            level = cv2.resize(pattern, (_REPEAT_PX // step,) * 2, interpolation=cv2.INTER_AREA)
            cut = level.reshape(count, _TILE_PX, count, _TILE_PX, 3).swapaxes(1, 2)
            coded = {
                at: imagecodecs.jpeg8_encode(cut[at].copy(), 75, subsampling=(2, 2)) for at in np.ndindex(count, count)
            }
            (across, down), (wide, high) = (
                -(-np.array(size) // step // _TILE_PX) for size in (size_px, tissue_px or size_px)
            )
            tiff.write(
                (coded[y % count, x % count] if x < wide and y < high else glass for y, x in np.ndindex(down, across)),
                shape=(-(-size_px[1] // step), -(-size_px[0] // step), 3),
                dtype="uint8",
                tile=(_TILE_PX, _TILE_PX),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                description="Aperio Image Library\nbenchmark|AppMag = 40|MPP = 0.25",
                metadata=None,
            )
    return path


def write_model(folder: Path, architecture: str = "resnext50_32x4d", **model_args: int) -> Path:
    """An untrained classifier of the paper's tiles: weights do not affect speed."""
    import timm
    from safetensors.torch import save_file

    folder.mkdir()
    save_file(
        timm.create_model(architecture, num_classes=len(CLASSES), **model_args).state_dict(),
        folder / "model.safetensors",
    )
    config = {
        "architecture": architecture,
        "num_classes": len(CLASSES),
        "model_args": model_args,
        "label_names": CLASSES,
        "pretrained_cfg": {"input_size": [3, 256, 256], "mean": MEAN, "std": STD},
        "trigone": {"tile_um": 128},
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def segment(slide: Path, model: Path, device: str) -> tuple[int, Timed]:
    """The whole `trigone segment` command, into a new folder, and the tiles that it classified."""
    import pandas as pd

    with tempfile.TemporaryDirectory() as out:
        run = timed(*TRIGONE, "segment", slide, "--model", model, "--out", out, "--device", device)
        return int(pd.read_csv(Path(out) / "biomarkers.csv")["tiles"][0]), run


def show(name: str, tiles: int, run: Timed, remark: str = "") -> None:
    print(
        f"{name:44} {tiles:8,} tiles {run.seconds:7.1f} s {tiles / run.seconds:9.1f}/s {run.peak_gb:5.2f} GB  {remark}",
        flush=True,
    )
