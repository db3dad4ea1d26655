"""Macenko against torchstain, and reading and encoding top patches against one OpenSlide read a patch.

Times are processor seconds with torch on one thread; on a GPU, wall seconds. Models are loaded beforehand.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from openslide import OpenSlide
from torchstain.base.normalizers import MacenkoNormalizer
from torchvision.transforms import v2

from trigone.core.progress import silent
from trigone.core.tissue_map import TissueMap
from trigone.he.patches import Patching
from trigone.he.stain import normalise_stains
from trigone.io import open_slide
from trigone.io.feature_files import read_bag
from trigone.io.tissue_map import write_tissue_map
from trigone.nn.encoders import Encoder, find_encoder
from trigone.workflows.encode_patches import encode_patches, load_encoder
from trigone.workflows.he_job import SlideJob
from trigone.workflows.read_patches import read_patches


def seconds(work: Callable[[], object], device: str) -> float:
    clock = time.process_time if device == "cpu" else time.perf_counter
    began = clock()
    work()
    return clock() - began


def compare(name: str, count: int, ours: float, peer: float) -> None:
    print(f"{name:48} {ours / count * 1e3:7.1f} ms a patch against {peer / count * 1e3:7.1f}: {peer / ours:.2f} times")


def macenko(job: SlideJob, xy_um: np.ndarray, size_px: int, device: str) -> None:
    patches, peer = torch.from_numpy(read_patches(job, xy_um, 512, size_px)), MacenkoNormalizer(backend="torch")
    ours = min(seconds(lambda: normalise_stains(patches.to(device))[0].cpu(), device) for _ in range(3))
    theirs = min(
        seconds(lambda: [peer.normalize(patch, stains=False) for patch in patches.permute(0, 3, 1, 2)], device)
        for _ in range(3)
    )
    compare(f"Macenko at {size_px} px", len(patches), ours, theirs)


class Loader:
    """The usual loop. With `whole`, patches are read at 0.5 µm and normalised at 1,024 px, as the paper has them.

    Otherwise they come from the coarsest level that is sharp enough, and are normalised at the encoder's size.
    """

    def __init__(self, path: Path, encoder: Encoder, device: str) -> None:
        config, self.device, self.size = encoder.config, device, (encoder.input_px,) * 2
        self.path, self.normaliser = path, MacenkoNormalizer(backend="torch")
        self.network = timm.create_model(
            config.architecture, num_classes=config.num_classes, checkpoint_path=encoder.weights, **config.model_args
        )
        self.network.reset_classifier(0)
        self.network.eval().to(device)
        scaling = v2.Normalize(config.pretrained_cfg.mean, config.pretrained_cfg.std)
        self.prepare = v2.Compose([v2.Resize(self.size), v2.ToDtype(torch.float32, scale=True), scaling])

    def __call__(self, xy_um: np.ndarray, *, stain: bool, whole: bool) -> np.ndarray:
        slide = OpenSlide(self.path)
        mpp, size = float(slide.properties["openslide.mpp-x"]), (1024, 1024) if whole else self.size
        level = slide.get_best_level_for_downsample(512 / size[0] / mpp)
        side = round(512 / mpp / slide.level_downsamples[level])

        def read(xy: np.ndarray) -> torch.Tensor:
            picture = slide.read_region(tuple(round(each / mpp) for each in xy), level, (side, side)).convert("RGB")
            patch = v2.functional.pil_to_tensor(picture.reduce(side // 1024) if whole else picture.resize(size))
            if stain:
                patch = self.normaliser.normalize(patch, stains=False)[0].permute(2, 0, 1).byte()
            return self.prepare(patch)

        workers = 0 if self.device == "cpu" else 8  # on a CPU they would only move the work to other processes
        loader = torch.utils.data.DataLoader(
            list(xy_um), 32, collate_fn=lambda batch: torch.stack(list(map(read, batch))), num_workers=workers
        )
        with torch.inference_mode(), torch.autocast("cuda", enabled=self.device != "cpu"):
            return torch.cat([self.network(batch.to(self.device)) for batch in loader]).float().cpu().numpy()


def write_map(job: SlideJob, path: Path) -> Path:
    """Tumour probability at random, so that the top patches are scattered: the worst case for reading in blocks."""
    with open_slide(job.path) as slide:
        shape = [int(side * slide.mpp / 64) - 1 for side in (slide.height_px, slide.width_px)]
    tumour = np.random.default_rng(0).random(shape)
    write_tissue_map(TissueMap(np.stack([tumour, 1 - tumour]), ("tumour", "stroma"), 64, 128), path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slide", type=Path, help="a slide at 20x or 40x that is all tissue")
    parser.add_argument("--encoder", default="resnet18.a1_in1k", help="one that timm builds as it is")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--whole", type=int, default=32, help="how many patches to time at 1,024 px")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    job, encoder, device = SlideJob(options.slide), find_encoder(options.encoder), options.device
    torch.set_num_threads(1)
    load_encoder(encoder, device, silent)
    loader = Loader(job.path, encoder, device)

    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        given = {"job": job, "tissue_map": write_map(job, out / "map.ome.tif"), "encoder": encoder, "device": device}
        step = partial(encode_patches, out=out, progress=silent, file="features.h5", **given)
        step(patching=Patching(count=2))
        for stain in (True, False):
            ours = seconds(partial(step, patching=Patching(options.count, stain=stain)), device)
            bag = read_bag(out / "features.h5")
            for whole, xy_um in ((True, bag.xy_um[: options.whole]), (False, bag.xy_um)):
                found: list[np.ndarray] = []
                peer = seconds(lambda: found.append(loader(xy_um, stain=stain, whole=whole)), device)  # noqa: B023
                name = f"Encoding, {'with' if stain else 'no'} Macenko, peer at {'1,024 px' if whole else 'input size'}"
                compare(name, len(xy_um), ours * len(xy_um) / len(bag.xy_um), peer)
                alike = torch.cosine_similarity(torch.tensor(found[0]), torch.tensor(bag.features[: len(xy_um)]))
                print(f"    median cosine between the features: {alike.median():.3f}", flush=True)
    macenko(job, bag.xy_um[:64], 224, device)
    macenko(job, bag.xy_um[:4], 1024, device)


if __name__ == "__main__":
    main()
