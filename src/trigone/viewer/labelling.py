"""Help with labelling a slide: SAM's outlines, and the tiles that the tissue model finds hardest."""

import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import shapely

from trigone.core.errors import InputError
from trigone.core.tissue import CLASSES, class_colours
from trigone.he.annotate.hard_tiles import hard_tiles
from trigone.he.outlining import Outliner
from trigone.he.tiling import Tiling
from trigone.he.train.read_tiles import annotated_areas
from trigone.he.train.sources import SourceSlide
from trigone.io.slides.blocks import Windows
from trigone.modality.results import ImageResults
from trigone.nn.folder import DEFAULT_SAM
from trigone.viewer.cache import Cache
from trigone.viewer.slide_picture import SlidePicture

_HARD_TILES = 50


class Outlining:
    """SAM is loaded, and if need be downloaded, at the first click. It answers one click at a time."""

    def __init__(self, sam: str | Path | None, device: str) -> None:
        self._reference, self._device = sam or DEFAULT_SAM, device
        self._sam, self._outliner, self._lock = Cache(1), Cache(1), threading.Lock()

    def describe(self) -> dict[str, Any]:
        return {"installed": bool(find_spec("transformers")), "from_hub": str(self._reference).startswith("hf:")}

    def at(self, picture: SlidePicture, x_um: float, y_um: float) -> shapely.Geometry:
        from trigone.nn.sam import Sam

        with self._lock:
            sam = self._sam.get((), lambda: Sam(self._reference, self._device))
            # Keyed by the picture itself, which keeps its slide open for as long as the outliner is kept.
            return self._outliner.get(picture, lambda: Outliner(sam, picture.slide)).at(x_um, y_um)


def label_classes(results: ImageResults) -> list[dict[str, Any]]:
    """The eight standard tissue classes, and any others that the study's tissue model has."""
    tissue_map = results.tissue_map()
    names = list(dict.fromkeys([*CLASSES, *(tissue_map.classes if tissue_map else ())]))
    return [{"name": name, "colour": colour} for name, colour in zip(names, class_colours(names), strict=True)]


def hardest(results: ImageResults, picture: SlidePicture, labels: Path) -> list[dict[str, Any]]:
    """Tiles of the last run's map that disagree with the saved labels, then uncertain unlabelled tiles."""
    if not (tissue_map := results.tissue_map()):
        raise InputError("This slide has no tissue map yet. `trigone run` makes it.")
    stride_um, tile_um = tissue_map.stride_um, tissue_map.tile_um
    slide = picture.slide
    rows, columns = tissue_map.probabilities.shape[1:]
    tiling = Tiling(Windows(round(stride_um / slide.mpp), 1, 2), (rows, columns), stride_um, tile_um)
    areas = annotated_areas(slide, SourceSlide(results.row.path, labels if labels.exists() else None, "", None), None)
    return hard_tiles(tissue_map, tiling, areas, _HARD_TILES).assign(side_um=tile_um).to_dict("records")
