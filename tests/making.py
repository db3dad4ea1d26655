"""Slides, models and studies for tests, written without Trigone's own writers where that can be."""

import json
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import tifffile

LABELS = ["tumour", "stroma", "muscle", "lymphocytes"]
MEAN, STD = [0.7, 0.5, 0.6], [0.2, 0.25, 0.3]


def trigone(*arguments, **options):
    """The real command. No test may see a traceback."""
    done = subprocess.run(
        [sys.executable, "-m", "trigone", *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


@cache
def tissue(width, height, mpp=2.0, seed=0):
    """Simulated H&E."""
    from trigone.simulate.slides import layout, paint

    random = np.random.default_rng(seed)
    size_um = int(width * mpp) + 32, int(height * mpp) + 32
    pixels = paint(layout(random, invasion=0.7, immunity=0.7, size_um=size_um), mpp, random)[:height, :width]
    pixels.flags.writeable = False
    return pixels


def write_tiff(path, pixels, mpp=2.0, *, levels=(1,), tile=(128, 128), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    scale = {"resolution": (1e4 / mpp, 1e4 / mpp), "resolutionunit": "centimeter"} if mpp else {}
    with tifffile.TiffWriter(path) as tiff:
        for step in levels:
            level = pixels if step == 1 else block_means(pixels, step).round().astype(np.uint8)
            tiff.write(
                level,
                tile=tile,
                subfiletype=int(step > 1),
                **{"photometric": "rgb", "metadata": None} | scale | options,
            )
    return path


def block_means(pixels, step):
    height, width = (side // step for side in pixels.shape[:2])
    return pixels[: height * step, : width * step].reshape(height, step, width, step, 3).mean((1, 3))


def corrupt(path, index, page=0, kept=0.5):
    """Overwrite the end of one stored tile with zeros."""
    with tifffile.TiffFile(path) as tiff:
        start, count = tiff.pages[page].dataoffsets[index], tiff.pages[page].databytecounts[index]
    with path.open("r+b") as stream:
        stream.seek(start + int(count * kept))
        stream.write(bytes(count - int(count * kept)))


def write_model(folder, *, architecture="test_resnet", input_px=64, tile_um=128, labels=LABELS, **section):
    """An untrained model whose output varies strongly from tile to tile. Returns its network."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    size = {"img_size": input_px} if "vit" in architecture else {}
    network = timm.create_model(architecture, num_classes=len(labels), **size)
    pixels = tissue(800, 640)
    corners = np.random.default_rng(0).integers(640 - input_px, size=(32, 2))
    sample = scaled(np.stack([pixels[y : y + input_px, x : x + input_px] for y, x in corners]))
    with torch.no_grad():
        for norm in (module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)):
            norm.weight.uniform_(0.5, 1.5)
            norm.bias.normal_(0, 0.2)
            norm.momentum = 1.0
        network(sample)
        logits, head = network.eval()(sample), network.get_classifier()
        head.bias.copy_((head.bias - logits.mean(0)) * 2 / logits.std(0))
        head.weight.mul_(2 / logits.std(0)[:, None])
    folder.mkdir(parents=True, exist_ok=True)
    save_file(network.state_dict(), folder / "model.safetensors")
    config = {
        "architecture": architecture,
        "num_classes": len(labels),
        "label_names": labels,
        "pretrained_cfg": {"input_size": [3, input_px, input_px], "mean": MEAN, "std": STD},
        "trigone": {"format": 1, "tile_um": tile_um, **section},
    }
    (folder / "config.json").write_text(json.dumps(config))
    return network


def scaled(tiles):
    import torch

    return torch.tensor((tiles / 255 - MEAN) / STD, dtype=torch.float32).permute(0, 3, 1, 2)


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(*rings, label=None, name=None):
    properties = {"objectType": "annotation", "name": name}
    if label:
        properties["classification"] = {"name": label, "color": [1, 2, 3]}
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": rings}, "properties": properties}


def write_geojson(path, *features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def write_map(path, labels, classes=(*LABELS, "empty"), stride_um=64):
    """A tissue map as another program would write it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {
        "axes": "CYX",
        "PhysicalSizeX": stride_um,
        "PhysicalSizeY": stride_um,
        "Channel": {"Name": list(classes)},
    }
    planes = np.equal.outer(range(len(classes)), labels).astype(np.float32)
    tifffile.imwrite(path, planes, ome=True, photometric="minisblack", metadata=metadata)
    return path


def write_study(folder, images, *, patients=None, extra=""):
    """A study of `images`, rows of images.csv, with a made-up survival table."""
    folder.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(images).assign(modality="he")
    table.to_csv(folder / "images.csv", index=False)
    names = patients or sorted(set(table["patient"]))
    clinical = {"id": names, "months": 10.5 + 7 * np.arange(len(names)), "died": (np.arange(len(names)) % 3 < 2) * 1}
    pd.DataFrame(clinical).to_csv(folder / "clinical.csv", index=False)
    (folder / "study.toml").write_text(
        '[clinical]\ntable = "clinical.csv"\npatient = "id"\n'
        f'[endpoints.os]\ntime = "months"\nunit = "months"\nevent = "died"\n{extra}'
    )
    return folder
