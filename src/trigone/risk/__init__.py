"""Statistical analysis of biomarkers against outcomes, and the risk models."""
