"""Readers and writers, one module per file format."""

from typing import TYPE_CHECKING

from trigone.core.lazy import lazy_names

if TYPE_CHECKING:
    from trigone.io.cell_tables.formats import read_cell_table as read_cell_table
    from trigone.io.feature_files import read_bag as read_bag
    from trigone.io.geojson import read_shapes as read_shapes
    from trigone.io.multiplex.formats import open_multiplex as open_multiplex
    from trigone.io.slides.formats import open_slide as open_slide
    from trigone.io.table import read_table as read_table
    from trigone.io.tissue_map import read_tissue_map as read_tissue_map
    from trigone.io.tissue_map import write_tissue_map as write_tissue_map

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "open_multiplex": "multiplex.formats",
        "read_cell_table": "cell_tables.formats",
        "open_slide": "slides.formats",
        "read_bag": "feature_files",
        "read_shapes": "geojson",
        "read_table": "table",
        "read_tissue_map": "tissue_map",
        "write_tissue_map": "tissue_map",
    },
)
