"""Points and grids: graphs, Ripley's functions, neighbourhoods and interactions."""

from trigone.core.lazy import lazy_names

__getattr__, __dir__ = lazy_names(__name__, {"cross_l": "ripley", "interactions": "permutation"})
