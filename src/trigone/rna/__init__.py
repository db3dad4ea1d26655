"""Gene expression: differences between groups, enriched gene sets and immune cells. See `docs/rna.md`."""

from typing import TYPE_CHECKING

from trigone.core.lazy import lazy_names

if TYPE_CHECKING:
    from trigone.rna.cibersort_method import cibersort as cibersort
    from trigone.rna.differential import differential_expression as differential_expression
    from trigone.rna.enriched import enrichment as enrichment
    from trigone.rna.immune import compare_estimates as compare_estimates
    from trigone.rna.immune import correlate_estimates as correlate_estimates
    from trigone.rna.quantiseq_method import quantiseq as quantiseq
    from trigone.rna.timer_method import timer as timer

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "cibersort": "cibersort_method",
        "compare_estimates": "immune",
        "correlate_estimates": "immune",
        "differential_expression": "differential",
        "enrichment": "enriched",
        "quantiseq": "quantiseq_method",
        "timer": "timer_method",
    },
)
