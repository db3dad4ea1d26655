"""One peer's whole job on one slide, run in that peer's environment: peers.py NAME SLIDE MODEL OUT DEVICE [BATCH]

Each gets the same ResNeXt-50 and half-overlapping tiles of 256 px at 0.5 µm, finds tissue its own way and saves its
own output. It prints the number of tiles classified.
"""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def network(model: Path) -> torch.nn.Module:
    import timm

    return timm.create_model("resnext50_32x4d", num_classes=8, checkpoint_path=model / "model.safetensors").eval()


def transform() -> Any:
    from torchvision.transforms import v2

    return v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])


def tiatoolbox(slide: Path, model: Path, out: Path, device: str, batch: dict[str, int]) -> int:
    import zarr
    from tiatoolbox.models.architecture.vanilla import CNNModel
    from tiatoolbox.models.engine.patch_predictor import PatchPredictor

    classifier, prepare = CNNModel("resnext50_32x4d", num_classes=8), transform()
    classifier.preproc_func = lambda tile: prepare(tile).permute(1, 2, 0)
    saved = PatchPredictor(classifier, device=device, verbose=False, **batch).run(
        [slide],
        input_resolutions=[{"units": "mpp", "resolution": 0.5}],
        patch_input_shape=(256, 256),
        stride_shape=(128, 128),
        patch_mode=False,
        save_dir=out / "saved",
        output_type="zarr",
        return_probabilities=True,
    )
    return zarr.open(str(saved[slide]), mode="r")["probabilities"].shape[0]


def lazyslide(slide: Path, model: Path, out: Path, device: str, batch: dict[str, int]) -> int:
    import lazyslide as zs

    wsi, classifier = zs.open_wsi(slide, store=out / "saved.zarr"), network(model)
    classifier.predict = lambda tiles: {
        f"class{i}": p for i, p in enumerate(classifier(tiles).softmax(1).cpu().numpy().T)
    }
    zs.pp.find_tissues(wsi)
    zs.pp.tile_tissues(wsi, 256, stride_px=128, mpp=0.5)
    zs.tl.tile_prediction(wsi, classifier, transform=transform(), device=device, pbar=False, **batch)
    wsi.write()
    return len(wsi["tiles"])


def wsinfer(slide: Path, model: Path, out: Path, device: str, batch: dict[str, int]) -> int:
    import wsinfer_zoo.client

    wsinfer_zoo.client.load_registry = lambda: SimpleNamespace(models={"unused": None})  # the model is local
    from wsinfer.cli.cli import cli

    (out / "slides").mkdir()
    (out / "slides" / slide.name).symlink_to(slide)
    steps = [
        {"name": "Resize", "arguments": {"size": 256}},
        {"name": "ToTensor"},
        {"name": "Normalize", "arguments": {"mean": MEAN, "std": STD}},
    ]
    config = {
        "spec_version": "1.0",
        "architecture": "resnext50_32x4d",
        "num_classes": 8,
        "patch_size_pixels": 256,
        "spacing_um_px": 0.5,
    }
    (out / "config.json").write_text(json.dumps(config | {"class_names": list("abcdefgh"), "transform": steps}))
    os.environ["WSINFER_FORCE_CPU"] = str(int(device == "cpu"))
    arguments = ["run", "-i", out / "slides", "-o", out / "saved", "-c", out / "config.json", "-p", model / "script.pt"]
    arguments += ["--patch-overlap-ratio", 0.5, *(("--batch-size", batch["batch_size"]) if batch else ())]
    cli(list(map(str, arguments)), standalone_mode=False)
    return len(next(out.glob("saved/model-outputs-csv/*.csv")).read_text().splitlines()) - 1


def openslide(slide: Path, model: Path, out: Path, device: str, batch: dict[str, int]) -> int:
    """The usual loop: one OpenSlide read a tile in loader processes, and half precision on a GPU."""
    import numpy as np
    from openslide import OpenSlide

    handle = OpenSlide(slide)
    corners = [
        (x, y) for y in range(0, handle.dimensions[1] - 511, 256) for x in range(0, handle.dimensions[0] - 511, 256)
    ]

    def read(places: list[tuple[int, int]]) -> torch.Tensor:
        return torch.from_numpy(
            np.stack([handle.read_region(at, 0, (512, 512)).convert("RGB").reduce(2) for at in places])
        )

    size = batch.get("batch_size", 32 if device == "cpu" else 256)
    workers = max(1, len(os.sched_getaffinity(0)) - 1)
    loader = torch.utils.data.DataLoader(
        corners, size, num_workers=workers, collate_fn=read, multiprocessing_context="fork"
    )
    classifier, prepare = network(model).to(device), transform()
    with torch.inference_mode(), torch.autocast("cuda", enabled=device != "cpu"):
        found = torch.cat([classifier(prepare(tiles.to(device).permute(0, 3, 1, 2))).softmax(1) for tiles in loader])
    np.save(out / "saved.npy", found.cpu())
    return len(found)


if __name__ == "__main__":
    name, *paths, device = sys.argv[1:6]
    batch = {"batch_size": int(sys.argv[6])} if len(sys.argv) > 6 else {}
    print(f"\ntiles: {globals()[name](*map(Path, paths), device, batch)}")
