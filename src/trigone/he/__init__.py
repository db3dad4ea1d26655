"""H&E slides: tissue maps, their biomarkers and the training of tissue models."""

from typing import TYPE_CHECKING

from trigone.core.lazy import lazy_names

if TYPE_CHECKING:
    from trigone.he.classifier import Classifier as Classifier
    from trigone.he.composition import biomarkers as biomarkers
    from trigone.he.model import find_model as find_model
    from trigone.he.segmentation import segment as segment

__getattr__, __dir__ = lazy_names(
    __name__,
    {"Classifier": "classifier", "biomarkers": "composition", "find_model": "model", "segment": "segmentation"},
)
