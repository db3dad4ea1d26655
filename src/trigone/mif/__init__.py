"""Multiplex immunofluorescence: markers, epithelium, tumour buds and the invasive front."""

from trigone.core.lazy import lazy_names

__getattr__, __dir__ = lazy_names(__name__, {"find_buds": "buds", "hotspot": "buds"})
