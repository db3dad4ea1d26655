"""Readers and writers, one module per file format."""

from typing import TYPE_CHECKING

from trigone.core.lazy import lazy_names

if TYPE_CHECKING:
    from trigone.io.geojson import read_shapes as read_shapes
    from trigone.io.slides.formats import open_slide as open_slide
    from trigone.io.table import read_table as read_table
    from trigone.io.tissue_map import read_tissue_map as read_tissue_map
    from trigone.io.tissue_map import write_tissue_map as write_tissue_map

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "open_slide": "slides.formats",
        "read_shapes": "geojson",
        "read_table": "table",
        "read_tissue_map": "tissue_map",
        "write_tissue_map": "tissue_map",
    },
)
