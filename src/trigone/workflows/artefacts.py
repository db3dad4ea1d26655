"""The areas that a user has marked to be left out of an image."""

from pathlib import Path

import shapely

from trigone.core.tissue_map import PixelFrame
from trigone.io.geojson import read_shapes

MICROMETRES = PixelFrame(1.0, (0, 0))  # for the outlines of a map or a table that states no pixel size
ARTEFACT, ARTEFACT_COLOUR = "Ignore*", (180, 180, 180)  # QuPath's own class for such areas
FLAG = "Marked artefacts were left out"


def read_artefacts(path: Path | None, frame: PixelFrame | None) -> shapely.Geometry:
    """Every area in the file, whatever its class, as one. It is empty without a file."""
    return shapely.union_all([shape.area for shape in read_shapes(path, frame or MICROMETRES)] if path else [])
