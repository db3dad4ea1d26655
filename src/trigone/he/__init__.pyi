from . import outlining as outlining
from . import stain as stain
from .classifier import Classifier as Classifier
from .composition import biomarkers as biomarkers
from .model import find_model as find_model
from .segmentation import segment as segment
