from .buds import find_buds as find_buds
from .buds import hotspot as hotspot
