"""Lengths as image files state them in text: a number in any locale's spelling, and a unit."""

import re

_NUMBER = re.compile(r"\s*([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)", re.IGNORECASE)
_MICROMETRES = ("µm", "μm", "um", r"\u00b5m", "micron", "microns", "micrometer", "micrometre")
_UM_PER_UNIT = {"m": 1e6, "cm": 1e4, "mm": 1e3, "nm": 1e-3, "inch": 25_400.0} | dict.fromkeys(_MICROMETRES, 1.0)


def leading_number(text: str | None) -> float:
    """The number with which `text` starts, such as 0.25, 0,25 or 2.5E-01. It is 0 if there is none."""
    found = _NUMBER.match(text or "")
    return float(found[1].replace(",", ".")) if found else 0.0


def um_per(unit: str) -> float:
    """The micrometres in one `unit`, or 0 if it is no known unit of length."""
    return _UM_PER_UNIT.get(unit.strip().lower(), 0.0)
