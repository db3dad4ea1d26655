"""Segmenting and measuring cells, for mIF and IMC alike."""

from typing import TYPE_CHECKING

from trigone.core.lazy import lazy_names

if TYPE_CHECKING:
    from trigone.cells.model import find_cell_model as find_cell_model
    from trigone.cells.segmentation import segment as segment

__getattr__, __dir__ = lazy_names(__name__, {"find_cell_model": "model", "segment": "segmentation"})
