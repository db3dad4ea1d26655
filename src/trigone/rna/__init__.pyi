from .cibersort_method import cibersort as cibersort
from .differential import differential_expression as differential_expression
from .enriched import enrichment as enrichment
from .immune import compare_estimates as compare_estimates
from .immune import correlate_estimates as correlate_estimates
from .quantiseq_method import quantiseq as quantiseq
from .timer_method import timer as timer
