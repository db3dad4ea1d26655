"""Estimators and tests on arrays and tables. They follow R's defaults; see `docs/statistics.md`.

Every function follows these conventions:

- Inputs are paired by position. Series that list the same patients in different orders are refused.
- An event is coded 1 (or True), and its absence 0. Other codes, negative times and infinite values are refused.
- A patient with a missing value is excluded from the statistic that needs it. A missing status is not censoring.
- Times are tied only if they are exactly equal, whereas R also merges times that differ by rounding error.
- Confidence intervals are 95% and tests are two-sided. They treat risk scores as fixed.
- A result that is not estimable is NaN, and its `note`, if it has one, gives the reason.
"""

import lazy_loader

# The public names are listed in __init__.pyi. Each imports its module when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
