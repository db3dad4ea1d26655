from . import graphs as graphs
from . import neighbourhoods as neighbourhoods
from .permutation import interactions as interactions
from .ripley import cross_l as cross_l
