"""H&E slides: tissue maps, reading, and patch features."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.harness import Case, Peer, Timing, trigone
from benchmarks.inputs import (
    clear_results,
    list_images,
    run_command,
    write_model,
    write_slide,
    write_study,
    write_tiny_model,
)
from benchmarks.job import Job
from trigone.core.progress import silent


def _write_tiles(job: Job, model: Path) -> None:
    """Peers find tissue by its contrast with glass, so the slide has some."""
    side = (round(math.sqrt(job.size)) + 1) * 256
    write_slide(job.folder / "slide.svs", job.data, (side + 3840, max(side, 3840)), (side, side))
    (job.folder / "model").symlink_to(model)


def make_tiles(job: Job) -> None:
    import torch

    _write_tiles(job, write_model(job.folder.parent / "resnext", "resnext50_32x4d"))
    torch.jit.script(peers.resnext(job)).save(job.folder / "script.pt")  # for WSInfer


def make_student(job: Job) -> None:
    if not (student := job.folder.parent / "student").exists():
        teacher = write_model(job.folder.parent / "resnext", "resnext50_32x4d")
        slides = [write_slide(job.out / f"{side}.svs", job.data, (side, side)) for side in (1800, 2100)]
        trigone(
            "models", "distill", teacher, *slides, "--out", student, "--steps", 1, "--tiles", 32, "--check-tiles", 1
        )
    _write_tiles(job, student)


def make_reading(job: Job) -> None:
    _write_tiles(job, write_tiny_model(job.folder.parent / "tiny"))


def segment(job: Job) -> None:
    """`he.segment`, after finding the tissue and before saving the map, as the peers do too."""
    from trigone.he import find_model
    from trigone.he.steps.job import SlideJob
    from trigone.he.steps.tissue_map import load_classifier, map_tissue

    given = {"model": find_model(job.folder / "model"), "device": job.device, "progress": silent}
    load_classifier(**given)
    summary = job.time(partial(map_tissue, out=job.out, job=SlideJob(job.folder / "slide.svs"), **given), once=True)
    job.units = summary["quality"]["tiles"]


def segment_command(job: Job) -> Timing:
    options = "--model", job.folder / "model", "--out", job.out, "--device", job.device
    timing = trigone("segment", job.folder / "slide.svs", *options)
    return replace(timing, units=int(pd.read_csv(job.out / "biomarkers.csv")["tiles"][0]))


def read(job: Job) -> None:
    from trigone.io import open_slide
    from trigone.io.slides.blocks import Windows, read_blocks

    with open_slide(job.folder / "slide.svs") as slide:
        windows, side = Windows(256, 128, 256), round(math.sqrt(job.size))
        (wanted := np.zeros(windows.shape_within(slide), bool))[:side, :side] = True
        job.units = job.time(lambda: sum(int(each.ready.sum()) for each in read_blocks(slide, windows, wanted)))


def openslide_reads(job: Job) -> None:
    from openslide import OpenSlide

    from trigone.core.threads import cores, map_ahead

    slide, corners = OpenSlide(job.folder / "slide.svs"), peers.corners(job)[: job.sample(1000)]
    job.time(lambda: sum(1 for _ in map_ahead(partial(peers.read_tile, slide), corners, cores(), 64)), once=True)


def make_patches(job: Job) -> None:
    """A study of one slide that has a half more patches than are wanted, and a map that ranks them at random."""
    from trigone import TissueMap
    from trigone.io import write_tissue_map

    across = math.ceil(math.sqrt(1.5 * job.size))
    write_slide(job.folder / "slide.svs", job.data, (across * 2048,) * 2)
    tumour = np.random.default_rng(0).random((across * 8 - 1,) * 2)
    write_tissue_map(TissueMap(np.stack([tumour, 1 - tumour]), ("tumour", "stroma"), 64, 128), job.folder / "map.tif")
    write_model(job.folder / "encoder", "resnet18")
    config = (job.folder / "encoder/config.json").read_text()
    (job.folder / "encoder/config.json").write_text(config.replace("256, 256", "224, 224"))
    write_tiny_model(job.folder / "tissue", tile_um=1024)
    model = f'[models.m]\nkind = "univision"\nendpoint = "os"\nencoder = "encoder"\npatches = {job.size}\n'
    patients = write_study(job.folder, np.arange(2), f'[he]\ntissue_model = "tissue"\n{model}')
    list_images(job.folder, patients[:1], ["slide.svs"])


def encode(job: Job) -> None:
    from trigone.he.patches import Patching
    from trigone.he.steps.job import SlideJob
    from trigone.he.steps.patch_features import encode_patches, load_encoder
    from trigone.nn.encoders import find_encoder

    given = {"encoder": find_encoder(str(job.folder / "encoder")), "device": job.device, "progress": silent}
    load_encoder(**given)
    given |= {"job": SlideJob(job.folder / "slide.svs"), "tissue_map": job.folder / "map.tif", "file": "features.h5"}
    summary = job.time(partial(encode_patches, out=job.out, patching=Patching(job.size), **given), once=True)
    job.units = summary["quality"]["patches"]


def encode_command(job: Job) -> Timing:
    return replace(run_command(job), units=int(pd.read_csv(job.folder / "results/tables/images.csv")["patches"][0]))


# fmt: off
CASES = (
    Case("tissue-map", 80, "tiles", make_tiles, segment, segment_command,
         (Peer("TIAToolbox", peers.tiatoolbox, "tiatoolbox"),
         Peer("LazySlide", peers.lazyslide, "lazyslide", slow=True),
         Peer("WSInfer", peers.wsinfer, "wsinfer", slow=True),
         Peer("OpenSlide loader", peers.openslide_loader, slow=True, fallback=True)), data="he",
         about="ResNeXt-50 on half-overlapping tiles of 256 px at 0.5 µm, from a 40x JPEG slide; `trigone segment`. "
         "Each tool finds its own tissue, and has its default batch size."),
    Case("student", 1_200, "tiles", make_student, segment, segment_command, "tissue-map", data="he",
         about="The default student of that ResNeXt-50, barely trained, against the peers' ResNeXt-50."),
    Case("reading", 4_000, "tiles", make_reading, read, segment_command, (Peer("OpenSlide", openslide_reads),),
         cli_does_more=True, data="he",
         about="The same tiles with no network, against one OpenSlide read a tile on every core. The command is "
         "`trigone segment` with a tiny network."),
    Case("patches", 80, "patches", make_patches, encode, encode_command,
         (Peer("torchstain loader", peers.stained_patches, "torchstain", slow=True),
         Peer("loader without Macenko", peers.patches, slow=True, part=True, fallback=True)), cli_does_more=True,
         data="he", before=clear_results,
         about="Reading patches of 512 µm, Macenko's normalisation and ResNet-18. The peer is OpenSlide, torchstain "
         "and timm, tuned to read the coarsest level that will do. The command runs a study of that one slide."),
)
# fmt: on
