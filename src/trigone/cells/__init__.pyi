from . import segmentation as segmentation
from .model import find_cell_model as find_cell_model
from .segmentation import segment as segment
